#include "ctl/attach/module.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/abi/names.h"
#include "ctl/attach/memory.h"

static const struct isa *isa_of(const GElf_Ehdr *header)
{
	static const struct isa *const isas[] = { &isa_x86_64, &isa_arm64, &isa_arm };
	uint32_t word_size = header->e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;

	for (size_t i = 0; i < ARRAY_SIZE(isas); i++)
		if (isas[i]->machine == header->e_machine && isas[i]->word_size == word_size &&
		    header->e_ident[EI_DATA] == ELFDATA2LSB)
			return isas[i];
	return NULL;
}

struct module *module_open(int fd, const char *path, int root_fd)
{
	struct module *module = must(calloc(1, sizeof(*module)));
	struct stat status;
	GElf_Ehdr header;

	module->fd = fd;
	elf_version(EV_CURRENT);
	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
	    !(module->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL)) ||
	    !gelf_getehdr(module->elf, &header)) {
		module_free(module);
		return NULL;
	}
	module->path = must(strdup(path));
	module->name = basename(module->path);
	module->device = status.st_dev;
	module->inode = status.st_ino;
	module->modified = status.st_mtim;
	module->isa = isa_of(&header);
	module_read_symbols(module, root_fd);
	return module;
}

void module_free(struct module *module)
{
	dwarf_cfi_end(module->cfi);
	dwfl_end(module->dwfl);
	elf_end(module->elf);
	close(module->fd);
	free(module->unwind_ranges);
	free(module->by_address);
	free(module->symbols);
	free(module->path);
	free(module);
}

void module_set_mapping(struct module *module, uint64_t offset, uint64_t start)
{
	uint64_t page_size = (uint64_t)getpagesize();
	GElf_Phdr segment;

	for (int i = 0; !module->is_loaded && gelf_getphdr(module->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    offset + page_size > segment.p_offset &&
		    offset < segment.p_offset + segment.p_filesz) {
			module->bias = start - offset - (segment.p_vaddr - segment.p_offset);
			module->is_loaded = true;
		}
	}
}

struct code module_bytes(const struct module *module, uint64_t address, uint32_t flags)
{
	size_t file_size = 0;
	const uint8_t *file = (const uint8_t *)elf_rawfile(module->elf, &file_size);
	GElf_Phdr segment;

	for (int i = 0; file && gelf_getphdr(module->elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || (segment.p_flags & flags) != flags ||
		    address - segment.p_vaddr >= segment.p_filesz || segment.p_offset > file_size ||
		    segment.p_filesz > file_size - segment.p_offset ||
		    segment.p_vaddr + segment.p_filesz < segment.p_vaddr)
			continue;

		struct code whole = { file + segment.p_offset, (size_t)segment.p_filesz,
				      segment.p_vaddr };

		return code_after(whole, (size_t)(address - segment.p_vaddr));
	}
	return (struct code){ .address = address };
}

uint64_t module_file_offset(const struct module *module, uint64_t address)
{
	const char *byte = (const char *)module_bytes(module, address, PF_X).bytes;

	return (uint64_t)(byte - elf_rawfile(module->elf, NULL));
}

static const char *section_name(const struct module *module, const GElf_Shdr *header)
{
	size_t names = 0;

	elf_getshdrstrndx(module->elf, &names);
	return elf_strptr(module->elf, names, header->sh_name) ?: "";
}

bool module_is_stub(const struct module *module, uint64_t address)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
		    address - header.sh_addr >= header.sh_size)
			continue;

		const char *name = section_name(module, &header);

		return !strncmp(name, ".plt", 4) || !strcmp(name, ".iplt");
	}
	return false;
}

Elf_Scn *module_find_section(const struct module *module, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));)
		if (gelf_getshdr(section, header) && !strcmp(section_name(module, header), name))
			return section;
	return NULL;
}

const char *module_refusal(const struct module *module)
{
	GElf_Shdr header;

	if (!module->isa)
		return "it is built for a machine that is not supported";
	if (module_find_section(module, ".go.buildinfo", &header) ||
	    module_find_section(module, ".note.go.buildid", &header))
		return "it is built with Go, which moves a call's stack and changes its thread";
	return NULL;
}

int open_in_root(int root_fd, const char *path)
{
	struct open_how how = {
		.flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	return (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}
