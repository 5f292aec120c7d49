/* The parts of the quick path that spans, scopes and laps share. */
#pragma once

#include "libclient/shard_lookup.h"

/* Back on the quick path if it can be, which keeps the work after a switch out of the region. */
void start_in_any_case(struct thread *thread, struct span *span, struct cyclestat *stat);

void finish_slowly(struct span *span, uint64_t work);
void finish_at(struct thread *thread, struct span *span, uint64_t work, uint64_t now);

ALWAYS_INLINE bool start_quickly(const struct thread *thread, const struct clock_state *state,
				 struct span *span, struct cyclestat *stat,
				 enum timebase_id timebase)
{
	span->stat = stat;
	span->foreground = thread->foreground;
	return likely(state_stamp(state, timebase, &span->value, &span->totals)) &&
	       !state_has_expired(state, timebase, span->value);
}

/* The state, if the span is running and nothing has happened to the thread since it began. */
ALWAYS_INLINE const struct clock_state *undisturbed(const struct thread *thread,
						    const struct span *span)
{
	const struct clock_state *state = LOAD(thread->clocks.quick);

	return likely(state && span && span->totals.epoch == state->totals.epoch) ? state : NULL;
}

/* The shard with its guard taken, if a sample of time needs nothing but storing. */
ALWAYS_INLINE bool open_for_time(struct segment_shard *shard, const struct clock_state *state,
				 enum timebase_id timebase, uint64_t now, uint64_t value)
{
	return !state_has_expired(state, timebase, now) && shard_open(shard, value);
}

/* The stamp that the quick path took, made fit for the slow one. */
struct stamp confirm_stamp(struct thread *thread, const struct span *span, uint64_t now);

/* Ends the innermost scope, whose span this is. */
void leave_innermost(struct thread *thread, struct span *span, uint64_t work);
