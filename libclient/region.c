/*
 * The quick path: a region that nothing interrupted costs two counter reads and a few stores.
 * Anything unusual goes to span.c, with the stamp if it has been taken.
 */
#include "libclient/get.h"
#include "libclient/settings.h"
#include "libclient/shard_lookup.h"

#undef cyclestat_begin
#undef cyclestat_end

ALWAYS_INLINE bool start_quickly(struct thread *thread, struct span *span, struct cyclestat *stat,
				 bool is_scope)
{
	const struct clock_state *state = LOAD(thread->clocks.quick);

	if (unlikely(!state || !stat))
		return false;

	enum timebase_id timebase = (enum timebase_id)stat->timebase;

	span->stat = stat;
	span->foreground = thread->foreground;
	span->depth = is_scope ? thread->depth + 1 : 0;
	if (is_scope)
		span->self_sum = thread->times_on[timebase]->self_sum;
	if (!state_stamp(state, timebase, &span->value, &span->totals) ||
	    state_has_expired(state, timebase, span->value))
		return false;
	if (is_scope)
		thread->depth = span->depth;
	return true;
}

/* Going back to the quick path keeps set-up, and the work after a switch, out of the region. */
static OUT_OF_LINE void start_slowly(struct span *span, struct cyclestat *stat, bool is_scope)
{
	thread_check_in();

	struct thread *thread = thread_get();

	if (!thread || !clocks_refresh(&thread->clocks) ||
	    !start_quickly(thread, span, stat, is_scope))
		span_start(thread, span, stat, is_scope);
}

ALWAYS_INLINE void start(struct span *span, struct cyclestat *stat, bool is_scope)
{
	if (unlikely(!start_quickly(current_thread, span, stat, is_scope)))
		start_slowly(span, stat, is_scope);
}

static OUT_OF_LINE struct cyclestat_span begin_slowly(struct cyclestat *stat)
{
	struct cyclestat_span span;

	start_slowly((struct span *)&span, stat, false);
	return span;
}

struct cyclestat_span cyclestat_begin(struct cyclestat *stat)
{
	struct cyclestat_span span;

	if (unlikely(!start_quickly(current_thread, (struct span *)&span, stat, false)))
		return begin_slowly(stat);
	return span;
}

void cyclestat_enter(struct cyclestat_span *scope, struct cyclestat *stat)
{
	if (likely(scope))
		start((struct span *)scope, stat, true);
}

static OUT_OF_LINE void enter_new_site(struct cyclestat_span *scope, struct cyclestat_site *site)
{
	cyclestat_enter(scope, site_resolve(site));
}

void cyclestat_enter_site(struct cyclestat_span *scope, struct cyclestat_site *site)
{
	struct cyclestat *stat = ACQUIRE(site->stat);

	if (likely(stat))
		start((struct span *)scope, stat, true);
	else
		enter_new_site(scope, site);
}

static OUT_OF_LINE void finish_slowly(struct span *span, uint64_t work)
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

static OUT_OF_LINE void finish_at(struct thread *thread, struct span *span, uint64_t work,
				  uint64_t now)
{
	struct stamp stamp = confirm(thread, span, now);

	span_finish_at(thread, span, work, &stamp);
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
	struct segment_shard *shard = thread->shards[stat->index];

	if (unlikely(stat->kind != KIND_TIME || state_has_expired(state, stat->timebase, now)))
		return NULL;
	return shard_open(shard, value) ? shard : NULL;
}

ALWAYS_INLINE void leave_scope(struct thread *thread, const struct span *span,
			       struct segment_shard *shard, uint64_t now)
{
	struct scope_times *times = thread->times_on[span->stat->timebase];
	uint64_t self = saturating_sub(now - span->value, times->self_sum - span->self_sum);

	thread->depth = span->depth - 1;
	times->self_sum += self;
	STORE(*times->time, now - times->origin);
	INCREASE(shard->self, self);
}

ALWAYS_INLINE void finish(struct span *span, uint64_t work)
{
	struct thread *thread = current_thread;
	const struct clock_state *state = undisturbed(thread, span);
	struct segment_shard *shard;
	uint64_t now;

	if (!state || !state_stamp(state, span->stat->timebase, &now, NULL)) {
		finish_slowly(span, work);
		return;
	}
	if (unlikely(span->depth > thread->depth) ||
	    !(shard = open_shard(thread, state, span->stat, now, now - span->value))) {
		finish_at(thread, span, work, now);
		return;
	}

	uint64_t count = shard_append(shard, now - span->value, thread->clocks.is_unwatched);

	span->totals.epoch = 0;
	if (span->depth)
		leave_scope(thread, span, shard, now);
	if (work)
		INCREASE(shard->work, work);
	shard_close(shard, span->stat, count);
}

void cyclestat_end(struct cyclestat_span *span)
{
	finish((struct span *)span, 0);
}

void cyclestat_leave(struct cyclestat_span *scope) __attribute__((alias("cyclestat_end")));

void cyclestat_end_work(struct cyclestat_span *span, uint64_t units)
{
	finish((struct span *)span, units);
}

static OUT_OF_LINE struct cyclestat *lap_slowly(struct cyclestat *next)
{
	thread_check_in();

	struct thread *thread = thread_lock_laps(next);

	if (!thread)
		return NULL;

	struct cyclestat *last = thread->lap.stat;

	if (last)
		finish_slowly(&thread->lap, 0);
	thread->lap.stat = NULL;
	if (next)
		start_slowly(&thread->lap, next, false);
	guard_release(&thread->lap_guard);
	return last;
}

static OUT_OF_LINE struct cyclestat *lap_at(struct thread *thread, struct cyclestat *next,
					    uint64_t now)
{
	struct span last = thread->lap;
	struct stamp stamp = confirm(thread, &last, now);

	thread->lap.stat = next;
	thread->lap.value = stamp.value;
	thread->lap.totals = stamp.totals;
	guard_release(&thread->lap_guard);
	span_finish_at(thread, &last, 0, &stamp);
	return last.stat;
}

struct cyclestat *cyclestat_lap(struct cyclestat *next)
{
	struct thread *thread = current_thread;
	struct span *lap = &thread->lap;
	uint64_t now;

	if (unlikely(!next || !thread_is_live(thread)) || !guard_take(&thread->lap_guard))
		return lap_slowly(next);

	const struct clock_state *state = undisturbed(thread, lap);
	struct cyclestat *last = lap->stat;

	if (unlikely(!state || next->timebase != last->timebase) ||
	    !state_stamp(state, last->timebase, &now, NULL)) {
		guard_release(&thread->lap_guard);
		return lap_slowly(next);
	}

	uint64_t value = now - lap->value;
	struct segment_shard *shard = open_shard(thread, state, last, now, value);

	if (!shard)
		return lap_at(thread, next, now);
	lap->stat = next;
	lap->value = now;
	guard_release(&thread->lap_guard);
	shard_close(shard, last, shard_append(shard, value, thread->clocks.is_unwatched));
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

static OUT_OF_LINE uint64_t now_slowly(void)
{
	if (!thread_get())
		return thread_obstacle() == DROP_LIMIT || LOAD(settings.off) ? ticks_now() : 0;

	struct stamp now = clocks_stamp(&now_thread->clocks, TIMEBASE_THREAD);

	return give_stamp(now_thread, &now);
}

static OUT_OF_LINE uint64_t confirm_now(struct thread *thread, const struct clock_state *state,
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
