/*
 * The quick path: a region that nothing interrupted costs two counter reads and a few stores.
 * Anything unusual goes to span.c, with the stamp if it has been taken.
 */
#include "libclient/region.h"

#include "libclient/settings.h"

#undef cyclestat_begin
#undef cyclestat_end

SELDOM void start_in_any_case(struct thread *thread, struct span *span, struct cyclestat *stat)
{
	const struct clock_state *state =
		thread && clocks_refresh(&thread->clocks) ? LOAD(thread->clocks.quick) : NULL;

	if (!state || !stat || !start_quickly(thread, state, span, stat, stat->timebase))
		span_start(thread, span, stat);
	else
		span->mark = unclaimed_at(thread->times_on[stat->timebase], span->value);
}

static void start_slowly(struct span *span, struct cyclestat *stat)
{
	thread_check_in();
	start_in_any_case(thread_get(), span, stat);
}

static OUT_OF_LINE struct cyclestat_span begin_slowly(struct cyclestat *stat)
{
	struct cyclestat_span span;

	((struct span *)&span)->scope = 0;
	start_slowly((struct span *)&span, stat);
	return span;
}

struct cyclestat_span cyclestat_begin(struct cyclestat *stat)
{
	struct thread *thread = current_thread;
	const struct clock_state *state = LOAD(thread->clocks.quick);
	struct cyclestat_span span;

	((struct span *)&span)->scope = 0;
	if (unlikely(!state || !stat ||
		     !start_quickly(thread, state, (struct span *)&span, stat, stat->timebase)))
		return begin_slowly(stat);
	return span;
}

SELDOM void finish_slowly(struct span *span, uint64_t work)
{
	if (!LOAD(settings.off))
		span_finish(thread_get(), span ? span : &(struct span){ 0 }, work);
}

SELDOM struct stamp confirm_stamp(struct thread *thread, const struct span *span, uint64_t now)
{
	struct stamp stamp = { .value = now, .totals = span->totals, .fault = NOT_DROPPED };

	if (span->scope)
		stamp.ticks = ticks_now();
	clocks_confirm(&thread->clocks, span->stat->timebase, &stamp);
	return stamp;
}

SELDOM void finish_at(struct thread *thread, struct span *span, uint64_t work, uint64_t now)
{
	struct stamp stamp = confirm_stamp(thread, span, now);

	span_finish_at(thread, span, work, &stamp);
}

ALWAYS_INLINE void finish_quickly(struct thread *thread, const struct clock_state *state,
				  struct span *span, uint64_t work)
{
	const struct cyclestat *stat = span->stat;
	const struct cyclestat kept = *stat; /* in a register, whatever is stored meanwhile */
	uint64_t now;

	if (!state_stamp(state, kept.timebase, &now, NULL)) {
		finish_slowly(span, work);
		return;
	}

	struct segment_shard *shard = thread->uses[kept.index].shard;
	uint64_t value = now - span->value;

	if (unlikely(kept.kind != KIND_TIME) ||
	    !open_for_time(shard, state, kept.timebase, now, value)) {
		finish_at(thread, span, work, now);
		return;
	}

	uint64_t count = shard_append(shard, value, thread->clocks.is_unwatched);

	span->totals.epoch = 0;
	if (work)
		INCREASE(shard->work, work);
	shard_close(shard, stat, count);
}

OUT_OF_LINE void cyclestat_end_work(struct cyclestat_span *opaque, uint64_t units)
{
	struct span *span = (struct span *)opaque;
	struct thread *thread = current_thread;
	const struct clock_state *state = undisturbed(thread, span);

	if (likely(state) && !span->scope)
		finish_quickly(thread, state, span, units);
	else if (likely(state) && span->scope == thread->scopes.top->id)
		leave_innermost(thread, span, units);
	else
		finish_slowly(span, units);
}

void cyclestat_end(struct cyclestat_span *span)
{
	cyclestat_end_work(span, 0);
}

void cyclestat_leave(struct cyclestat_span *scope) __attribute__((alias("cyclestat_end")));

static uint64_t never_back(struct thread *thread, uint64_t now)
{
	thread->latest = max_u64(thread->latest, now);
	return thread->latest;
}

static uint64_t give_stamp(struct thread *thread, const struct stamp *now)
{
	uint64_t value = never_back(thread, now->fault == NOT_DROPPED ? now->value : 0);

	/* Checking in would count as elapsed time, and `ticks` needs nothing of the daemon. */
	if (thread->clocks.clock != CLK_TICKS)
		thread_check_in();
	return value;
}

static SELDOM uint64_t now_slowly(void)
{
	if (!thread_get())
		return thread_obstacle() == DROP_LIMIT || LOAD(settings.off) ? ticks_now() : 0;

	struct stamp now = clocks_stamp(&now_thread->clocks, TIMEBASE_THREAD);

	return give_stamp(now_thread, &now);
}

static SELDOM uint64_t confirm_now(struct thread *thread, const struct clock_state *state,
				   uint64_t value)
{
	struct stamp now = { .value = value, .totals = state->totals, .fault = NOT_DROPPED };

	clocks_confirm(&thread->clocks, TIMEBASE_THREAD, &now);
	return give_stamp(thread, &now);
}

uint64_t cyclestat_now(void)
{
	struct thread *thread = now_thread;
	const struct clock_state *state = LOAD(thread->clocks.quick);
	uint64_t now;

	if (!state_stamp(state, TIMEBASE_THREAD, &now, NULL))
		return now_slowly();
	if (state_has_expired(state, TIMEBASE_THREAD, now))
		return confirm_now(thread, state, now);
	return never_back(thread, now);
}
