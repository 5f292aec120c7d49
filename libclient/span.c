#include "libclient/span.h"

#include "libclient/process.h"
#include "libclient/settings.h"
#include "libclient/shard_lookup.h"

#define TOGGLE(total, now) ((total) = (now) - (total))

static enum timebase_id timebase_of(const struct span *span)
{
	return span->stat ? (enum timebase_id)span->stat->timebase : TIMEBASE_THREAD;
}

static void set_fault(struct span *span, enum drop_reason fault)
{
	if (span->extras.fault == NOT_DROPPED)
		span->extras.fault = (uint8_t)fault;
}

static void add_extras(struct span *span)
{
	if (!(span->totals.epoch & EPOCH_HAS_EXTRAS))
		span->extras = (struct span_extras){ .fault = NOT_DROPPED };
	span->totals.epoch |= EPOCH_HAS_EXTRAS;
}

static void toggle_events(struct thread *thread, struct span_extras *extras)
{
	for (uint32_t i = 0; extras->counted_events >> i; i++) {
		struct count count = counter_read(&thread->events[i]);

		TOGGLE(extras->events[i], count.value);
		TOGGLE(extras->events_missed_ns[i], count.gaps);
		if (!count.is_counting)
			extras->counted_events &= (uint8_t) ~(1U << i);
	}
}

static void toggle(const struct thread *thread, struct span *span, const struct stamp *now)
{
	struct thread_totals *totals = &span->totals;

	TOGGLE(span->value, now->value);
	TOGGLE(span->foreground, thread->foreground);
	if (span->depth)
		TOGGLE(span->self_sum, thread->times_on[timebase_of(span)]->self_sum);
	TOGGLE(totals->gaps, now->totals.gaps);
	TOGGLE(totals->watch_starts, now->totals.watch_starts);
	TOGGLE(totals->off_cpu.switches, now->totals.off_cpu.switches);
	TOGGLE(totals->off_cpu.off_ns, now->totals.off_cpu.off_ns);
	TOGGLE(totals->off_cpu.wait_ns, now->totals.off_cpu.wait_ns);
	TOGGLE(totals->off_cpu.sleep_ns, now->totals.off_cpu.sleep_ns);
	set_fault(span, now->fault);
}

/* Only elapsed time means the same on another thread. */
static void check_owner(const struct thread *thread, struct span *span)
{
	uint32_t owner = EPOCH_OWNER(span->totals.epoch);

	add_extras(span);
	if (owner == thread->serial)
		return;
	span->extras.has_strayed = true;
	span->extras.counted_events = 0;
	if (owner - process->first_serial > INT32_MAX)
		set_fault(span, DROP_FORKED);
	else if (timebase_of(span) != TIMEBASE_ELAPSED)
		set_fault(span, DROP_OTHER_THREAD);
}

/* The stamp is the innermost reading, so that reading the events does not count as time. */
static void run(struct thread *thread, struct span *span)
{
	toggle_events(thread, &span->extras);

	struct stamp now = clocks_stamp(&thread->clocks, timebase_of(span));

	toggle(thread, span, &now);
	span->extras.is_paused = false;
}

/* The events are read before the stamp is confirmed, so that they do not count that work. */
static struct stamp take_last_stamp(struct thread *thread, struct span *span)
{
	struct stamp now = clocks_read(&thread->clocks, timebase_of(span));

	check_owner(thread, span);
	if (!span->extras.is_paused)
		toggle_events(thread, &span->extras);
	clocks_confirm(&thread->clocks, timebase_of(span), &now);
	return now;
}

static void stop_at(struct thread *thread, struct span *span, const struct stamp *now)
{
	check_owner(thread, span);
	if (span->extras.is_paused)
		return;
	toggle(thread, span, now);
	span->extras.is_paused = true;
}

void span_start(struct thread *thread, struct span *span, struct cyclestat *stat, bool is_scope)
{
	*span = (struct span){ .stat = stat, .totals.epoch = EPOCH_HAS_EXTRAS };
	span->extras.fault = (uint8_t)(thread ? NOT_DROPPED : thread_obstacle());
	if (!thread)
		return;
	span->totals.epoch |= (uint64_t)thread->serial << 32;
	span->depth = is_scope ? ++thread->depth : 0;
	span->extras.counted_events = thread->open_events;
	run(thread, span);
}

/* A scope that longjmp skipped is forgotten when one around it ends. */
static uint64_t leave_scope(struct thread *thread, struct span *span, const struct stamp *now)
{
	struct scope_times *times = thread->times_on[timebase_of(span)];

	if (!span->depth || span->extras.has_strayed)
		return 0;
	if (span->depth > thread->depth)
		set_fault(span, DROP_MISUSE);
	else
		thread->depth = span->depth - 1;
	if (span->extras.fault != NOT_DROPPED)
		return 0;

	uint64_t self = saturating_sub(span->value, span->self_sum);

	times->self_sum += self;
	if (now->fault == NOT_DROPPED)
		STORE(*times->time, now->value - times->origin);
	return self;
}

/*
 * A background phase gets only the time that no region took. Regions nest, so this one adds just
 * the part that those inside it have not, and no more than the phase has lasted.
 */
static void add_foreground(struct thread *thread, const struct span *span, const struct stamp *now)
{
	const struct span *phase = &thread->background;

	if (!phase->stat || span->extras.has_strayed || span->extras.fault != NOT_DROPPED ||
	    thread->times_on[timebase_of(span)] != thread->times_on[timebase_of(phase)])
		return;

	uint64_t background =
		saturating_sub(now->value - phase->value, thread->foreground - phase->foreground);

	thread->foreground += min_u64(saturating_sub(span->value, span->foreground), background);
}

static void check_value(struct span *span)
{
	if (timebase_of(span) == TIMEBASE_THREAD && span->totals.gaps)
		set_fault(span, DROP_NOT_COUNTING);
	if (span->value > INT64_MAX)
		set_fault(span, DROP_BACKWARDS);
}

static void describe_interruptions(const struct thread *thread, const struct span *span,
				   struct sample *sample)
{
	sample->watched = !thread->clocks.is_unwatched && !span->extras.has_strayed &&
			  !span->totals.watch_starts;
	if (sample->watched)
		sample->off_cpu = span->totals.off_cpu;
	sample->events = span->extras.events;
	sample->counted_events = span->extras.counted_events;
	for (uint32_t i = 0; i < EVENTS_MAX; i++)
		if (span->extras.events_missed_ns[i])
			sample->counted_events &= ~(1U << i);
}

static void record(struct thread *thread, struct span *span, struct sample *sample)
{
	struct segment_shard *shard = thread_shard(thread, span->stat, KIND_TIME);

	span->totals.epoch = 0;
	sample->tid = thread->tid;
	if (shard && span->extras.fault != NOT_DROPPED)
		shard_drop(shard, (enum drop_reason)span->extras.fault);
	else if (shard)
		shard_add(shard, span->stat, sample);
}

void span_finish_at(struct thread *thread, struct span *span, uint64_t work,
		    const struct stamp *now)
{
	struct sample sample = { .work = work };
	stop_at(thread, span, now);
	check_value(span);
	sample.value = span->value;
	sample.self = leave_scope(thread, span, now);
	add_foreground(thread, span, now);
	describe_interruptions(thread, span, &sample);
	record(thread, span, &sample);
	thread_check_in();
}

static void count_misuse(struct thread *thread, const struct span *span)
{
	struct segment_shard *shard = thread_shard(thread, span->stat, KIND_TIME);

	if (shard)
		shard_drop(shard, DROP_MISUSE);
}

/* The thread as it was when the span began, if it has changed its clock since. */
static struct thread *owner_of(struct thread *thread, const struct span *span)
{
	return thread && span ? thread_with_serial(thread, EPOCH_OWNER(span->totals.epoch))
			      : thread;
}

void span_finish(struct thread *thread, struct span *span, uint64_t work)
{
	thread = owner_of(thread, span);
	if (!thread || !span->totals.epoch) {
		count_misuse(thread, span);
		return;
	}

	struct stamp now = take_last_stamp(thread, span);

	span_finish_at(thread, span, work, &now);
}

static bool is_paused(const struct span *span)
{
	return span->totals.epoch & EPOCH_HAS_EXTRAS && span->extras.is_paused;
}

/* Whether the span can be paused or resumed. If not, that is counted or will be at its end. */
static bool can_toggle(struct thread *thread, struct span *span, bool to_paused)
{
	if (!span || LOAD(settings.off))
		return false;
	if (!thread) {
		add_extras(span);
		set_fault(span, thread_obstacle());
		return false;
	}
	if (span->totals.epoch && is_paused(span) != to_paused)
		return true;
	count_misuse(thread, span);
	return false;
}

void cyclestat_pause(struct cyclestat_span *opaque)
{
	struct span *span = (struct span *)opaque;
	struct thread *thread = owner_of(thread_get(), span);

	if (can_toggle(thread, span, true)) {
		struct stamp now = take_last_stamp(thread, span);

		stop_at(thread, span, &now);
	}
}

void cyclestat_resume(struct cyclestat_span *opaque)
{
	struct span *span = (struct span *)opaque;
	struct thread *thread = owner_of(thread_get(), span);

	if (can_toggle(thread, span, false)) {
		check_owner(thread, span);
		run(thread, span);
	}
}

/* A phase has only self time, and shares its waits and events with the regions inside it. */
static void finish_phase(struct thread *thread, struct span *phase)
{
	struct scope_times *times = thread->times_on[timebase_of(phase)];
	struct stamp now = take_last_stamp(thread, phase);
	struct sample sample = { 0 };

	stop_at(thread, phase, &now);
	check_value(phase);
	if (phase->extras.fault == NOT_DROPPED) {
		sample.value = sample.self = saturating_sub(phase->value, phase->foreground);
		thread->foreground += sample.self;
		times->self_sum += sample.self;
		STORE(*times->time, now.value - times->origin);
	}
	record(thread, phase, &sample);
}

struct cyclestat *span_switch_background(struct thread *thread, struct cyclestat *next)
{
	struct span *phase = &thread->background;
	struct cyclestat *last = phase->stat;

	if (last)
		finish_phase(thread, phase);
	phase->stat = NULL;
	clocks_set_care(&thread->clocks, next || thread->open_events);
	if (thread->lap.stat)
		add_extras(&thread->lap); /* so that the next lap notes what has been claimed */
	if (next)
		span_start(thread, phase, next, false);
	return last;
}

struct cyclestat *cyclestat_background(struct cyclestat *next)
{
	thread_check_in();

	struct thread *thread = thread_lock_laps(next);

	if (!thread)
		return NULL;

	struct cyclestat *last = span_switch_background(thread, next);

	guard_release(&thread->lap_guard);
	return last;
}
