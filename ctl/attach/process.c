#include "ctl/attach/process.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/abi/names.h"
#include "ctl/attach/memory.h"

struct module *process_add_module(struct target_process *process, int fd, const char *path)
{
	struct stat status = { 0 };

	fstat(fd, &status);
	for (size_t i = 0; i < process->module_count; i++) {
		if (process->modules[i]->device == status.st_dev &&
		    process->modules[i]->inode == status.st_ino &&
		    !memcmp(&process->modules[i]->modified, &status.st_mtim,
			    sizeof(status.st_mtim))) {
			close(fd);
			return process->modules[i];
		}
	}

	struct module *module = module_open(fd, path, process->root_fd);

	if (module)
		APPEND(process->modules, process->module_count, module);
	return module;
}

/* Through map_files, this reaches the very file that is mapped: even if deleted or replaced. */
static void add_mapping(struct target_process *process, char *line)
{
	static const char deleted[] = " (deleted)";
	uint64_t start, end, offset;
	char permissions[5], link[64];
	struct stat status;
	int path_at = 0;

	/* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n", &start, &end,
		   permissions, &offset, &path_at) != 4 ||
	    permissions[2] != 'x' || line[path_at] != '/')
		return;

	char *path = line + path_at;
	size_t length = strcspn(path, "\n");

	path[length] = '\0';
	if (length > strlen(deleted) && !strcmp(path + length - strlen(deleted), deleted))
		path[length - strlen(deleted)] = '\0';
	snprintf(link, sizeof(link), "map_files/%" PRIx64 "-%" PRIx64, start, end);
	/* Merely opening a device can have effects. */
	if (fstatat(process->proc_fd, link, &status, 0) < 0 || !S_ISREG(status.st_mode))
		return;

	int fd = openat(process->proc_fd, link, O_RDONLY | O_CLOEXEC);
	struct module *module = fd < 0 ? NULL : process_add_module(process, fd, path);

	if (module)
		module_set_mapping(module, offset, start);
}

/* The loader searches the executable, then libraries as it mapped them: from the top down. */
static int compare_search_order(const void *left, const void *right, void *executable)
{
	const struct module *a = *(struct module *const *)left, *b = *(struct module *const *)right;
	ino_t first = ((const struct stat *)executable)->st_ino;

	if ((a->inode == first) != (b->inode == first))
		return a->inode == first ? -1 : 1;
	return (a->bias < b->bias) - (a->bias > b->bias);
}

static bool read_mappings(struct target_process *process)
{
	FILE *maps = fdopen(openat(process->proc_fd, "maps", O_RDONLY | O_CLOEXEC), "r");
	struct stat executable = { 0 };
	char *line = NULL;
	size_t size = 0;

	if (!maps)
		return false;
	while (getline(&line, &size, maps) > 0)
		add_mapping(process, line);
	free(line);
	fclose(maps);
	if (!process->module_count)
		return false;
	fstatat(process->proc_fd, "exe", &executable, 0);
	qsort_r(process->modules, process->module_count, sizeof(*process->modules),
		compare_search_order, &executable);
	return true;
}

/* A thread that has ended has no executable. */
static pid_t find_live_task(pid_t pid)
{
	char *pattern = formatted("/proc/%d/task/*/exe", pid),
	     *own = formatted("/proc/%d/exe", pid);
	glob_t links = { 0 };
	pid_t task = pid;

	if (access(own, F_OK))
		glob(pattern, GLOB_NOSORT, NULL, &links);
	for (size_t i = 0; task == pid && i < links.gl_pathc; i++)
		if (!access(links.gl_pathv[i], F_OK))
			task = (pid_t)strtol(strstr(links.gl_pathv[i], "task/") + strlen("task/"),
					     NULL, 10);
	globfree(&links);
	free(pattern);
	free(own);
	return task;
}

bool process_open(struct target_process *process, pid_t pid)
{
	char path[32];

	*process = (struct target_process)PROCESS_NONE;
	process->pid = pid;
	if (!pid) {
		process->root_fd = open("/", O_PATH | O_CLOEXEC);
		return true;
	}
	process->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (process->pidfd < 0) {
		if (errno == EINVAL || errno == ENOENT)
			warnx("%d is not a process; if it is a thread, give its process's PID",
			      pid);
		else
			warn("cannot attach to %d", pid);
		return false;
	}
	process->task = find_live_task(pid);
	snprintf(path, sizeof(path), "/proc/%d", process->task);
	process->proc_fd = open(path, O_PATH | O_CLOEXEC);
	process->root_fd = openat(process->proc_fd, "root", O_PATH | O_CLOEXEC);
	process->memory_fd = openat(process->proc_fd, "mem", O_RDONLY | O_CLOEXEC);
	if (process->memory_fd < 0 && (errno == EACCES || errno == EPERM)) {
		warn("cannot read process %d", pid);
		return false;
	}
	if (process->memory_fd < 0 || !read_mappings(process)) {
		warnx("process %d runs no file: it is a kernel thread, or has ended", pid);
		return false;
	}
	return true;
}

void process_close(struct target_process *process)
{
	const int fds[] = { process->pidfd, process->proc_fd, process->root_fd,
			    process->memory_fd };

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
	for (size_t i = 0; i < process->module_count; i++)
		module_free(process->modules[i]);
	free(process->modules);
	*process = (struct target_process)PROCESS_NONE;
}

struct module *process_add_file(struct target_process *process, const char *path)
{
	/* The process may still run an older file of that name. */
	for (size_t i = 0; i < process->module_count; i++)
		if (!strcmp(process->modules[i]->path, path))
			return process->modules[i];

	int fd = *path == '/' && strncmp(path, "/proc/", 6) != 0
			 ? open_in_root(process->root_fd, path)
			 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (fd < 0) {
		warn("cannot open %s", path);
		return NULL;
	}

	struct module *module = process_add_module(process, fd, path);

	if (!module)
		warnx("%s is not an executable or a shared library", path);
	return module;
}

bool process_read(const struct target_process *process, struct location from, void *buffer,
		  size_t size)
{
	return from.module->is_loaded &&
	       pread(process->memory_fd, buffer, size, (off_t)(from.module->bias + from.address)) ==
		       (ssize_t)size;
}

bool process_has_patched(const struct target_process *process, struct module *module,
			 struct code code)
{
	const struct isa *isa = module->isa;
	uint8_t *live = must(malloc(code.size));
	struct code copy = { live, code.size, code.address };
	bool is_patched = false;

	if (process_read(process, (struct location){ module, code.address }, live, code.size))
		for (size_t at = 0; at + isa->alignment <= code.size; at += isa->alignment)
			is_patched |= memcmp(live + at, code.bytes + at, isa->alignment) != 0 &&
				      !encodes(code_word(code_after(copy, at)), isa->uprobe_mask,
					       isa->uprobe);
	free(live);
	return is_patched;
}

void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}
