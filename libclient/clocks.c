#include "libclient/clocks.h"

#include "libclient/link.h"
#include "libclient/settings.h"

/* A thread that is being single-stepped is switched out during every attempt. */
#define STAMP_ATTEMPTS 8

/* What a source watches when nothing can put it out of date. */
static const uint32_t unchanging;

static bool slot_is_kept(const struct slot *slot)
{
	return slot->cells && link_is_up() &&
	       slot->link_generation == LOAD(daemon_link.generation) &&
	       slot->cells->owner == slot->owner;
}

/* With no slot the time off stays unexplained: even a sleep ends in a wait of unknown length. */
static void split_absence(const struct slot *slot, struct absence absence,
			  struct clock_state *state)
{
	if (!slot_is_kept(slot))
		return;

	uint64_t slot_wait_ns = slot->cells->wait_ns;
	uint64_t wait_ns = max_u64(slot_wait_ns - state->slot_wait_ns, absence.preempted_ns);

	wait_ns = min_u64(wait_ns, absence.off_ns);
	state->slot_wait_ns = slot_wait_ns;
	state->totals.off_cpu.wait_ns += wait_ns;
	state->totals.off_cpu.sleep_ns += absence.off_ns - wait_ns;
}

/* The rate over the very interval that held the absence needs no calibration, and cannot drift. */
static void deduct_absence(struct absence absence, struct clock_state *state)
{
	struct timer_pair now = ticks_pair_now();
	uint64_t interval_ns = saturating_sub(now.ns, state->pair.ns);
	uint64_t interval_ticks = saturating_sub(now.ticks, state->pair.ticks);

	if (absence.off_ns < interval_ns)
		state->off_ticks += (uint64_t)((double)interval_ticks * (double)absence.off_ns /
					       (double)interval_ns);
	else
		state->off_ticks += interval_ticks;
	state->pair = now;
}

static void read_switches(const struct clocks *clocks, struct clock_state *state)
{
	struct absence absence = switch_log_read(&clocks->log, &state->position);

	if (!absence.switches)
		return;
	state->totals.off_cpu.switches += absence.switches;
	state->totals.off_cpu.off_ns += absence.off_ns;
	split_absence(&clocks->slot, absence, state);
	if (clocks->clock == CLK_CPUTICKS)
		deduct_absence(absence, state);
}

static bool reads_pages(const struct clocks *clocks)
{
	return clocks->cycles.part_count && !clocks->cycles.by_read;
}

static void set_timebases(const struct clocks *clocks, struct clock_state *state)
{
	struct clock_source elapsed = { .word = &unchanging };

	if (clocks->log.page)
		elapsed = (struct clock_source){ .word = switch_log_word(&clocks->log),
						 .seen = state->position.head };

	struct clock_source own = elapsed;

	if (reads_pages(clocks))
		own = counter_source(&clocks->cycles, &state->totals.missed_ns);
	else
		own.offset = -state->off_ticks;
	state->timebases[TIMEBASE_THREAD] = (struct timebase){ .source = own };
	state->timebases[TIMEBASE_ELAPSED] = (struct timebase){ .source = elapsed };
}

static bool is_current(const struct clock_source *source)
{
	compiler_barrier();
	return *source->word == source->seen;
}

/* A counter that stopped shows no sign of starting again, so its state is never up to date. */
static bool is_up_to_date(const struct clocks *clocks, const struct clock_state *state)
{
	const struct clock_source *own = &state->timebases[TIMEBASE_THREAD].source;

	return is_current(own) && is_current(&state->timebases[TIMEBASE_ELAPSED].source) &&
	       (own->index || !reads_pages(clocks));
}

static void choose_path(struct clocks *clocks)
{
	struct clock_state *state = clocks->state;
	bool is_quick =
		!clocks->needs_care && settings.timer_is_usable &&
		(!clocks->cycles.part_count || state->timebases[TIMEBASE_THREAD].source.index);

	STORE(clocks->quick, is_quick ? state : NULL);
}

/* The cycles since the last stamp that was good are not all in the count. */
static void note_gap(struct clocks *clocks, struct count count)
{
	if (count.is_counting && (clocks->is_lost || count.missed_ns != clocks->missed_ns)) {
		clocks->gap_at = count.value;
		clocks->missed_ns = count.missed_ns;
	}
	clocks->is_lost = !count.is_counting;
	clocks->has_gaps |= clocks->is_lost || clocks->gap_at;
}

/* The guard is held. False if a switch came in between, so that nothing was done. */
static bool write_state(struct clocks *clocks)
{
	struct clock_state *next = &clocks->states[clocks->state == &clocks->states[0]];
	uint64_t epoch = clocks->state->totals.epoch;

	*next = *clocks->state;
	next->totals.epoch = (uint64_t)EPOCH_OWNER(epoch) << 32 | (uint32_t)(epoch + 2);
	if (clocks->log.page)
		read_switches(clocks, next);
	set_timebases(clocks, next);
	if (!is_current(&next->timebases[TIMEBASE_ELAPSED].source))
		return false;
	STORE(clocks->quick, NULL);
	compiler_barrier();
	STORE(clocks->state, next);
	compiler_barrier();
	if (reads_pages(clocks) && (clocks->is_lost || next->totals.missed_ns != clocks->missed_ns))
		note_gap(clocks, counter_read(&clocks->cycles));
	choose_path(clocks);
	return true;
}

static bool update(struct clocks *clocks)
{
	if (is_up_to_date(clocks, clocks->state))
		return true;
	if (!guard_acquire(&clocks->guard))
		return false;
	write_state(clocks);
	guard_release(&clocks->guard);
	return true;
}

static void start_watching(struct clocks *clocks, struct clock_state *state)
{
	state->pair = ticks_pair_now();
	state->position = switch_log_start(&clocks->log);
	state->totals.watch_starts++;
}

void clocks_start(struct clocks *clocks, uint32_t serial)
{
	struct clock_state *state = &clocks->states[0];

	*state = (struct clock_state){ .totals.epoch = (uint64_t)serial << 32 };
	clocks->state = state;
	clocks->is_unwatched = !clocks->log.page;
	if (clocks->log.page)
		start_watching(clocks, state);
	if (clocks->slot.cells)
		state->slot_wait_ns = clocks->slot.cells->wait_ns;
	set_timebases(clocks, state);
	clocks->missed_ns = counter_read(&clocks->cycles).missed_ns;
	choose_path(clocks);
}

void clocks_rewatch(struct clocks *clocks, bool log_is_new)
{
	const volatile struct sched_slot *cells = clocks->slot.cells;

	if (log_is_new)
		start_watching(clocks, clocks->state);

	/* The slot knows nothing of the switches so far. */
	clocks->slot.cells = NULL;
	for (int attempt = 0; attempt < STAMP_ATTEMPTS && !write_state(clocks); attempt++)
		continue;
	clocks->slot.cells = cells;
	clocks->state->slot_wait_ns = cells ? cells->wait_ns : 0;
	clocks->is_unwatched = !clocks->log.page;
}

void clocks_set_care(struct clocks *clocks, bool needs_care)
{
	clocks->needs_care = needs_care;
	choose_path(clocks);
}

bool clocks_refresh(struct clocks *clocks)
{
	return LOAD(clocks->quick) && update(clocks) && LOAD(clocks->quick);
}

/* False if it must be tried again. */
static bool try_stamp(struct clocks *clocks, enum timebase_id timebase, struct stamp *stamp)
{
	const struct clock_state *state = LOAD(clocks->state);
	struct clock_source source = state->timebases[timebase].source;

	stamp->totals = state->totals;
	if (timebase == TIMEBASE_ELAPSED || !clocks->cycles.part_count) {
		stamp->value = ticks_now() + source.offset;
		return is_current(&source);
	}
	if (source.index && !clocks->is_lost)
		return source_read(&source, source.seen, &stamp->value);

	struct count count = counter_read(&clocks->cycles);

	note_gap(clocks, count);
	stamp->value = count.value;
	stamp->totals.missed_ns = count.missed_ns;
	if (!count.is_counting)
		stamp->fault = DROP_NOT_COUNTING;
	return true;
}

struct stamp clocks_stamp(struct clocks *clocks, enum timebase_id timebase)
{
	struct stamp stamp = { .fault = NOT_DROPPED };

	for (int attempt = 0; attempt < STAMP_ATTEMPTS; attempt++) {
		if (!update(clocks))
			return (struct stamp){ .totals = clocks->state->totals,
					       .fault = DROP_REENTERED };
		if (try_stamp(clocks, timebase, &stamp))
			return stamp;
	}
	stamp.fault = DROP_NOT_COUNTING;
	return stamp;
}
