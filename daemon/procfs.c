#include "daemon/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/parse.h"
#include "common/clock/timer.h"

#define ANCESTORS_MAX 64
#define INITIAL_TIME_NAMESPACE 0xEFFFFFFAU /* the kernel's PROC_TIME_INIT_INO */

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
#define STAT_NAME 2
#define STAT_PARENT 4
#define STAT_FLAGS 9
#define STAT_START 22
#define STAT_EXIT_CODE 52

/* The kernel's PF_EXITING. */
#define FLAG_EXITING 4

static bool read_text(pid_t pid, const char *name, char *text, size_t size)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;

	ssize_t length = read(fd, text, size - 1);

	close(fd);
	if (length > 0)
		text[length] = '\0';
	return length > 0;
}

static uint64_t stat_field(pid_t pid, int number)
{
	char text[1024];
	const char *field = read_text(pid, "stat", text, sizeof(text)) ? strrchr(text, ')') : NULL;

	for (int i = STAT_NAME; field && i < number; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

static uint32_t namespace_depth(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	return nspid_read(AT_FDCWD, path).depth;
}

/* Its inode number; or 0, with errno set. */
static uint64_t namespace_of(pid_t pid, const char *kind)
{
	struct stat namespace;
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/ns/%s", pid, kind);
	return stat(path, &namespace) < 0 ? 0 : namespace.st_ino;
}

uint64_t procfs_pid_namespace(pid_t pid)
{
	uint64_t inode = namespace_of(pid, "pid");
	struct stat namespace;

	if (inode)
		return inode;
	/* Anyone may at least tell whether it is in their own. */
	if (errno == EACCES && namespace_depth(pid) == 1 &&
	    stat("/proc/self/ns/pid", &namespace) == 0)
		return namespace.st_ino;
	return 0;
}

uint64_t procfs_start_ns(pid_t pid)
{
	uint64_t ticks = stat_field(pid, STAT_START);
	uint64_t boot_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);

	return ticks ? boot_ns + ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)) : 0;
}

bool procfs_is_exiting(pid_t pid)
{
	return stat_field(pid, STAT_FLAGS) & FLAG_EXITING;
}

int procfs_exit_status(pid_t pid)
{
	return (int)stat_field(pid, STAT_EXIT_CODE);
}

uint64_t procfs_namespace_since_ns(pid_t pid)
{
	uint32_t depth = namespace_depth(pid);

	for (int i = 0; depth && i < ANCESTORS_MAX; i++) {
		pid_t parent = (pid_t)stat_field(pid, STAT_PARENT);

		if (namespace_depth(parent) != depth)
			break;
		pid = parent;
	}
	return procfs_start_ns(pid);
}

static int64_t childrens_offset_ns(pid_t pid)
{
	char text[128], *rest;

	if (!read_text(pid, "timens_offsets", text, sizeof(text)))
		return 0;

	/* The first line is "monotonic SECONDS NANOSECONDS". */
	int64_t seconds = strtoll(text + strcspn(text, " "), &rest, 10);

	return seconds * (int64_t)NS_PER_SECOND + strtoll(rest, NULL, 10);
}

/*
 * /proc tells only of the namespace that a process's children get, which is another once it has
 * called unshare(). An ancestor then gave it its own.
 */
bool procfs_monotonic_offset(pid_t pid, int64_t *offset_ns)
{
	uint64_t wanted = namespace_of(pid, "time");

	*offset_ns = 0;
	if (!wanted || wanted == INITIAL_TIME_NAMESPACE)
		return true;
	for (int i = 0; pid && i < ANCESTORS_MAX; i++) {
		if (namespace_of(pid, "time_for_children") == wanted) {
			*offset_ns = childrens_offset_ns(pid);
			return true;
		}
		pid = (pid_t)stat_field(pid, STAT_PARENT);
	}
	return false;
}

const char *procfs_cgroup(pid_t pid, char *text, size_t size)
{
	const char *best = "/";

	if (!read_text(pid, "cgroup", text, size))
		return NULL;
	/* The unified hierarchy comes last, and systemd's own is the one that names services. */
	for (char *line; (line = strsep(&text, "\n"));) {
		const char *path = strstr(line, ":/");

		if (path && path[2] && (strstr(line, "::/") || strstr(line, ":name=systemd:/")))
			best = path + 1;
	}
	return best;
}

bool procfs_lists(int directory_fd, const char *path, const char *label, unsigned long number)
{
	FILE *status = fdopen(openat(directory_fd, path, O_RDONLY | O_CLOEXEC), "r");
	char *line = NULL;
	size_t size = 0;
	bool found = false;

	if (!status)
		return false;
	while (!found && getline(&line, &size, status) > 0) {
		if (strncmp(line, label, strlen(label)) != 0)
			continue;
		for (char *next = line + strlen(label), *end; !found; next = end) {
			found = strtoul(next, &end, 10) == number && end != next;
			if (end == next)
				break;
		}
	}
	free(line);
	fclose(status);
	return found;
}
