/* A thread's own state, from its first use of the library to its end. */
#pragma once

#include "libclient/grant.h"
#include "libclient/kept_calls.h"
#include "libclient/recent.h"
#include "libclient/scopes.h"
#include "libclient/self_time.h"
#include "libclient/shard.h"
#include "libclient/tags.h"

/* The kernel zeroes this in a child, and a zeroed one fails each check of the quick path. */
struct thread {
	uint32_t serial; /* 0 if it is not in use */
	uint32_t tid;
	struct scope_stack scopes;
	uint64_t foreground; /* the time in regions, which background phases do not get */
	uint64_t latest;     /* what cyclestat_now() last gave */
	struct scope_times *times_on[TIMEBASE_COUNT];
	struct scope_times scope_times[TIMEBASE_COUNT];
	struct clocks clocks;
	uint64_t lap_guard; /* over `lap` and `background` */
	struct span lap;
	struct span background;
	struct counter events[EVENTS_MAX];
	uint8_t open_events; /* a bit for each */
	bool is_ending;
	uint32_t link_generation; /* of the daemon whose offer it has considered */
	struct grant grant;

	/*
	 * A thread that changes its clock gets another of these, in a ring with the earlier ones.
	 * Those go on, so that a region ends on the clock that it began on.
	 */
	struct thread *sibling;
	struct segment_thread *record;
	uint32_t record_offset;
	bool is_heir; /* its record holds the figures of earlier threads too */
	struct thread *next_spare;
	struct thread *older;

	/* They pass to a later thread of the same clock and name. Only pages in use take memory. */
	struct path_tree paths;
	struct frame first_frames[FIRST_FRAMES];
	struct stat_use uses[SEGMENT_STATS_MAX];
	struct kept_calls kept_calls;
	struct recent recent;
	struct tags tags;
};

/* Never NULL: a thread that is not set up has a zeroed one. */
INTERNAL THREAD_LOCAL struct thread *current_thread;

/* The same for cyclestat_now() and cyclestat_record(), which keep to the first stamp's clock. */
INTERNAL THREAD_LOCAL struct thread *now_thread;

static inline bool thread_is_live(const struct thread *thread)
{
	return thread->serial;
}

struct thread *thread_set_up(void);

/* The calling thread, set up if need be. NULL if it cannot be now, or nothing is recorded. */
static inline struct thread *thread_get(void)
{
	struct thread *thread = current_thread;

	return likely(thread_is_live(thread)) ? thread : thread_set_up();
}

/* Why thread_get() gave NULL. */
enum drop_reason thread_obstacle(void);

/* Takes what the daemon has sent, if anything. It never waits, and may change current_thread. */
void thread_check_in(void);

/* The sibling with that serial number, or else `thread`. */
struct thread *thread_with_serial(struct thread *thread, uint32_t serial);

/* Makes the sibling on that clock the current thread, and gives it. The process lock is held. */
struct thread *thread_change_clock(struct thread *thread, enum clock_id clock);

/* Brings the thread's time up to date, so that what came after its last scope counts. */
void thread_note_time(struct thread *thread);

/* Ends the calling thread's lap and phase, and notes its time and name for the last time. */
void thread_wind_up(struct thread *thread);

/* Frees every thread's state for new threads. No thread may be using the library. */
void thread_retire_all(void);

/* It only grows, even over a fork, so that no scope has the id of an earlier one. */
INTERNAL uint32_t last_serial;

/* For a child, whose thread is not the one that forked. */
void thread_forget(void);
