#include "ctl/attach/patch/preload.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/abi/names.h"
#include "common/clock/timer.h"
#include "ctl/attach/memory.h"
#include "ctl/attach/meter.h"

#define PATCHER_NAME "libcyclestat-patcher.so"

static char patcher_path[PATH_MAX];

static struct variable {
	const char *name;
	char *before;
} preload = { "LD_PRELOAD", NULL }, asan_options = { "ASAN_OPTIONS", NULL };

static void prepend(struct variable *variable, const char *item)
{
	const char *before = getenv(variable->name);
	char *value = formatted("%s%s%s", item, before ? ":" : "", before ?: "");

	variable->before = before ? must(strdup(before)) : NULL;
	setenv(variable->name, value, true);
	free(value);
}

static void restore(struct variable *variable)
{
	if (variable->before)
		setenv(variable->name, variable->before, true);
	else
		unsetenv(variable->name);
	free(variable->before);
}

/* In a build tree, or in an install that may have moved. */
static bool find_patcher(void)
{
	static const char *const places[] = { "../patcher/.libs", "../lib", "../lib/cyclestat" };
	char *self = realpath("/proc/self/exe", NULL);
	const char *home = self ? dirname(self) : NULL;
	bool found = false;

	for (size_t i = 0; home && !found && i < ARRAY_SIZE(places); i++) {
		char *path = formatted("%s/%s/" PATCHER_NAME, home, places[i]);

		found = realpath(path, patcher_path);
		free(path);
	}
	free(self);
	return found || realpath(PKGLIBDIR "/" PATCHER_NAME, patcher_path);
}

/* As execvp() would find it; -1 if it would not. */
static int open_command(const char *command)
{
	const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
	int fd = -1;

	if (strchr(command, '/'))
		return open(command, flags);

	char *directories = must(strdup(getenv("PATH") ?: "/bin:/usr/bin")), *rest = directories;

	for (const char *directory; fd < 0 && (directory = strsep(&rest, ":"));) {
		char *path = formatted("%s/%s", *directory ? directory : ".", command);

		if (!access(path, X_OK))
			fd = open(path, flags);
		free(path);
	}
	free(directories);
	return fd;
}

static bool gains_privilege(int fd)
{
	struct stat status;

	return (!fstat(fd, &status) && ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
					(status.st_mode & S_ISGID && status.st_gid != getgid()))) ||
	       (getuid() && fgetxattr(fd, "security.capability", NULL, 0) > 0);
}

static const char *check_program(const struct module *program)
{
	GElf_Shdr header;

	if (module_refusal(program))
		return module_refusal(program);
	if (program->isa != native_isa)
		return "it is not built for the same machine and word size as this tool";
	if (gains_privilege(program->fd))
		return "it runs with another's privileges, so the loader would ignore the patcher";

	Elf_Data *loader = elf_rawdata(module_find_section(program, ".interp", &header), NULL);

	if (!loader || !loader->d_buf)
		return "it is linked statically";
	return memmem(loader->d_buf, loader->d_size, "/ld-linux", strlen("/ld-linux"))
		       ? NULL
		       : "its C library is not glibc";
}

/* A script is taken on trust. */
static const char *check_command(const char *command)
{
	int fd = open_command(command);
	struct module *program = fd < 0 ? NULL : module_open(fd, command, -1);
	const char *obstacle = program ? check_program(program) : NULL;

	if (program)
		module_free(program);
	return obstacle;
}

const char *preload_obstacle(const char *command)
{
	if (!find_patcher())
		return PATCHER_NAME " is not installed";
	if (strpbrk(patcher_path, " :"))
		return "the loader cannot take the patcher's path, which has a space or a colon";
	if (!timer_is_usable())
		return "programs cannot read this machine's timer";
	return check_command(command);
}

void preload_begin(void)
{
	/*
	 * A musl program would die of the patcher. Only glibc expands $LIB, so only it can follow
	 * this detour to the root, and musl passes over a file that it cannot find.
	 */
	char *path = formatted("/$LIB/../../../..%s", patcher_path);

	prepend(&preload, path);
	free(path);
	/* AddressSanitizer would stop a program in which another library comes first. */
	prepend(&asan_options, "verify_asan_link_order=0");
}

void preload_end(void)
{
	restore(&preload);
	restore(&asan_options);
}
