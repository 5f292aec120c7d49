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
		span->self_sum = thread->times_on[stat->timebase]->self_sum;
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

static struct stamp confirm(struct thread *thread, const struct span *span, uint64_t now)
{
	struct stamp stamp = { .value = now, .totals = span->totals, .fault = NOT_DROPPED };

	clocks_confirm(&thread->clocks, span->stat->timebase, &stamp);
	return stamp;
}

SELDOM void finish_at(struct thread *thread, struct span *span, uint64_t work, uint64_t now)
{
	struct stamp stamp = confirm(thread, span, now);

	span_finish_at(thread, span, work, &stamp);
}

OUT_OF_LINE void cyclestat_end_work(struct cyclestat_span *opaque, uint64_t units)
{
	struct span *span = (struct span *)opaque;
	struct thread *thread = current_thread;
	const struct clock_state *state = undisturbed(thread, span);

	if (unlikely(!state || (span->scope && span->scope != thread->scopes.top->id)))
		finish_slowly(span, units);
	else
		finish_quickly(thread, state, span, span->scope ? thread->scopes.top : NULL, units);
}

void cyclestat_end(struct cyclestat_span *span)
{
	cyclestat_end_work(span, 0);
}

void cyclestat_leave(struct cyclestat_span *scope) __attribute__((alias("cyclestat_end")));

static SELDOM struct cyclestat *lap_slowly(struct cyclestat *next, uintptr_t sp)
{
	thread_check_in();

	struct thread *thread = thread_lock_laps(next);

	if (!thread)
		return NULL;

	struct cyclestat *last = thread->lap.stat;

	scopes_drop_abandoned_at(&thread->scopes, sp);
	span_end_lap(thread);
	if (next)
		start_in_any_case(thread, &thread->lap, next);
	guard_release(&thread->lap_guard);
	return last;
}

static SELDOM struct cyclestat *lap_at(struct thread *thread, struct cyclestat *next, uint64_t now)
{
	struct span last = thread->lap;
	struct stamp stamp = confirm(thread, &last, now);

	thread->lap.stat = next;
	thread->lap.value = stamp.value;
	thread->lap.totals = stamp.totals;
	span_end_lap_at(thread, &last, &stamp);
	thread->lap.self_sum = thread->times_on[next->timebase]->self_sum;
	guard_release(&thread->lap_guard);
	thread_check_in();
	return last.stat;
}

struct cyclestat *cyclestat_lap(struct cyclestat *next)
{
	struct thread *thread = current_thread;
	struct span *lap = &thread->lap;
	uintptr_t sp = STACK_POSITION();
	uint64_t now;

	if (unlikely(!next || !thread_is_live(thread)) || !guard_take(&thread->lap_guard))
		return lap_slowly(next, sp);

	const struct clock_state *state = undisturbed(thread, lap);
	struct cyclestat *last = lap->stat;

	if (unlikely(!state || next->timebase != last->timebase ||
		     sp > thread->scopes.top->place.sp) ||
	    !state_stamp(state, last->timebase, &now, NULL)) {
		guard_release(&thread->lap_guard);
		return lap_slowly(next, sp);
	}

	uint64_t value = now - lap->value;
	struct segment_path *path =
		path_find(&thread->paths, thread->scopes.top->child_key, last->index);
	struct segment_shard *shard = path ? open_shard(thread, state, last, now, value) : NULL;

	if (!shard)
		return lap_at(thread, next, now);

	struct scope_times *times = thread->times_on[last->timebase];
	uint64_t count = shard_append(shard, value, thread->clocks.is_unwatched);
	uint64_t self = claim_self_quickly(times, lap, shard, now, value);

	path_add(path, self, self, thread->clocks.is_unwatched);
	lap->stat = next;
	lap->value = now;
	lap->self_sum = times->self_sum;
	guard_release(&thread->lap_guard);
	shard_close(shard, last, count);
	return last;
}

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
