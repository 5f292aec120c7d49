/* Ending laps in the general case, and background phases. */
#include "libclient/shard_lookup.h"
#include "libclient/stopwatch.h"

/*
 * A lap or a phase is a leaf under the innermost scope that was open all through it. Any other
 * scope keeps its time, even if it began before the leaf, or goes on after it.
 */
static void record_leaf(struct thread *thread, struct span *span, struct sample *sample,
			bool is_phase, const struct stamp *now)
{
	struct claim claim = { thread->times_on[span_timebase(span)], span->mark, sample->value,
			       thread->scopes.top };
	struct segment_shard *shard = span_take_shard(thread, span);

	if (!shard)
		return;
	while (claim.container->outer &&
	       !(is_phase ? claim.container->holds_phase : claim.container->holds_lap))
		claim.container = claim.container->outer;
	sample->self = span->extras.has_strayed ? 0 : claim_self(thread, &claim, now->value);
	if (!shard_begin_adding(shard, span->stat, sample))
		return;

	struct segment_path *path = path_get(thread, claim.container, span->stat, false);
	bool watched = sample->watched && sample->self == sample->value;

	path_add(path, 1, sample->self, sample->self, !watched);
	if (watched)
		path_add_off_cpu(path, &sample->off_cpu);
	shard_close(shard, span->stat, shard->count);
}

void span_end_lap_at(struct thread *thread, struct span *lap, const struct stamp *now)
{
	span_stop_at(thread, lap, now);
	span_add_foreground(thread, lap, now);

	struct sample sample = span_sample(thread, lap);

	record_leaf(thread, lap, &sample, false, now);
}

void span_end_lap(struct thread *thread)
{
	struct span *lap = &thread->lap;
	struct thread *owner = span_owner(thread, lap);

	if (lap->stat && lap->totals.epoch) {
		struct stamp now = span_last_stamp(owner, lap);

		span_end_lap_at(owner, lap, &now);
	}
	lap->stat = NULL;
}

/* A phase has only self time, and shares its waits and events with the regions inside it. */
static void finish_phase(struct thread *thread, struct span *phase)
{
	struct stamp now = span_last_stamp(thread, phase);

	span_stop_at(thread, phase, &now);

	struct sample sample = { .value = saturating_sub(phase->value, phase->foreground),
				 .tid = thread->tid };

	record_leaf(thread, phase, &sample, true, &now);
	thread->foreground += sample.self;
}

struct cyclestat *span_switch_background(struct thread *thread, struct cyclestat *next)
{
	struct span *phase = &thread->background;
	struct cyclestat *last = phase->stat;

	if (last)
		finish_phase(thread, phase);
	phase->stat = NULL;
	clocks_set_care(&thread->clocks, next || thread->open_events);
	/* Off the quick path, the next lap notes what has been claimed. */
	if (thread->lap.stat)
		span_add_extras(&thread->lap);
	if (next) {
		thread->scopes.top->holds_phase = true;
		span_start(thread, phase, next);
	}
	return last;
}

struct cyclestat *cyclestat_background(struct cyclestat *next)
{
	thread_check_in();

	struct thread *thread = thread_lock_laps(next);

	if (!thread)
		return NULL;

	scopes_drop_abandoned_at(&thread->scopes, STACK_POSITION());

	struct cyclestat *last = span_switch_background(thread, next);

	guard_release(&thread->lap_guard);
	return last;
}
