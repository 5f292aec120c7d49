/* A process's one connection to the daemon, and to each daemon that follows it. */
#pragma once

#include "bpf/sched_slot.h"
#include "common/abi/message.h"
#include "libclient/base.h"

struct grant;

struct link {
	/* Threads read these without the process lock. */
	uint32_t generation; /* counts the WELCOMEs */
	uint32_t slot_owner; /* 0 if the last brought no slots */
	uint32_t alive;
	const uint32_t *liveness;
	const struct sched_bucket *buckets;
	struct daemon_defaults defaults;
	uint32_t doorbell;   /* as last answered */
	uint64_t poll_at_ns; /* 0 unless a message is due */
	bool can_ask;	     /* there is a connection, and no exchange is under way on it */

	bool has_daemon; /* or has had one */
	bool awaits_welcome;
	bool hello_is_lost;  /* the daemon had no room for it, or ended before its WELCOME */
	bool timed_out;	     /* nobody waits for the daemon again until it has answered */
	enum cause obstacle; /* why there is no connection */
	uint64_t asked_at_ns;
	struct kept_fd *connection, *mailbox;
	struct grant *asker; /* whose exchange is under way; NULL if that thread has ended */
	struct clock_facts facts;
};

INTERNAL struct link daemon_link;

static inline bool link_has_slots(void)
{
	return ACQUIRE(daemon_link.slot_owner) &&
	       LOAD(*daemon_link.liveness) == LOAD(daemon_link.alive);
}

/* Whether link_poll() may find something. It makes no system call. */
bool link_is_due(void);

/* For these, the process lock is held. Only link_wait() waits for an answer. */

/* Hands a new segment to the daemon. */
void link_start(void);

/* Takes whatever has come, and says whether anything had. */
bool link_poll(void);

/* Sends the grant's request if it is wanted and can be sent now. */
void link_ask(struct grant *grant);

/*
 * Waits for the WELCOME, and for the grant unless that is NULL, for as long as the daemon keeps
 * answering this process. It lets go of the lock meanwhile.
 */
void link_wait(struct grant *grant);

/* The answer that is due to one grant goes to another, or to none. */
void link_move_ask(const struct grant *from, struct grant *to);

/* For these, it is not held. */

/* In a child: closes all that was kept, but what it may need to reach the daemon. */
void link_forget(void);

/* At exit: offers the segment once more, unless some daemon has had it. */
void link_finish(void);

/* What the daemon knows of the clocks; zeroes if none has answered. */
struct clock_facts link_clock_facts(void);
