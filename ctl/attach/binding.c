/* Where the dynamic loader sends a call: through a GOT slot, or to an IFUNC's choice. */
#include <string.h>

#include "ctl/attach/process.h"

struct relocation {
	uint64_t slot;
	uint64_t resolver; /* if it calls one */
	const char *name;  /* if it names a symbol; else empty */
};

/* Walks a module's dynamic relocations. Begin with the module alone. */
struct relocations {
	struct module *module;
	Elf_Scn *section;
	Elf_Data *entries, *symbols;
	size_t strings;
	int next;
};

static bool next_section(struct relocations *walk)
{
	Elf *elf = walk->module->elf;
	GElf_Shdr header;

	do {
		walk->section = elf_nextscn(elf, walk->section);
		if (!gelf_getshdr(walk->section, &header))
			return false;
	} while ((header.sh_type != SHT_RELA && header.sh_type != SHT_REL) ||
		 !(header.sh_flags & SHF_ALLOC));

	Elf_Scn *symbols = elf_getscn(elf, header.sh_link);

	walk->entries = elf_getdata(walk->section, NULL);
	walk->symbols = elf_getdata(symbols, NULL);
	walk->strings = gelf_getshdr(symbols, &header) ? header.sh_link : 0;
	walk->next = 0;
	return true;
}

static bool read_entry(struct relocations *walk, GElf_Rela *entry)
{
	GElf_Rel bare;

	if (gelf_getrela(walk->entries, walk->next, entry))
		return true;
	if (!gelf_getrel(walk->entries, walk->next, &bare))
		return false;
	/* This kind keeps its addend in the slot. */
	*entry = (GElf_Rela){ bare.r_offset, bare.r_info,
			      code_word(module_bytes(walk->module, bare.r_offset, PF_R)) };
	return true;
}

static bool next_relocation(struct relocations *walk, struct relocation *relocation)
{
	const char *name = NULL;
	GElf_Rela entry;
	GElf_Sym symbol;

	while (!read_entry(walk, &entry))
		if (!next_section(walk))
			return false;
	walk->next++;
	if (GELF_R_SYM(entry.r_info) &&
	    gelf_getsym(walk->symbols, (int)GELF_R_SYM(entry.r_info), &symbol))
		name = elf_strptr(walk->module->elf, walk->strings, symbol.st_name);
	*relocation = (struct relocation){ .slot = entry.r_offset, .name = name ? name : "" };
	if (GELF_R_TYPE(entry.r_info) == walk->module->isa->irelative)
		relocation->resolver = (uint64_t)entry.r_addend;
	return true;
}

/* Where a slot points now, unless that is back into the PLT because binding is lazy. */
static struct location read_slot(const struct target_process *process, struct location slot)
{
	uint64_t pointer = 0;

	if (!process_read(process, slot, &pointer, slot.module->isa->word_size))
		return (struct location){ 0 };
	for (size_t i = 0; i < process->module_count; i++) {
		struct module *module = process->modules[i];
		uint64_t address = pointer - module->bias;

		if (module->is_loaded && module->isa == slot.module->isa &&
		    module_bytes(module, address, PF_X).size && !module_is_stub(module, address))
			return (struct location){ module, address };
	}
	return (struct location){ 0 };
}

/* What the loader has put in any slot that is for this IFUNC; 0 if it has bound none yet. */
static uint64_t chosen_implementation(const struct target_process *process,
				      const struct module *definer, const struct symbol *ifunc)
{
	struct relocation relocation;

	/* The C library, which defines most and calls them too, comes late in the order. */
	for (size_t i = process->module_count; i--;) {
		struct relocations walk = { .module = process->modules[i] };

		while (walk.module->isa == definer->isa && next_relocation(&walk, &relocation)) {
			if (strcmp(relocation.name, ifunc->name) != 0 &&
			    (walk.module != definer || relocation.resolver != ifunc->address))
				continue;

			struct location chosen = read_slot(
				process, (struct location){ walk.module, relocation.slot });

			if (chosen.module == definer && chosen.address != ifunc->address)
				return chosen.address;
		}
	}
	return 0;
}

/* glibc's. Their resolvers take the address only of a fallback, which would never be called. */
static bool leads_into_vdso(const struct symbol *ifunc)
{
	const char *name = ifunc->name + strspn(ifunc->name, "_");

	return !strcmp(name, "gettimeofday") || !strcmp(name, "time");
}

const char *process_resolve_ifunc(const struct target_process *process, struct module *module,
				  const struct symbol *ifunc, uint64_t choices[IFUNC_CHOICES_MAX],
				  size_t *count)
{
	static const char unknown[] = "it is an IFUNC, and its implementation cannot be found";
	struct instruction instruction;
	struct extent extent, choice;

	choices[0] = chosen_implementation(process, module, ifunc);
	*count = choices[0] != 0;
	if (*count)
		return NULL;
	if (leads_into_vdso(ifunc))
		return "it is an IFUNC that leads into the kernel's vDSO";
	if (!module_find_extent(module, ifunc->address, &extent))
		return unknown;
	/* The resolver returns one of the functions whose addresses it takes. */
	for (struct code code = extent.code; code.size;
	     code = code_after(code, instruction.length)) {
		if (!isa_decode(module->isa, code, &instruction) || *count == IFUNC_CHOICES_MAX)
			return unknown;

		uint64_t address = instruction.reference ?: instruction.constant;

		if (module_find_extent(module, address, &choice) && choice.code.address == address)
			choices[(*count)++] = address;
	}
	return *count ? NULL : unknown;
}

static struct location find_definition(const struct target_process *process, const struct isa *isa,
				       const char *name)
{
	for (size_t i = 0; i < process->module_count; i++) {
		struct module *module = process->modules[i];
		const struct symbol *symbol = module_find_symbol(module, name);

		if (!symbol || module->isa != isa || !module_find_export(module, name))
			continue;

		struct location found = { module, symbol->address };

		if (symbol->is_ifunc &&
		    !(found.address = chosen_implementation(process, module, symbol)))
			break;
		return found;
	}
	return (struct location){ 0 };
}

struct location process_follow_slot(const struct target_process *process, struct location slot)
{
	struct relocations walk = { .module = slot.module };
	struct location bound = read_slot(process, slot);
	struct relocation relocation;

	while (!bound.module && next_relocation(&walk, &relocation))
		if (relocation.slot == slot.address)
			return find_definition(process, slot.module->isa, relocation.name);
	return bound;
}
