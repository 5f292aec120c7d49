/* An executable or a shared library. Addresses here are the linker's, before any load bias. */
#pragma once

#include <elfutils/libdwfl.h>
#include <sys/types.h>
#include <time.h>

#include "ctl/attach/isa.h"

struct symbol {
	const char *name;
	const char *old_version; /* NULL for the default one */
	uint64_t address;
	uint64_t size;
	bool is_ifunc;
	bool is_fragment; /* a `.cold` part of a function */
};

struct module {
	char *path;	  /* as the process knows it */
	const char *name; /* the last part of that */
	int fd;
	dev_t device;
	ino_t inode;
	struct timespec modified;
	const struct isa *isa; /* NULL for a machine that is not supported */
	bool is_loaded;
	uint64_t bias;

	Elf *elf;
	Dwfl *dwfl;
	bool has_symbol_table;	/* beyond the dynamic one, so it is not stripped */
	struct symbol *symbols; /* of the functions that it defines */
	size_t symbol_count;
	const struct symbol **by_address; /* made on first use */

	bool has_read_unwind_ranges; /* see unwind.h */
	struct unwind_range *unwind_ranges;
	size_t unwind_range_count;
	Dwarf_CFI *cfi;
};

/* A place in a module. */
struct location {
	struct module *module;
	uint64_t address;
};

/* A stretch of code that the compiler laid out as one. */
struct extent {
	struct code code;
	bool is_fragment; /* known to be split off from a function, as `.cold` parts are */
	bool has_unwind_info;
	bool has_landing_pads;
};

/* Takes fd. NULL unless it is ELF. Detached debug symbols are looked for under root_fd. */
struct module *module_open(int fd, const char *path, int root_fd);
void module_free(struct module *module);

/* Notes that the process has mapped the executable segment at `offset` to `start`. */
void module_set_mapping(struct module *module, uint64_t offset, uint64_t start);

/* From an address to the end of its segment, which must have these PF_ flags; else empty. */
struct code module_bytes(const struct module *module, uint64_t address, uint32_t flags);
uint64_t module_file_offset(const struct module *module, uint64_t address);
bool module_is_stub(const struct module *module, uint64_t address);
Elf_Scn *module_find_section(const struct module *module, const char *name, GElf_Shdr *header);

/* Why none of its functions can be timed, as with Go's; else NULL. */
const char *module_refusal(const struct module *module);

/* Opens a file as a process whose root directory is root_fd would. */
int open_in_root(int root_fd, const char *path);

/* In symbols.c. */
void module_read_symbols(struct module *module, int root_fd);
/* The default version, or NULL. */
const struct symbol *module_find_symbol(const struct module *module, const char *name);
/* Of any type; 0 if the module does not export it. */
uint64_t module_find_export(const struct module *module, const char *name);

/* In extent.c: what holds an address, by the symbols or else the unwind tables. */
bool module_find_extent(struct module *module, uint64_t address, struct extent *extent);
