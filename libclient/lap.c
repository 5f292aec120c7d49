/* Laps, which take one stamp each. */
#include "libclient/region.h"

static SELDOM struct cyclestat *lap_slowly(struct cyclestat *next, uintptr_t sp)
{
	thread_check_in();

	struct thread *thread = thread_lock_laps(next);

	if (!thread)
		return NULL;

	struct cyclestat *last = thread->lap.stat;

	scopes_drop_abandoned_at(&thread->scopes, sp);
	span_end_lap(thread);
	if (next) {
		thread->scopes.top->holds_lap = true;
		start_in_any_case(thread, &thread->lap, next);
	}
	guard_release(&thread->lap_guard);
	return last;
}

static SELDOM struct cyclestat *lap_at(struct thread *thread, struct cyclestat *next, uint64_t now)
{
	struct span last = thread->lap;
	struct stamp stamp = confirm_stamp(thread, &last, now);

	span_end_lap_at(thread, &last, &stamp);
	thread->scopes.top->holds_lap = true;
	thread->lap.stat = next;
	thread->lap.value = stamp.value;
	thread->lap.totals = stamp.totals;
	thread->lap.mark = unclaimed_at(thread->times_on[next->timebase], stamp.value);
	guard_release(&thread->lap_guard);
	thread_check_in();
	return last.stat;
}

/* The guard is held. */
static SELDOM struct cyclestat *lap_otherwise(struct thread *thread, struct cyclestat *next,
					      uintptr_t sp)
{
	const struct clock_state *state = undisturbed(thread, &thread->lap);
	uint64_t now;

	if (state && next->timebase && thread->lap.stat->timebase &&
	    sp <= thread->scopes.top->place.sp && state_stamp(state, TIMEBASE_ELAPSED, &now, NULL))
		return lap_at(thread, next, now);
	guard_release(&thread->lap_guard);
	return lap_slowly(next, sp);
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
	const struct frame *top = thread->scopes.top;
	struct cyclestat *last = lap->stat;

	if (unlikely(!state || next->timebase | last->timebase || sp > top->place.sp) ||
	    !state_stamp(state, TIMEBASE_THREAD, &now, NULL))
		return lap_otherwise(thread, next, sp);

	struct segment_shard *shard = thread->uses[last->index].shard;
	struct segment_path *path = path_find(&thread->paths, top->child_key, last->index);
	uint64_t value = now - lap->value, unwatched = thread->clocks.is_unwatched;

	if (unlikely(!path || !top->holds_lap) ||
	    !open_for_time(shard, state, TIMEBASE_THREAD, now, value))
		return lap_at(thread, next, now);

	uint64_t count = shard_append(shard, value, unwatched);
	uint64_t self = claim_quickly(thread->scope_times, lap->mark, now, value);

	INCREASE(shard->self, self);
	path_add(path, 1, self, self, unwatched);
	/* The claim has brought the unclaimed time back to the mark, so the mark stays. */
	lap->stat = next;
	lap->value = now;
	guard_release(&thread->lap_guard);
	shard_close(shard, last, count);
	return last;
}
