/* Work that may block, done on threads of its own so that the broker's loop never does. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>
#include <sys/types.h>
#include <systemd/sd-event.h>

/* The first member of a larger struct, which work() has to itself until done() is called. */
struct job {
	void (*work)(struct job *job);
	void (*done)(struct job *job); /* on the loop's thread */
	uid_t uid;		       /* who can make it block; -1 for nobody */
	pthread_t thread;
	int report_fd;
	LIST_ENTRY(job) link;
};

struct background {
	LIST_HEAD(, job) jobs;
	int reports[2];
	sd_event_source *source; /* NULL until opened */
};

/* Those that return int give 0 or a negative errno. */
int background_open(struct background *background, sd_event *loop);

/* For when the loop has stopped: waits a moment for the jobs, and says whether all have ended. */
bool background_wait(struct background *background);

/* All jobs have ended, and no more will start. */
void background_close(struct background *background);

int background_start(struct background *background, struct job *job);

/* Whether the user has so many jobs under way that they must not be given cause for another. */
bool background_is_stalled_by(const struct background *background, uid_t uid);

/* Closes a descriptor that came from a client. Closing a FUSE file waits for its server. */
void background_close_fd(struct background *background, uid_t uid, int fd);
