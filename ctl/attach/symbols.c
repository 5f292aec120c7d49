/* A module's functions: from its symbol tables, and from its detached debug file. */
#include <unistd.h>

#include "ctl/attach/memory.h"
#include "ctl/attach/module.h"

#define VERSION_HIDDEN 0x8000U
#define BUILD_ID_MAX 64

struct elf_table {
	Elf *elf;
	Elf_Data *data; /* NULL if there is no such section */
	size_t strings;
};

static struct elf_table find_table(Elf *elf, uint32_t type)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == type)
			return (struct elf_table){ elf, elf_getdata(section, NULL),
						   header.sh_link };
	return (struct elf_table){ .elf = elf };
}

static const char *version_name(struct elf_table definitions, unsigned index)
{
	GElf_Verdef version;
	GElf_Verdaux name;

	for (int at = 0; gelf_getverdef(definitions.data, at, &version);) {
		if (version.vd_ndx == index &&
		    gelf_getverdaux(definitions.data, (int)((unsigned)at + version.vd_aux), &name))
			return elf_strptr(definitions.elf, definitions.strings, name.vda_name);
		if (!version.vd_next || __builtin_add_overflow(at, version.vd_next, &at))
			break;
	}
	return NULL;
}

static bool read_table(struct module *module, Elf *elf, uint32_t type)
{
	struct elf_table table = find_table(elf, type);
	struct elf_table versions = find_table(elf, SHT_GNU_versym);
	struct elf_table definitions = find_table(elf, SHT_GNU_verdef);
	GElf_Versym version;
	GElf_Sym entry;

	for (int i = 0; gelf_getsym(table.data, i, &entry); i++) {
		struct symbol symbol = {
			.address = entry.st_value,
			.size = entry.st_size,
			.is_ifunc = GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC,
		};

		if (entry.st_shndx == SHN_UNDEF ||
		    (GELF_ST_TYPE(entry.st_info) != STT_FUNC && !symbol.is_ifunc))
			continue;
		/* A name with a version in it only repeats one from the dynamic table. */
		symbol.name = elf_strptr(elf, table.strings, entry.st_name);
		if (!symbol.name || !*symbol.name || strchr(symbol.name, '@'))
			continue;
		symbol.is_fragment = strstr(symbol.name, ".cold");
		if (type == SHT_DYNSYM && gelf_getversym(versions.data, i, &version) &&
		    version & VERSION_HIDDEN)
			symbol.old_version = version_name(definitions, version % VERSION_HIDDEN);
		APPEND(module->symbols, module->symbol_count, symbol);
	}
	return table.data;
}

/* In hexadecimal; empty if there is none. */
static void read_build_id(Elf *elf, char id[2 * BUILD_ID_MAX + 1])
{
	size_t name_at, value_at;
	GElf_Shdr header;
	GElf_Nhdr note;

	*id = '\0';
	for (Elf_Scn *section = NULL; !*id && (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_NOTE)
			continue;

		Elf_Data *data = elf_getdata(section, NULL);

		if (!gelf_getnote(data, 0, &note, &name_at, &value_at) ||
		    note.n_type != NT_GNU_BUILD_ID || note.n_descsz > BUILD_ID_MAX)
			continue;
		for (size_t i = 0; i < note.n_descsz; i++)
			sprintf(id + 2 * i, "%02x", ((const uint8_t *)data->d_buf)[value_at + i]);
	}
}

static Elf *open_debug_file(Elf *elf, int root_fd)
{
	char id[2 * BUILD_ID_MAX + 1], debug_id[sizeof(id)];

	read_build_id(elf, id);
	if (!*id)
		return NULL;

	char *path = formatted("/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
	int fd = open_in_root(root_fd, path);

	free(path);
	if (fd < 0)
		return NULL;

	Elf *debug = elf_begin(fd, ELF_C_READ_MMAP, NULL);

	elf_cntl(debug, ELF_C_FDDONE);
	close(fd);
	read_build_id(debug, debug_id);
	if (!strcmp(id, debug_id))
		return debug;
	elf_end(debug);
	return NULL;
}

void module_read_symbols(struct module *module, int root_fd)
{
	read_table(module, module->elf, SHT_DYNSYM);
	module->has_symbol_table = read_table(module, module->elf, SHT_SYMTAB);
	if (!module->has_symbol_table &&
	    (module->debug_elf = open_debug_file(module->elf, root_fd)))
		module->has_symbol_table = read_table(module, module->debug_elf, SHT_SYMTAB);
}

const struct symbol *module_find_symbol(const struct module *module, const char *name)
{
	for (size_t i = 0; i < module->symbol_count; i++)
		if (!module->symbols[i].old_version && !strcmp(module->symbols[i].name, name))
			return &module->symbols[i];
	return NULL;
}

uint64_t module_find_export(const struct module *module, const char *name)
{
	struct elf_table table = find_table(module->elf, SHT_DYNSYM);
	GElf_Sym entry;

	for (int i = 0; gelf_getsym(table.data, i, &entry); i++) {
		const char *found = elf_strptr(module->elf, table.strings, entry.st_name);

		if (entry.st_shndx != SHN_UNDEF && found && !strcmp(found, name))
			return entry.st_value;
	}
	return 0;
}
