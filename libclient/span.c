#include "libclient/span.h"

#include "libclient/process.h"
#include "libclient/route.h"
#include "libclient/settings.h"

/* A quarter of a second on a 1 MHz timer, and 100 us on a 2.6 GHz one. */
#define CHECK_INTERVAL (UINT64_C(1) << 18)

#define TURN(total, now) ((total) = (now) - (total))

static enum face_id face_of(const struct span *span)
{
	return span->stat ? (enum face_id)span->stat->face : FACE_OWN;
}

static void set_fault(struct span *span, enum drop_reason fault)
{
	if (span->extras.fault == NOT_DROPPED)
		span->extras.fault = (uint8_t)fault;
}

static void add_extras(struct span *span)
{
	if (!(span->tally.epoch & EPOCH_HAS_EXTRAS))
		span->extras = (struct span_extras){ .fault = NOT_DROPPED };
	span->tally.epoch |= EPOCH_HAS_EXTRAS;
}

static void turn_events(const struct thread *thread, struct span_extras *extras)
{
	for (uint32_t i = 0; extras->counted_events >> i; i++) {
		struct count count = counter_read(&thread->events[i]);

		TURN(extras->events[i], count.value);
		TURN(extras->events_missed_ns[i], count.missed_ns);
		if (!count.is_counting)
			extras->counted_events &= (uint8_t) ~(1U << i);
	}
}

static void turn(const struct thread *thread, struct span *span, const struct stamp *now)
{
	struct tally *tally = &span->tally;

	TURN(span->value, now->value);
	TURN(span->claimed, thread->claimed);
	if (span->depth)
		TURN(span->covered, thread->nest_of[face_of(span)]->covered);
	TURN(tally->missed_ns, now->tally.missed_ns);
	TURN(tally->watch_starts, now->tally.watch_starts);
	TURN(tally->off_cpu.switches, now->tally.off_cpu.switches);
	TURN(tally->off_cpu.off_ns, now->tally.off_cpu.off_ns);
	TURN(tally->off_cpu.wait_ns, now->tally.off_cpu.wait_ns);
	TURN(tally->off_cpu.sleep_ns, now->tally.off_cpu.sleep_ns);
	set_fault(span, now->fault);
}

/* Only elapsed time means the same on another thread. */
static void check_owner(const struct thread *thread, struct span *span)
{
	uint32_t owner = EPOCH_OWNER(span->tally.epoch);

	add_extras(span);
	if (owner == thread->serial)
		return;
	span->extras.has_strayed = true;
	span->extras.counted_events = 0;
	if (owner - process->first_serial > INT32_MAX)
		set_fault(span, DROP_FORKED);
	else if (face_of(span) != FACE_ELAPSED)
		set_fault(span, DROP_OTHER_THREAD);
}

/* The stamp is the innermost reading, so that reading the events does not count as time. */
static void run(struct thread *thread, struct span *span)
{
	turn_events(thread, &span->extras);

	struct stamp now = clocks_stamp(&thread->clocks, face_of(span));

	turn(thread, span, &now);
	span->extras.is_paused = false;
}

static void stop_at(struct thread *thread, struct span *span, const struct stamp *now)
{
	check_owner(thread, span);
	if (span->extras.is_paused)
		return;
	turn_events(thread, &span->extras);
	turn(thread, span, now);
	span->extras.is_paused = true;
}

void span_start(struct thread *thread, struct span *span, struct cyclestat *stat, bool is_scope)
{
	*span = (struct span){ .stat = stat, .tally.epoch = EPOCH_HAS_EXTRAS };
	span->extras.fault = (uint8_t)(thread ? NOT_DROPPED : thread_obstacle());
	if (!thread)
		return;
	span->tally.epoch |= (uint64_t)thread->serial << 32;
	span->depth = is_scope ? ++thread->depth : 0;
	span->extras.counted_events = thread->open_events;
	run(thread, span);
}

/* A scope that longjmp skipped is forgotten when one around it ends. */
static uint64_t leave_nest(struct thread *thread, struct span *span, const struct stamp *now)
{
	struct nest *nest = thread->nest_of[face_of(span)];

	if (!span->depth || span->extras.has_strayed)
		return 0;
	if (span->depth > thread->depth)
		set_fault(span, DROP_MISUSE);
	else
		thread->depth = span->depth - 1;
	if (span->extras.fault != NOT_DROPPED)
		return 0;

	uint64_t self = saturating_sub(span->value, span->covered);

	nest->covered += self;
	if (now->fault == NOT_DROPPED)
		STORE(*nest->time, now->value - nest->origin);
	return self;
}

/* A region keeps from the background phase what no region inside it has, as far as they overlap. */
static void claim(struct thread *thread, const struct span *span, const struct stamp *now)
{
	const struct span *phase = &thread->background;

	if (!phase->stat || span->extras.has_strayed || span->extras.fault != NOT_DROPPED ||
	    thread->nest_of[face_of(span)] != thread->nest_of[face_of(phase)])
		return;

	uint64_t unclaimed =
		saturating_sub(now->value - phase->value, thread->claimed - phase->claimed);

	thread->claimed += min_u64(saturating_sub(span->value, span->claimed), unclaimed);
}

static void check_value(struct span *span)
{
	if (face_of(span) == FACE_OWN && span->tally.missed_ns)
		set_fault(span, DROP_NOT_COUNTING);
	if (span->value > INT64_MAX)
		set_fault(span, DROP_BACKWARDS);
}

static void describe_interruptions(const struct thread *thread, const struct span *span,
				   struct sample *sample)
{
	sample->watched = !thread->clocks.is_unwatched && !span->extras.has_strayed &&
			  !span->tally.watch_starts;
	if (sample->watched)
		sample->off_cpu = span->tally.off_cpu;
	sample->events = span->extras.events;
	sample->counted_events = span->extras.counted_events;
	for (uint32_t i = 0; i < EVENTS_MAX; i++)
		if (span->extras.events_missed_ns[i])
			sample->counted_events &= ~(1U << i);
}

static void record(struct thread *thread, struct span *span, struct sample *sample)
{
	struct segment_shard *shard = thread_shard(thread, span->stat, KIND_TIME);

	span->tally.epoch = 0;
	sample->tid = thread->tid;
	if (shard && span->extras.fault != NOT_DROPPED)
		shard_drop(shard, (enum drop_reason)span->extras.fault);
	else if (shard)
		shard_add(shard, span->stat, sample);
}

static void finish_stamped(struct thread *thread, struct span *span, uint64_t work,
			   const struct stamp *now)
{
	struct sample sample = { .work = work };
	enum face_id face = face_of(span);

	stop_at(thread, span, now);
	check_value(span);
	sample.value = span->value;
	sample.self = leave_nest(thread, span, now);
	claim(thread, span, now);
	describe_interruptions(thread, span, &sample);
	record(thread, span, &sample);
	thread->clocks.ledger->faces[face].check_at = now->value + CHECK_INTERVAL;
	thread_check_in(thread);
}

static void count_misuse(struct thread *thread, const struct span *span)
{
	struct segment_shard *shard = thread_shard(thread, span->stat, KIND_TIME);

	if (shard)
		shard_drop(shard, DROP_MISUSE);
}

void span_finish(struct thread *thread, struct span *span, uint64_t work)
{
	if (!thread || !span->tally.epoch) {
		count_misuse(thread, span);
		return;
	}

	struct stamp now = clocks_stamp(&thread->clocks, face_of(span));

	finish_stamped(thread, span, work, &now);
}

void span_finish_at(struct thread *thread, struct span *span, uint64_t work, uint64_t now)
{
	struct stamp stamp = { .value = now, .tally = span->tally, .fault = NOT_DROPPED };

	finish_stamped(thread, span, work, &stamp);
}

static bool is_paused(const struct span *span)
{
	return span->tally.epoch & EPOCH_HAS_EXTRAS && span->extras.is_paused;
}

/* Whether the span can be paused or resumed. If not, that is counted or will be at its end. */
static bool can_turn(struct thread *thread, struct span *span, bool to_paused)
{
	if (!span || LOAD(settings.off))
		return false;
	if (!thread) {
		add_extras(span);
		set_fault(span, thread_obstacle());
		return false;
	}
	if (span->tally.epoch && is_paused(span) != to_paused)
		return true;
	count_misuse(thread, span);
	return false;
}

void cyclestat_pause(struct cyclestat_span *opaque)
{
	struct thread *thread = thread_get();
	struct span *span = (struct span *)opaque;

	if (can_turn(thread, span, true)) {
		struct stamp now = clocks_stamp(&thread->clocks, face_of(span));

		stop_at(thread, span, &now);
	}
}

void cyclestat_resume(struct cyclestat_span *opaque)
{
	struct thread *thread = thread_get();
	struct span *span = (struct span *)opaque;

	if (can_turn(thread, span, false)) {
		check_owner(thread, span);
		run(thread, span);
	}
}

/* A phase has only self time, and shares its waits and events with the regions inside it. */
static void finish_phase(struct thread *thread, struct span *phase)
{
	struct nest *nest = thread->nest_of[face_of(phase)];
	struct stamp now = clocks_stamp(&thread->clocks, face_of(phase));
	struct sample sample = { 0 };

	stop_at(thread, phase, &now);
	check_value(phase);
	if (phase->extras.fault == NOT_DROPPED) {
		sample.value = sample.self = saturating_sub(phase->value, phase->claimed);
		thread->claimed += sample.self;
		nest->covered += sample.self;
		STORE(*nest->time, now.value - nest->origin);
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
	struct thread *thread = thread_take_turn(next);

	if (!thread)
		return NULL;
	thread_check_in(thread);

	struct cyclestat *last = span_switch_background(thread, next);

	guard_release(&thread->turn_guard);
	return last;
}
