#include "libclient/clocks.h"

#include <string.h>

#include "libclient/settings.h"

/* A thread that is being single-stepped is switched out during every attempt. */
#define STAMP_ATTEMPTS 8

/* How often a thread whose counter has stopped asks for another. */
#define REPLACEMENT_INTERVAL_NS NS_PER_SECOND

static bool reads_pages(const struct clocks *clocks)
{
	return clocks->cycles.part_count && !clocks->cycles.by_read;
}

static void set_expiry(const struct clocks *clocks, struct clock_state *state, uint64_t ticks)
{
	struct timebase *own = &state->timebases[TIMEBASE_THREAD];
	uint64_t expiry = ticks + watch_patience_ticks(&state->position);

	state->renewed_at = ticks;
	state->timebases[TIMEBASE_ELAPSED].expiry = expiry;
	if (!clocks->cycles.part_count)
		own->expiry = expiry + own->source.offset;
	else if (own->source.index)
		own->expiry = clocks->cycles.last_value + TRUSTED_CYCLES;
	else
		own->expiry = 0;
}

static void set_timebases(struct clocks *clocks, struct clock_state *state)
{
	struct clock_source elapsed = { .word = state->position.word,
					.seen = state->position.seen };

	if (state->position.source == WATCH_POLL)
		elapsed = (struct clock_source){ .word = &clocks->polls, .seen = ++clocks->polls };

	struct clock_source own = elapsed;

	if (reads_pages(clocks))
		own = counter_source(&clocks->cycles, &state->totals.gaps);
	else
		own.offset = -state->off_ticks;
	state->timebases[TIMEBASE_THREAD].source = own;
	state->timebases[TIMEBASE_ELAPSED].source = elapsed;
	set_expiry(clocks, state, state->position.pair.ticks);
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
	       (!reads_pages(clocks) || (own->index && state->totals.gaps == clocks->cycles.gaps));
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
	if (count.is_counting && (clocks->is_lost || count.gaps != clocks->gaps)) {
		clocks->gap_at = count.value;
		clocks->gaps = count.gaps;
	}
	clocks->is_lost = !count.is_counting;
	clocks->has_gaps |= clocks->is_lost || clocks->gap_at;
}

static void add_absence(const struct clocks *clocks, const struct absence *absence,
			struct clock_state *state)
{
	struct thread_totals *totals = &state->totals;

	totals->off_cpu.switches += absence->off_cpu.switches;
	totals->off_cpu.off_ns += absence->off_cpu.off_ns;
	totals->off_cpu.wait_ns += absence->off_cpu.wait_ns;
	totals->off_cpu.sleep_ns += absence->off_cpu.sleep_ns;
	totals->watch_starts += absence->is_incomplete;
	if (clocks->clock == CLK_CPUTICKS)
		state->off_ticks += absence->ticks;
}

static struct clock_state *copy_state(struct clocks *clocks)
{
	struct clock_state *next = &clocks->states[clocks->state == &clocks->states[0]];

	*next = *clocks->state;
	return next;
}

static void install_state(struct clocks *clocks, struct clock_state *next)
{
	uint64_t epoch = next->totals.epoch;

	if (memcmp(&next->totals, &clocks->state->totals, sizeof(next->totals)) != 0)
		next->totals.epoch = (uint64_t)EPOCH_OWNER(epoch) << 32 | (uint32_t)(epoch + 2);
	STORE(clocks->quick, NULL);
	compiler_barrier();
	STORE(clocks->state, next);
	clocks->is_unwatched = !watch_counts_switches(&next->position);
	compiler_barrier();
	if (reads_pages(clocks) && (clocks->is_lost || next->totals.gaps != clocks->gaps))
		note_gap(clocks, counter_read(&clocks->cycles));
	choose_path(clocks);
}

/* The guard is held. Nothing is done if a switch comes in between, or there is a fault. */
static enum drop_reason write_state(struct clocks *clocks)
{
	struct clock_state *next = copy_state(clocks);
	struct absence absence = watch_catch_up(&clocks->watch, &next->position,
						next->timebases[TIMEBASE_ELAPSED].expiry);

	if (absence.fault != NOT_DROPPED)
		return absence.fault;
	add_absence(clocks, &absence, next);
	set_timebases(clocks, next);
	if (is_current(&next->timebases[TIMEBASE_ELAPSED].source))
		install_state(clocks, next);
	return NOT_DROPPED;
}

static enum drop_reason renew(struct clocks *clocks)
{
	struct clock_state *state = clocks->state;
	enum drop_reason fault = NOT_DROPPED;
	uint64_t ticks = ticks_now();

	if (!guard_acquire(&clocks->guard))
		return DROP_REENTERED;
	if (reads_pages(clocks))
		note_gap(clocks, counter_read(&clocks->cycles));
	if (is_up_to_date(clocks, state) && watch_sees_all(&clocks->watch, &state->position))
		set_expiry(clocks, state, ticks);
	else
		fault = write_state(clocks);
	guard_release(&clocks->guard);
	return fault;
}

void clocks_start(struct clocks *clocks, uint32_t serial, uint32_t tid)
{
	struct clock_state *state = &clocks->states[0];

	*state = (struct clock_state){ .totals.epoch = (uint64_t)serial << 32 };
	clocks->watch.tid = tid;
	clocks->watch.needs_time_off = clocks->clock == CLK_CPUTICKS;
	watch_start(&clocks->watch, &state->position);
	clocks->cycles.is_clock = true;
	clocks->gaps = counter_read(&clocks->cycles).gaps;
	set_timebases(clocks, state);
	clocks->state = state;
	clocks->is_unwatched = !watch_counts_switches(&state->position);
	choose_path(clocks);
}

bool clocks_need_counter(const struct clocks *clocks)
{
	return clocks->is_lost && clock_ns(CLOCK_MONOTONIC) >= clocks->next_request_ns;
}

void clocks_note_request(struct clocks *clocks)
{
	clocks->next_request_ns = clock_ns(CLOCK_MONOTONIC) + REPLACEMENT_INTERVAL_NS;
}

void clocks_set_care(struct clocks *clocks, bool needs_care)
{
	clocks->needs_care = needs_care;
	choose_path(clocks);
}

bool clocks_refresh(struct clocks *clocks)
{
	const struct clock_state *state = LOAD(clocks->state);

	/* Unless it must poll, this costs no more than finding out whether it has expired. */
	if (state->position.source == WATCH_POLL &&
	    !state_has_expired(state, TIMEBASE_ELAPSED,
			       ticks_now() + watch_patience_ticks(&state->position) / 4))
		return LOAD(clocks->quick);
	return renew(clocks) == NOT_DROPPED && LOAD(clocks->quick);
}

/* False if it must be tried again. */
static bool try_stamp(struct clocks *clocks, enum timebase_id timebase, struct stamp *stamp)
{
	const struct clock_state *state = LOAD(clocks->state);
	struct clock_source source = state->timebases[timebase].source;

	stamp->totals = state->totals;
	if (timebase == TIMEBASE_ELAPSED || !clocks->cycles.part_count) {
		stamp->value = ticks_now() + source.offset;
		return is_current(&source) && state == LOAD(clocks->state);
	}
	if (source.index && !clocks->is_lost)
		return source_read(&source, source.seen, &stamp->value);

	struct count count = counter_read(&clocks->cycles);

	note_gap(clocks, count);
	stamp->value = count.value;
	stamp->totals.gaps = count.gaps;
	if (!count.is_counting)
		stamp->fault = DROP_NOT_COUNTING;
	return true;
}

static struct stamp read_stamp(struct clocks *clocks, enum timebase_id timebase)
{
	struct stamp stamp = { .fault = NOT_DROPPED };

	for (int attempt = 0; attempt < STAMP_ATTEMPTS; attempt++) {
		enum drop_reason fault =
			is_up_to_date(clocks, clocks->state) ? NOT_DROPPED : renew(clocks);

		if (fault != NOT_DROPPED)
			return (struct stamp){ .totals = clocks->state->totals, .fault = fault };
		if (try_stamp(clocks, timebase, &stamp))
			return stamp;
	}
	if (clocks->cycles.part_count)
		note_gap(clocks, (struct count){ .is_counting = false });
	stamp.fault = DROP_NOT_COUNTING;
	return stamp;
}

struct stamp clocks_read(struct clocks *clocks, enum timebase_id timebase)
{
	struct stamp stamp = { .fault = NOT_DROPPED };
	struct count early = { .is_counting = false };

	if (timebase == TIMEBASE_THREAD && clocks->cycles.by_read) {
		try_stamp(clocks, timebase, &stamp);
		if (is_up_to_date(clocks, clocks->state) &&
		    stamp.totals.epoch == clocks->state->totals.epoch)
			return stamp;
		early = (struct count){ stamp.value, stamp.totals.gaps,
					stamp.fault == NOT_DROPPED };
	} else if (timebase == TIMEBASE_THREAD && !is_up_to_date(clocks, clocks->state)) {
		early = counter_read(&clocks->cycles);
	}
	stamp = read_stamp(clocks, timebase);
	if (early.is_counting && early.gaps == stamp.totals.gaps)
		stamp.value = early.value;
	return stamp;
}

void clocks_confirm(struct clocks *clocks, enum timebase_id timebase, struct stamp *stamp)
{
	const struct clock_state *state = LOAD(clocks->state);
	bool was_sound = watch_sees_all(&clocks->watch, &state->position);
	bool is_same = state->totals.epoch == stamp->totals.epoch;

	if (stamp->fault != NOT_DROPPED ||
	    (is_same && !state_has_expired(state, timebase, stamp->value)))
		return;

	/*
	 * With no quick path to keep open or count to check, this would only lengthen the region.
	 */
	if (was_sound && !LOAD(clocks->quick) && !reads_pages(clocks))
		return;

	enum drop_reason fault = renew(clocks);

	state = LOAD(clocks->state);
	if (timebase == TIMEBASE_THREAD && clocks->is_lost) {
		stamp->fault = DROP_NOT_COUNTING; /* nothing is left to check it against */
		return;
	}
	if (timebase == TIMEBASE_THREAD && stamp->totals.gaps != clocks->gaps) {
		/* It may have been taken just after the counter leapt. */
		stamp->value = clocks->gap_at;
		stamp->totals.gaps = clocks->gaps;
	}
	if (was_sound)
		return;
	stamp->fault = fault;
	if (fault != NOT_DROPPED || state->totals.epoch == stamp->totals.epoch)
		return;

	uint32_t gaps = stamp->totals.gaps;

	stamp->totals = state->totals;
	stamp->totals.gaps = gaps;
	if (timebase == TIMEBASE_ELAPSED || !clocks->cycles.part_count)
		stamp->value =
			state->position.pair.ticks + state->timebases[timebase].source.offset;
}

struct stamp clocks_stamp(struct clocks *clocks, enum timebase_id timebase)
{
	struct stamp stamp = read_stamp(clocks, timebase);

	clocks_confirm(clocks, timebase, &stamp);
	return stamp;
}

void clocks_discount(struct clocks *clocks, const struct stamp *since)
{
	if (clocks->clock != CLK_CPUTICKS || since->fault != NOT_DROPPED)
		return;

	struct stamp now = clocks_stamp(clocks, TIMEBASE_THREAD);

	if (now.fault != NOT_DROPPED || !guard_acquire(&clocks->guard))
		return;

	struct clock_source *earlier = &clocks->state->timebases[TIMEBASE_THREAD].source;
	struct clock_state *next = copy_state(clocks);

	next->off_ticks += saturating_sub(now.value, since->value);
	set_timebases(clocks, next);
	install_state(clocks, next);
	/* The offset has moved with no switch to show for it. */
	clocks->outdated = ~earlier->seen;
	earlier->word = &clocks->outdated;
	guard_release(&clocks->guard);
}
