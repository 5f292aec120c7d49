/* A module's functions: from its symbol tables, and from its detached debug file. */
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/abi/names.h"
#include "ctl/attach/memory.h"
#include "ctl/attach/module.h"

#define VERSION_HIDDEN 0x8000U
#define DEBUG_DIRECTORY "/usr/lib/debug"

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

static void add_function(struct module *module, const GElf_Sym *entry, const char *name,
			 const char *old_version)
{
	bool is_ifunc = GELF_ST_TYPE(entry->st_info) == STT_GNU_IFUNC;

	/* A name with a version in it only repeats one from the dynamic table. */
	if (entry->st_shndx == SHN_UNDEF || !name || !*name || strchr(name, '@') ||
	    (GELF_ST_TYPE(entry->st_info) != STT_FUNC && !is_ifunc))
		return;
	APPEND(module->symbols, module->symbol_count,
	       (struct symbol){ name, old_version, entry->st_value, entry->st_size, is_ifunc,
				.is_fragment = strstr(name, ".cold") });
}

/* libdw knows nothing of versions. */
static void read_exports(struct module *module)
{
	struct elf_table table = find_table(module->elf, SHT_DYNSYM);
	struct elf_table versions = find_table(module->elf, SHT_GNU_versym);
	struct elf_table definitions = find_table(module->elf, SHT_GNU_verdef);
	GElf_Versym version;
	GElf_Sym entry;

	for (int i = 0; gelf_getsym(table.data, i, &entry); i++) {
		bool is_old =
			gelf_getversym(versions.data, i, &version) && version & VERSION_HIDDEN;

		add_function(module, &entry, elf_strptr(module->elf, table.strings, entry.st_name),
			     is_old ? version_name(definitions, version % VERSION_HIDDEN) : NULL);
	}
}

/* libdw would ask the servers that this names, while the program waits. */
static int count_symbols_offline(Dwfl_Module *view)
{
	static const char variable[] = "DEBUGINFOD_URLS";
	char *servers = getenv(variable) ? must(strdup(getenv(variable))) : NULL;

	unsetenv(variable);

	int count = dwfl_module_getsymtab(view);

	if (servers)
		setenv(variable, servers, true);
	free(servers);
	return count;
}

/* The full table is in the file, or in one that its build id or debug link leads to. */
static void read_full_table(struct module *module, const char *path, char *debug_directories,
			    bool follows_link)
{
	static char *search_path;
	static const Dwfl_Callbacks by_id = { .find_debuginfo = dwfl_build_id_find_debuginfo,
					      .debuginfo_path = &search_path };
	/* When this one finds nothing, it takes 10 ms to load libdebuginfod and curl. */
	static const Dwfl_Callbacks by_link = { .find_debuginfo = dwfl_standard_find_debuginfo,
						.debuginfo_path = &search_path };
	int fd = fcntl(module->fd, F_DUPFD_CLOEXEC, 0);
	GElf_Addr address;
	GElf_Sym entry;
	Elf *source;

	search_path = debug_directories;
	module->dwfl = must(dwfl_begin(follows_link ? &by_link : &by_id));

	Dwfl_Module *view = dwfl_report_elf(module->dwfl, module->name, path, fd, 0, true);

	if (!view) {
		close(fd);
		return;
	}
	dwfl_report_end(module->dwfl, NULL, NULL);
	for (int i = 1, count = count_symbols_offline(view); i < count; i++) {
		const char *name =
			dwfl_module_getsym_info(view, i, &entry, &address, NULL, &source, NULL);

		/* Without one, libdw gives the exports again. */
		if (!name || !(module->has_symbol_table || find_table(source, SHT_SYMTAB).data))
			continue;
		module->has_symbol_table = true;
		add_function(module, &entry, name, NULL);
	}
}

static bool has_file_near(const char *root, const char *path, const char *name)
{
	int length = (int)(basename(path) - path);
	char *places[] = { formatted("%s%.*s%s", root, length, path, name),
			   formatted("%s%.*s.debug/%s", root, length, path, name),
			   formatted("%s" DEBUG_DIRECTORY "%.*s%s", root, length, path, name) };
	bool exists = false;

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		exists |= !access(places[i], F_OK);
		free(places[i]);
	}
	return exists;
}

/* Whether any file is where the module's debug link may lead. */
static bool has_linked_file(const struct module *module, const char *root)
{
	const char *link = dwelf_elf_gnu_debuglink(module->elf, &(GElf_Word){ 0 });
	char *real_path = realpath(module->path, NULL);
	bool exists = link && (has_file_near(root, module->path, link) ||
			       (real_path && has_file_near("", real_path, link)));

	free(real_path);
	return exists;
}

void module_read_symbols(struct module *module, int root_fd)
{
	char *root = formatted("/proc/self/fd/%d", root_fd);
	char *path = formatted("%s%s", *module->path == '/' ? root : "", module->path);
	char *debug_directories = formatted(":.debug:%s" DEBUG_DIRECTORY, root);

	read_exports(module);
	read_full_table(module, path, debug_directories, has_linked_file(module, root));
	free(debug_directories);
	free(path);
	free(root);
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
