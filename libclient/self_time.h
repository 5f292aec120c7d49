/*
 * Every tick is the self time of one region at most. A thread's clock less all the self time so far
 * is its unclaimed time. A region marks that as it starts, and as it ends claims what it has grown
 * by. So self times add up whatever longjmp skips.
 */
#pragma once

#include "libclient/base.h"

/* The scopes, laps and phases on one clock. */
struct scope_times {
	uint64_t self_sum;
	uint64_t origin;
	uint64_t *time; /* in the segment: the reading less the origin, as of the last scope */
};

ALWAYS_INLINE uint64_t unclaimed_at(const struct scope_times *times, uint64_t now)
{
	return now - times->self_sum;
}

/* For a region of that value which ends now, and crossed no other. Gives its self time. */
ALWAYS_INLINE uint64_t claim_quickly(struct scope_times *times, uint64_t mark, uint64_t now,
				     uint64_t value)
{
	uint64_t self = unclaimed_at(times, now) - mark;

	/* A signal handler's scope may have claimed time from after the stamp. */
	if (unlikely(self > value))
		self = 0;
	times->self_sum += self;
	STORE(*times->time, now - times->origin);
	return self;
}

struct frame;
struct thread;

/* A stretch of unclaimed time that a region asks for. */
struct claim {
	struct scope_times *times;
	uint64_t mark;
	uint64_t most;
	const struct frame *container; /* the scopes above this one keep their time */
};

/* For any region that ends now. Gives its self time. */
uint64_t claim_self(struct thread *thread, const struct claim *claim, uint64_t now);

/* The self time that an open scope has so far. */
uint64_t self_so_far(const struct thread *thread, const struct frame *frame, uint64_t now);
