/* Handing the segment to the daemon, and to each one that follows it. */
#pragma once

#include <time.h>

#include "common/abi/message.h"
#include "libclient/base.h"

struct link {
	const uint32_t *liveness; /* holds `alive` for as long as the daemon has the segment */
	uint32_t alive;
	uint32_t generation;	 /* counts the daemons that took it */
	long tried_at;		 /* the second of the last attempt */
	bool timed_out;		 /* nobody waits for the daemon again until it has answered */
	struct kept_fd *pending; /* the connection on which WELCOME is due */
};

INTERNAL struct link daemon_link;

static inline bool link_is_up(void)
{
	return LOAD(*ACQUIRE(daemon_link.liveness)) == LOAD(daemon_link.alive);
}

/* For these, the process lock is held. */
void link_reset(void);
void link_offer(void);
void link_await(uint64_t deadline_ns);
void link_time_out(void);

/* CAUSE_NONE if a request is worth making and waiting for. */
enum cause link_obstacle(void);

/* The time after which a wait that starts now gives up. */
uint64_t link_deadline(void);

/* Like message_receive(), but waits until the deadline, and then gives -ETIMEDOUT. */
ssize_t link_receive(int fd, void *message, size_t size, struct attachments *attachments,
		     uint64_t deadline_ns);

/* What the daemon knows of the clocks; zeroes if none has answered. */
struct clock_facts link_clock_facts(void);

void link_retry(long now);

/* While there is no daemon, looks for one once a second. time() is no system call. */
static inline void link_check(void)
{
	if (unlikely(!link_is_up())) {
		long now = (long)time(NULL);

		if (now != LOAD(daemon_link.tried_at))
			link_retry(now);
	}
}
