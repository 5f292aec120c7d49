/* What is inside a struct cyclestat_span, and timing one in the general case. */
#pragma once

#include "libclient/clocks.h"

/*
 * An odd epoch equals no state's, which keeps a span off the quick path. Only such a span has
 * its `extras` set. An ended span's epoch is 0.
 */
#define EPOCH_HAS_EXTRAS 1

struct span_extras {
	uint8_t fault; /* an enum drop_reason */
	bool is_paused;
	bool has_strayed; /* an elapsed span that changed thread */
	uint8_t counted_events;
	uint32_t events_gaps[EVENTS_MAX];
	uint64_t events[EVENTS_MAX];
};

/*
 * While a span runs, each total below is the thread's own less what the span has seen; while it
 * is paused, it is what the span has seen. So `total = now - total` starts it and stops it.
 */
struct __attribute__((may_alias)) span {
	struct cyclestat *stat;
	struct thread_totals totals;
	uint64_t value;
	uint64_t foreground;
	uint64_t scope;		   /* its frame's id; 0 if it is not a scope */
	uint64_t mark;		   /* the unclaimed time at its start: see self_time.h */
	const struct span *home;   /* where it was when its frame was pushed */
	struct segment_path *path; /* where it last ran, while it is paused and has no frame */
	struct span_extras extras;
};

_Static_assert(sizeof(struct span) <= sizeof(struct cyclestat_span), "programs reserve that much");

struct thread;

/* These take a thread that may be NULL, and a stat that may be NULL or of any kind. The caller of
 * the first sets `scope`. */
void span_start(struct thread *thread, struct span *span, struct cyclestat *stat);
void span_finish(struct thread *thread, struct span *span, uint64_t work);

/* For a span whose last stamp the quick path has taken. */
void span_finish_at(struct thread *thread, struct span *span, uint64_t work,
		    const struct stamp *now);

/*
 * A background phase gets only the time that no region took. Regions nest, so one that has stopped
 * adds just the part that those inside it have not, and no more than the phase has lasted.
 */
void span_add_foreground(struct thread *thread, const struct span *span, const struct stamp *now);

/* Ends the span. Gives the shard that is to have its sample, or else counts the drop. */
struct segment_shard *span_take_shard(struct thread *thread, struct span *span);

void span_count_drop(struct thread *thread, const struct span *span, enum drop_reason reason);

/* Ends the thread's lap, if it has one. The lap_guard is held. */
void span_end_lap(struct thread *thread);

/* The same for a copy of a lap, whose last stamp the quick path has taken. */
void span_end_lap_at(struct thread *thread, struct span *lap, const struct stamp *now);

/* Ends the thread's background phase, and starts the next unless that is NULL. */
struct cyclestat *span_switch_background(struct thread *thread, struct cyclestat *next);
