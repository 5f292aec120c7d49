/* Setting a process up, at first use and again in each child, without disturbing it. */
#pragma once

#include <pthread.h>
#include <signal.h>

#include "libclient/base.h"

/* The kernel zeroes this in a child, which frees the locks and asks for a new set-up. */
struct process {
	pthread_mutex_t lock; /* taken in critical sections alone, where no handler can run */
	pthread_mutex_t trial_lock;
	pthread_mutex_t wait_lock; /* of the one thread that waits on the connection */
	bool has_waiter;	   /* that is held; read under `lock` */
	pid_t pid;		   /* 0 if unknown */
	uint32_t generation;	   /* one more than the parent's; 0 until there is a segment */
	uint32_t first_serial;	   /* threads with lower ones were an ancestor's */
	uint32_t schedstat_readers;

	struct thread *spare_threads[CLK_COUNT];
	struct thread *newest, *to_check; /* among all, live or spare */
	char *spare_slot_page;
	struct timer_pair start;
};

INTERNAL struct process *process;
INTERNAL uint32_t last_generation; /* of this process or its nearest ancestor that had one */

/* Keeps signal handlers and cancellation away from set-up, and errno as it was. */
struct critical_section {
	sigset_t signals;
	int cancel_state;
	int saved_errno;
};

/* False if this thread is in one already: the program's allocator or wrappers called back. */
bool critical_enter(struct critical_section *section);
void critical_leave(const struct critical_section *section);

/* Takes the lock, and sets up if need be. False, with no lock, if there will be no segment. */
bool process_lock(void);
void process_unlock(void);

/* Sets up if need be, from outside a critical section, and says whether there is a segment. */
bool process_prepare(void);

static inline bool process_is_ready(void)
{
	const struct process *current = ACQUIRE(process);

	return current && ACQUIRE(current->generation);
}

/* Whether the caller is a child of vfork(), which only borrows this memory. */
bool process_is_borrowed(void);

/* For a child, which will be set up afresh. */
void process_forget(void);

/* Zeroed memory that a child sees zeroed again; NULL if there is none. */
void *process_private_pages(size_t size);

/* Counts a sample that reached no stat. */
void process_drop(enum drop_reason reason);

/* These say in the reports, once, why something is not available. The process lock is held. */
void process_note_clock(enum clock_id clock, enum cause cause);
void process_note_event(uint32_t event, enum cause cause);
