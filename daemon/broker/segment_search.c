#include "daemon/broker/segment_search.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/abi/protocol.h"
#include "common/abi/segment.h"
#include "daemon/broker/mailbox.h"

#define MAPPING_NAME " /memfd:" SEGMENT_FILE_PREFIX
#define DELETED " (deleted)"
#define COPIES_MAX 64 /* of the library, in one process */

struct target {
	struct ucred peer;
	pid_t tid;   /* the thread through which it is seen */
	int proc_fd; /* that thread's directory */
	const char *directory;
	struct buffer *found;
};

static bool is_same_file(int directory_fd, const char *path, const char *other)
{
	struct stat a, b;

	return !fstatat(directory_fd, path, &a, 0) && !stat(other, &b) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

/* As the process sees it; or, since it may have called chroot(), by name outside containers. */
static bool is_our_directory(int proc_fd, const char *directory, const char *ours)
{
	char path[PATH_MAX], own_ipc[PATH_MAX];

	snprintf(path, sizeof(path), "root%.200s/ipc", directory);
	snprintf(own_ipc, sizeof(own_ipc), "%.200s/ipc", ours);
	return is_same_file(proc_fd, path, own_ipc) ||
	       (!strcmp(directory, ours) && is_same_file(proc_fd, "ns/pid", "/proc/self/ns/pid"));
}

static int open_segment(int directory_fd, const char *path, ino_t inode)
{
	struct stat status;

	if (fstatat(directory_fd, path, &status, 0) < 0 || status.st_ino != inode ||
	    !S_ISREG(status.st_mode))
		return -1;

	int fd = openat(directory_fd, path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (fd >= 0 && fcntl(fd, F_GET_SEALS) < 0) {
		close(fd);
		return -1;
	}
	return fd;
}

/* For a daemon without the privilege to open a mapping. */
static int open_by_descriptor(int proc_fd, ino_t inode)
{
	DIR *descriptors = fdopendir(openat(proc_fd, "fd", O_RDONLY | O_CLOEXEC));
	int fd = -1;

	if (!descriptors)
		return -1;
	for (const struct dirent *entry; fd < 0 && (entry = readdir(descriptors));)
		fd = open_segment(dirfd(descriptors), entry->d_name, inode);
	closedir(descriptors);
	return fd;
}

/* A program that is still writing its header has yet to say HELLO, and will. */
static bool is_set_up(int segment_fd)
{
	struct segment_header header;

	return pread(segment_fd, &header, sizeof(header), 0) == sizeof(header) &&
	       header.magic == SEGMENT_MAGIC;
}

static void take_mapping(const struct target *target, const char *line, ino_t inode)
{
	char mapping[64], *dash;
	unsigned long long start = strtoull(line, &dash, 16), end = strtoull(dash + 1, NULL, 16);

	snprintf(mapping, sizeof(mapping), "map_files/%llx-%llx", start, end);

	struct found_segment found = { target->peer, open_segment(target->proc_fd, mapping, inode),
				       -1 };

	if (found.segment_fd < 0)
		found.segment_fd = open_by_descriptor(target->proc_fd, inode);
	if (found.segment_fd < 0)
		return;
	if (!is_set_up(found.segment_fd) || !buffer_reserve(target->found, sizeof(found))) {
		close(found.segment_fd);
		return;
	}
	found.connection_fd =
		mailbox_reach(target->proc_fd, target->tid, found.segment_fd, mapping);
	buffer_append(target->found, &found, sizeof(found));
}

/* Gives the inode of a segment for this daemon that a line of `maps` names, or 0. */
static ino_t segment_in(char *line, int proc_fd, const char *ours)
{
	char *name = strstr(line, MAPPING_NAME);
	char *end = name ? strstr(name, DELETED "\n") : NULL;

	/* A collector maps it too, but only to read. */
	if (!end || strncmp(strchr(line, ' '), " rw-s ", strlen(" rw-s ")) != 0)
		return 0;
	*end = '\0';
	if (!is_our_directory(proc_fd, name + strlen(MAPPING_NAME), ours))
		return 0;
	for (int field = 0; field < 4 && line; field++)
		line = strchr(line + 1, ' ');
	return line ? (ino_t)strtoull(line, NULL, 10) : 0;
}

static void search_maps(const struct target *target, FILE *maps)
{
	ino_t seen[COPIES_MAX];
	size_t count = 0, size = 0;
	char *line = NULL;

	while (count < COPIES_MAX && getline(&line, &size, maps) > 0) {
		size_t known = 0;

		seen[count] = segment_in(line, target->proc_fd, target->directory);
		while (seen[known] != seen[count])
			known++;
		if (seen[count] && known == count)
			take_mapping(target, line, seen[count++]);
	}
	free(line);
}

/* Once the main thread has ended, /proc shows a process's memory under its other threads alone. */
static pid_t live_thread(pid_t pid)
{
	char path[32];
	pid_t tid = pid;

	snprintf(path, sizeof(path), "/proc/%d/root", pid);
	if (readlink(path, &(char){ 0 }, 1) >= 0 || errno != ENOENT)
		return pid;
	snprintf(path, sizeof(path), "/proc/%d/task", pid);

	DIR *threads = opendir(path);

	if (!threads)
		return pid;
	for (const struct dirent *entry; tid == pid && (entry = readdir(threads));)
		tid = (pid_t)strtol(entry->d_name, NULL, 10) ?: pid;
	closedir(threads);
	return tid;
}

void segment_search(pid_t pid, uid_t uid, const char *directory, struct buffer *found)
{
	struct target target = { .tid = live_thread(pid), .directory = directory, .found = found };
	struct stat owner;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", target.tid);
	target.proc_fd = open(path, O_RDONLY | O_CLOEXEC);
	if (target.proc_fd < 0)
		return;

	FILE *maps = fdopen(openat(target.proc_fd, "maps", O_RDONLY | O_CLOEXEC), "r");

	if (maps && !fstat(target.proc_fd, &owner) && owner.st_uid == uid) {
		target.peer = (struct ucred){ pid, owner.st_uid, owner.st_gid };
		search_maps(&target, maps);
	}
	if (maps)
		fclose(maps);
	close(target.proc_fd);
}
