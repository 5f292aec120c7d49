#include "daemon/broker/discovery.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/buffer.h"
#include "daemon/broker/mailbox.h"
#include "daemon/broker/segment_search.h"
#include "daemon/broker/state.h"

/* Of one user's processes, so that a user who makes it block holds up only their own. */
struct search {
	struct job job;
	struct broker *broker;
	struct buffer pids, found;
	int mailbox_fd; /* in discover_child(), to leave a connection in; else -1 */
	struct search *next;
};

static void do_search(struct job *job)
{
	struct search *search = (struct search *)job;
	const pid_t *pids = (const void *)search->pids.bytes;

	for (size_t i = 0; i < search->pids.size / sizeof(*pids); i++)
		segment_search(pids[i], job->uid, search->broker->settings.directory,
			       &search->found);
	if (search->mailbox_fd >= 0) {
		((struct found_segment *)search->found.bytes)->connection_fd =
			mailbox_post_connection(search->mailbox_fd);
		close(search->mailbox_fd);
	}
}

static void end_search(struct job *job)
{
	struct search *search = (struct search *)job;
	const struct found_segment *found = (const void *)search->found.bytes;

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
	struct found_segment found = { child, -1, -1 };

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
