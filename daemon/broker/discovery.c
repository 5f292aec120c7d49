#include "daemon/broker/discovery.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/buffer.h"
#include "daemon/broker/mailbox.h"
#include "daemon/broker/state.h"

#define MAPPING_NAME " /memfd:" SEGMENT_FILE_PREFIX
#define DELETED " (deleted)"
#define COPIES_MAX 64 /* of the library, in one process */

struct found {
	struct ucred peer;
	int segment_fd;
	int connection_fd; /* -1 if it could not be given one */
};

/* Of one user's processes, so that a user who makes it block holds up only their own. */
struct search {
	struct job job;
	struct broker *broker;
	struct buffer pids, found;
	int mailbox_fd; /* of a child that is the only one found; else -1 */
	struct search *next;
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

static void take_mapping(struct search *search, int proc_fd, struct ucred peer, const char *line,
			 ino_t inode)
{
	char mapping[64], *dash;
	unsigned long long start = strtoull(line, &dash, 16), end = strtoull(dash + 1, NULL, 16);

	snprintf(mapping, sizeof(mapping), "map_files/%llx-%llx", start, end);

	struct found found = { peer, open_segment(proc_fd, mapping, inode), -1 };

	if (found.segment_fd < 0)
		found.segment_fd = open_by_descriptor(proc_fd, inode);
	if (found.segment_fd < 0)
		return;
	if (!buffer_reserve(&search->found, sizeof(found))) {
		close(found.segment_fd);
		return;
	}
	found.connection_fd = mailbox_reach(proc_fd, peer.pid, found.segment_fd, mapping);
	buffer_append(&search->found, &found, sizeof(found));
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

static void search_maps(struct search *search, int proc_fd, struct ucred peer, FILE *maps)
{
	ino_t seen[COPIES_MAX];
	size_t count = 0, size = 0;
	char *line = NULL;

	while (count < COPIES_MAX && getline(&line, &size, maps) > 0) {
		size_t known = 0;

		seen[count] = segment_in(line, proc_fd, search->broker->settings.directory);
		while (seen[known] != seen[count])
			known++;
		if (seen[count] && known == count)
			take_mapping(search, proc_fd, peer, line, seen[count++]);
	}
	free(line);
}

static void search_process(struct search *search, pid_t pid)
{
	struct stat owner;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", pid);

	int proc_fd = open(path, O_RDONLY | O_CLOEXEC);

	if (proc_fd < 0)
		return;

	FILE *maps = fdopen(openat(proc_fd, "maps", O_RDONLY | O_CLOEXEC), "r");

	if (maps && !fstat(proc_fd, &owner) && owner.st_uid == search->job.uid)
		search_maps(search, proc_fd, (struct ucred){ pid, owner.st_uid, owner.st_gid },
			    maps);
	if (maps)
		fclose(maps);
	close(proc_fd);
}

static void do_search(struct job *job)
{
	struct search *search = (struct search *)job;
	const pid_t *pids = (const void *)search->pids.bytes;

	for (size_t i = 0; i < search->pids.size / sizeof(*pids); i++)
		search_process(search, pids[i]);
	if (search->mailbox_fd >= 0) {
		((struct found *)search->found.bytes)->connection_fd =
			mailbox_post_connection(search->mailbox_fd);
		close(search->mailbox_fd);
	}
}

static void end_search(struct job *job)
{
	struct search *search = (struct search *)job;
	const struct found *found = (const void *)search->found.bytes;

	for (size_t i = 0; i < search->found.size / sizeof(*found); i++)
		exchange_adopt(search->broker, found[i].peer, found[i].segment_fd,
			       found[i].connection_fd);
	buffer_clear(&search->pids);
	buffer_clear(&search->found);
	free(search);
}

static struct search *search_new(struct broker *broker, uid_t uid)
{
	struct search *search = malloc(sizeof(*search));

	if (search)
		*search = (struct search){
			.job = { .work = do_search, .done = end_search, .uid = uid },
			.broker = broker,
			.mailbox_fd = -1
		};
	return search;
}

static void add_process(struct broker *broker, struct search **searches, pid_t pid)
{
	struct stat owner;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", pid);
	if (programs_have(&broker->programs, pid) || stat(path, &owner) < 0)
		return;
	while (*searches && (*searches)->job.uid != owner.st_uid)
		searches = &(*searches)->next;
	if (*searches || (*searches = search_new(broker, owner.st_uid)))
		buffer_append(&(*searches)->pids, &pid, sizeof(pid));
}

static void start_all(struct broker *broker, struct search *searches)
{
	for (struct search *search; (search = searches);) {
		searches = search->next;
		if (background_is_stalled_by(&broker->background, search->job.uid) ||
		    background_start(&broker->background, &search->job))
			end_search(&search->job);
	}
}

void discover_all(struct broker *broker)
{
	DIR *processes = broker->settings.directory ? opendir("/proc") : NULL;
	struct search *searches = NULL;

	if (!processes)
		return;
	for (const struct dirent *entry; (entry = readdir(processes));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0)
			add_process(broker, &searches, pid);
	}
	closedir(processes);
	start_all(broker, searches);
}

void discover_process(struct broker *broker, pid_t pid)
{
	struct search *search = NULL;

	if (broker->settings.directory)
		add_process(broker, &search, pid);
	start_all(broker, search);
}

/* The segment goes first by itself, so that it is counted by the time that the child has exited. */
void discover_child(struct broker *broker, struct ucred child, int segment_fd, int mailbox_fd)
{
	struct search *search = search_new(broker, child.uid);
	struct found found = { child, -1, -1 };

	exchange_adopt(broker, child, segment_fd, -1);
	if (search && buffer_append(&search->found, &found, sizeof(found))) {
		search->mailbox_fd = mailbox_fd;
		if (!background_start(&broker->background, &search->job))
			return;
	}
	background_close_fd(&broker->background, child.uid, mailbox_fd);
	if (search)
		end_search(&search->job);
}
