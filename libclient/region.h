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

/* The stat's shard with its guard taken, if the sample needs nothing but storing. */
ALWAYS_INLINE struct segment_shard *open_shard(const struct thread *thread,
					       const struct clock_state *state,
					       const struct cyclestat *stat, uint64_t now,
					       uint64_t value)
{
	struct segment_shard *shard = thread->uses[stat->index].shard;

	if (unlikely(stat->kind != KIND_TIME || state_has_expired(state, stat->timebase, now)))
		return NULL;
	return shard_open(shard, value) ? shard : NULL;
}

/* Gives the self time of a region that ends now, and takes it from those around it. */
ALWAYS_INLINE uint64_t claim_self_quickly(struct scope_times *times, const struct span *span,
					  struct segment_shard *shard, uint64_t now, uint64_t value)
{
	uint64_t self = saturating_sub(value, times->self_sum - span->self_sum);

	times->self_sum += self;
	STORE(*times->time, now - times->origin);
	INCREASE(shard->self, self);
	return self;
}

/* For an undisturbed span. If it is a scope, `frame` is its own and at the top. */
ALWAYS_INLINE void finish_quickly(struct thread *thread, const struct clock_state *state,
				  struct span *span, const struct frame *frame, uint64_t work)
{
	const struct cyclestat *stat = span->stat;
	const struct cyclestat kept = *stat; /* in a register, whatever is stored meanwhile */
	struct segment_shard *shard;
	uint64_t now;

	if (!state_stamp(state, kept.timebase, &now, NULL)) {
		finish_slowly(span, work);
		return;
	}

	uint64_t value = now - span->value, unwatched = thread->clocks.is_unwatched;

	if (!(shard = open_shard(thread, state, &kept, now, value))) {
		finish_at(thread, span, work, now);
		return;
	}

	uint64_t count = shard_append(shard, value, unwatched);

	span->totals.epoch = 0;
	if (frame) {
		uint64_t self = claim_self_quickly(thread->times_on[kept.timebase], span, shard,
						   now, value);

		frame_account(frame, shard, value, self, unwatched);
		frame_pop(&thread->scopes, frame);
	}
	if (work)
		INCREASE(shard->work, work);
	shard_close(shard, stat, count);
}
