#include "libclient/stopwatch.h"

#include "libclient/process.h"
#include "libclient/settings.h"

#define TOGGLE(total, now) ((total) = (now) - (total))

void span_add_extras(struct span *span)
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
		TOGGLE(extras->events_gaps[i], count.gaps);
		if (!count.is_counting)
			extras->counted_events &= (uint8_t) ~(1U << i);
	}
}

static void toggle(const struct thread *thread, struct span *span, const struct stamp *now)
{
	struct thread_totals *totals = &span->totals;

	TOGGLE(span->value, now->value);
	TOGGLE(span->foreground, thread->foreground);
	TOGGLE(totals->gaps, now->totals.gaps);
	TOGGLE(totals->watch_starts, now->totals.watch_starts);
	TOGGLE(totals->off_cpu.switches, now->totals.off_cpu.switches);
	TOGGLE(totals->off_cpu.off_ns, now->totals.off_cpu.off_ns);
	TOGGLE(totals->off_cpu.wait_ns, now->totals.off_cpu.wait_ns);
	TOGGLE(totals->off_cpu.sleep_ns, now->totals.off_cpu.sleep_ns);
	span_set_fault(span, now->fault);
}

struct thread *span_owner(struct thread *thread, const struct span *span)
{
	return thread && span ? thread_with_serial(thread, EPOCH_OWNER(span->totals.epoch))
			      : thread;
}

void span_check_owner(const struct thread *thread, struct span *span)
{
	uint32_t owner = EPOCH_OWNER(span->totals.epoch);

	span_add_extras(span);
	if (owner == thread->serial)
		return;
	span->extras.has_strayed = true;
	span->extras.counted_events = 0;
	if (owner - process->first_serial > INT32_MAX)
		span_set_fault(span, DROP_FORKED);
	else if (span_timebase(span) != TIMEBASE_ELAPSED)
		span_set_fault(span, DROP_OTHER_THREAD);
}

/* The stamp is the innermost reading, so that reading the events does not count as time. */
uint64_t span_run(struct thread *thread, struct span *span)
{
	toggle_events(thread, &span->extras);

	struct stamp now = clocks_stamp(&thread->clocks, span_timebase(span));

	toggle(thread, span, &now);
	span->mark = unclaimed_at(thread->times_on[span_timebase(span)], now.value);
	span->extras.is_paused = false;
	return now.value;
}

/* The events are read before the stamp is confirmed, so that they do not count that work. */
struct stamp span_last_stamp(struct thread *thread, struct span *span)
{
	struct stamp now = clocks_read(&thread->clocks, span_timebase(span));

	if (span->scope)
		now.ticks = ticks_now();
	span_check_owner(thread, span);
	if (!span->extras.is_paused)
		toggle_events(thread, &span->extras);
	clocks_confirm(&thread->clocks, span_timebase(span), &now);
	return now;
}

void span_stop_at(struct thread *thread, struct span *span, const struct stamp *now)
{
	span_check_owner(thread, span);
	if (span->extras.is_paused)
		return;
	toggle(thread, span, now);
	span->extras.is_paused = true;
	if (span_timebase(span) == TIMEBASE_THREAD && span->totals.gaps)
		span_set_fault(span, DROP_NOT_COUNTING);
	if (span->value > INT64_MAX)
		span_set_fault(span, DROP_BACKWARDS);
}

struct sample span_sample(const struct thread *thread, const struct span *span)
{
	struct sample sample = {
		.value = span->value,
		.tid = thread->tid,
		.watched = !thread->clocks.is_unwatched && !span->extras.has_strayed &&
			   !span->totals.watch_starts,
		.counted_events = span->extras.counted_events,
		.events = span->extras.events,
	};

	if (sample.watched)
		sample.off_cpu = span->totals.off_cpu;
	for (uint32_t i = 0; i < EVENTS_MAX; i++)
		if (span->extras.events_gaps[i])
			sample.counted_events &= ~(1U << i);
	return sample;
}
