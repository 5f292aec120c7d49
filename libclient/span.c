#include "libclient/span.h"

#include "libclient/process.h"
#include "libclient/scope_end.h"
#include "libclient/settings.h"
#include "libclient/shard_lookup.h"
#include "libclient/tail.h"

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
static uint64_t run(struct thread *thread, struct span *span)
{
	toggle_events(thread, &span->extras);

	struct stamp now = clocks_stamp(&thread->clocks, timebase_of(span));

	toggle(thread, span, &now);
	span->mark = unclaimed_at(thread->times_on[timebase_of(span)], now.value);
	span->extras.is_paused = false;
	return now.value;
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

void span_start(struct thread *thread, struct span *span, struct cyclestat *stat)
{
	span->stat = stat;
	span->totals = (struct thread_totals){ .epoch = EPOCH_HAS_EXTRAS };
	span->value = span->foreground = 0;
	span->extras = (struct span_extras){ .fault = (uint8_t)(thread ? NOT_DROPPED
								       : thread_obstacle()) };
	if (!thread)
		return;
	span->totals.epoch |= (uint64_t)thread->serial << 32;
	span->extras.counted_events = thread->open_events;
	run(thread, span);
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

/* For a span that has stopped. */
static struct sample sample_of(const struct thread *thread, const struct span *span)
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

/* Ends the span. Gives the shard that is to have its sample, or else counts the drop. */
static struct segment_shard *shard_for(struct thread *thread, struct span *span)
{
	struct segment_shard *shard = thread_shard(thread, span->stat, KIND_TIME);

	span->totals.epoch = 0;
	if (!shard || span->extras.fault == NOT_DROPPED)
		return shard;
	shard_drop(shard, (enum drop_reason)span->extras.fault);
	return NULL;
}

/* A scope that was paused while it was the innermost has no frame. */
static bool is_set_aside(const struct span *span)
{
	return span->scope && !span->home && !span->extras.has_strayed;
}

/* The self time since its pause belongs to the scope around it. */
static void disown_pause(struct thread *thread, struct frame *frame, uint64_t now)
{
	if (frame->is_paused)
		frame->span.mark +=
			saturating_sub(self_so_far(thread, frame, now), frame->self_at_pause);
	frame->is_paused = false;
}

static struct frame *reopen(struct thread *thread, struct span *span, uintptr_t sp)
{
	span->home = span;
	return scopes_push(thread, span->stat,
			   &(struct scope_place){ &span->scope, sp, sp + 1, NULL });
}

/* The scope's frame, now at the top; NULL if it has none here. */
static struct frame *unwind_to(struct thread *thread, struct span *span)
{
	struct scope_stack *stack = &thread->scopes;

	if (!span->scope || span->extras.has_strayed)
		return NULL;

	bool is_open = scopes_find(stack, span->scope);

	/* The program moved it, and it looked abandoned. */
	if (!is_open && span->home != span) {
		struct frame *frame = span->home ? reopen(thread, span, 0) : NULL;

		if (frame)
			frame_note_start(frame, span->mark, ticks_now(), frame->is_folded);
		return frame;
	}
	if (!scopes_unwind_to(thread, stack, span->scope) || !is_open)
		set_fault(span, DROP_MISUSE);
	return is_open ? stack->top : NULL;
}

/* A recursive call is judged as part of the outermost one, and a paused one not at all. */
static bool is_slow(const struct frame *frame, struct segment_shard *shard,
		    const struct sample *sample)
{
	return frame && !frame->is_folded && !frame->is_resumed &&
	       tail_is_slow(shard, sample, ticks_now() - frame->started_at);
}

void span_finish_at(struct thread *thread, struct span *span, uint64_t work,
		    const struct stamp *now)
{
	stop_at(thread, span, now);
	check_value(span);

	struct frame *frame = unwind_to(thread, span);
	struct sample sample = sample_of(thread, span);

	sample.work = work;
	add_foreground(thread, span, now);

	struct segment_shard *shard = shard_for(thread, span);
	bool was_slow = shard && is_slow(frame, shard, &sample);

	if (shard && shard_begin_adding(shard, span->stat, &sample)) {
		if (frame) {
			disown_pause(thread, frame, now->value);
			scope_end(thread, shard, &sample, now->value, was_slow);
		} else if (is_set_aside(span)) {
			path_add(span->path, 1, 0, 0, !sample.watched);
		}
		shard_close(shard, span->stat, shard->count);
	}
	if (frame)
		scopes_pop(&thread->scopes);
	thread_check_in();
}

/*
 * A lap or a phase is a leaf under the innermost scope that was open all through it. Any other
 * scope keeps its time, even if it began before the leaf, or goes on after it.
 */
static void record_leaf(struct thread *thread, struct span *span, struct sample *sample,
			bool is_phase, const struct stamp *now)
{
	struct claim claim = { thread->times_on[timebase_of(span)], span->mark, sample->value,
			       thread->scopes.top };
	struct segment_shard *shard = shard_for(thread, span);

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
	stop_at(thread, lap, now);
	check_value(lap);
	add_foreground(thread, lap, now);

	struct sample sample = sample_of(thread, lap);

	record_leaf(thread, lap, &sample, false, now);
}

static void count_drop(struct thread *thread, const struct span *span, enum drop_reason reason)
{
	struct segment_shard *shard = thread_shard(thread, span->stat, KIND_TIME);

	if (shard)
		shard_drop(shard, reason);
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
		count_drop(thread, span, DROP_MISUSE);
		return;
	}

	struct stamp now = take_last_stamp(thread, span);

	span_finish_at(thread, span, work, &now);
}

void span_end_lap(struct thread *thread)
{
	struct span *lap = &thread->lap;
	struct thread *owner = owner_of(thread, lap);

	if (lap->stat && lap->totals.epoch) {
		struct stamp now = take_last_stamp(owner, lap);

		span_end_lap_at(owner, lap, &now);
	}
	lap->stat = NULL;
}

void cyclestat_abandon(struct cyclestat_span *opaque)
{
	struct span *span = (struct span *)opaque;
	struct thread *thread = owner_of(thread_get(), span);

	if (!span || LOAD(settings.off))
		return;
	count_drop(thread, span, span->totals.epoch ? DROP_UNMATCHED : DROP_MISUSE);
	if (thread && span->scope && scopes_find(&thread->scopes, span->scope))
		scopes_unwind_to(thread, &thread->scopes, span->scope - 1);
	span->totals.epoch = 0;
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
	count_drop(thread, span, DROP_MISUSE);
	return false;
}

/* The innermost scope leaves the stack, so that it is no parent and may resume in any order. */
static void set_aside(struct thread *thread, struct span *span, uint64_t now)
{
	struct segment_shard *shard = thread_shard(thread, span->stat, KIND_TIME);
	struct sample sample = sample_of(thread, span);

	check_value(span);
	if (shard && span->extras.fault == NOT_DROPPED && guard_take(&shard->guard)) {
		scope_pause(thread, shard, &sample, now);
		guard_release(&shard->guard);
	}
	span->path = thread->scopes.top->path;
	span->home = NULL;
	scopes_pop(&thread->scopes);
}

static struct frame *frame_of(const struct thread *thread, const struct span *span)
{
	return span->scope && !span->extras.has_strayed ? scopes_find(&thread->scopes, span->scope)
							: NULL;
}

void cyclestat_pause(struct cyclestat_span *opaque)
{
	struct span *span = (struct span *)opaque;
	struct thread *thread = owner_of(thread_get(), span);

	if (!can_toggle(thread, span, true))
		return;

	struct stamp now = take_last_stamp(thread, span);

	stop_at(thread, span, &now);
	if (span->scope && span->scope != thread->scopes.top->id)
		scopes_drop_abandoned_at(&thread->scopes, STACK_POSITION());

	struct frame *frame = frame_of(thread, span);
	if (frame == thread->scopes.top) {
		set_aside(thread, span, now.value);
	} else if (frame) {
		frame->is_paused = true;
		frame->self_at_pause = self_so_far(thread, frame, now.value);
	}
}

static void bring_back(struct thread *thread, struct span *span, uintptr_t sp)
{
	scopes_drop_abandoned_at(&thread->scopes, sp);

	struct frame *frame = reopen(thread, span, sp);

	if (frame) {
		frame->is_resumed = true;
		frame->span.value = span->value;
		frame->span.totals = span->totals;
	}
	run(thread, span);
	if (frame)
		frame_note_start(frame, span->mark, ticks_now(), frame->is_folded);
}

void cyclestat_resume(struct cyclestat_span *opaque)
{
	struct span *span = (struct span *)opaque;
	struct thread *thread = owner_of(thread_get(), span);

	if (!can_toggle(thread, span, false))
		return;
	check_owner(thread, span);
	if (is_set_aside(span)) {
		bring_back(thread, span, STACK_POSITION());
		return;
	}

	uint64_t now = run(thread, span);
	struct frame *frame = frame_of(thread, span);

	if (frame)
		disown_pause(thread, frame, now);
}

/* A phase has only self time, and shares its waits and events with the regions inside it. */
static void finish_phase(struct thread *thread, struct span *phase)
{
	struct stamp now = take_last_stamp(thread, phase);

	stop_at(thread, phase, &now);
	check_value(phase);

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
	if (thread->lap.stat)
		add_extras(&thread->lap); /* so that the next lap notes what has been claimed */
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
