/*
 * Each of this object's calls to another goes through a guard, in assembly. That tells our own
 * calls of a patched function from a signal handler's. On x86 it also saves AVX and AVX-512, which
 * only libc uses, and which would double the cost of every hook.
 */
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "patcher/arch.h"
#include "patcher/patcher.h"

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));
extern const char import_stubs[];

uintptr_t import_targets[IMPORTS_MAX];

static size_t import_count;

/* glibc has added the bias to the addresses among these. */
static uintptr_t dynamic_entry(ElfW(Sxword) tag)
{
	for (const ElfW(Dyn) *entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_ptr;
	return 0;
}

static bool guard_slots(ElfW(Sxword) table_tag, ElfW(Sxword) size_tag)
{
	const ElfW(Sym) *symbols = (const ElfW(Sym) *)dynamic_entry(DT_SYMTAB);
	const ElfW(Rela) *table = (const ElfW(Rela) *)dynamic_entry(table_tag);

	for (size_t i = 0; symbols && table && i < dynamic_entry(size_tag) / sizeof(*table); i++) {
		uintptr_t *slot = (uintptr_t *)((uintptr_t)&__ehdr_start + table[i].r_offset);
		const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
		uint64_t type = ELF64_R_TYPE(table[i].r_info);

		if (!*slot ||
		    (type != call_relocation &&
		     (type != address_relocation || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)))
			continue;
		if (import_count == IMPORTS_MAX)
			return false;
		import_targets[import_count] = *slot;
		*slot = (uintptr_t)import_stubs + import_count++ * IMPORT_STUB_SIZE;
	}
	return true;
}

/* The same pages as the loader protects. */
static bool protect_slots(int protection)
{
	const ElfW(Phdr) *segment = (const void *)((uintptr_t)&__ehdr_start + __ehdr_start.e_phoff);
	const uintptr_t page_mask = -(uintptr_t)getpagesize();

	for (int left = __ehdr_start.e_phnum; left--; segment++) {
		uintptr_t start = (uintptr_t)&__ehdr_start + segment->p_vaddr;

		if (segment->p_type == PT_GNU_RELRO)
			return !mprotect((void *)(start & page_mask),
					 ((start + segment->p_memsz) & page_mask) -
						 (start & page_mask),
					 protection);
	}
	return true;
}

bool imports_guard(void)
{
	arch_start();
	return protect_slots(PROT_READ | PROT_WRITE) && guard_slots(DT_JMPREL, DT_PLTRELSZ) &&
	       guard_slots(DT_RELA, DT_RELASZ) && protect_slots(PROT_READ);
}
