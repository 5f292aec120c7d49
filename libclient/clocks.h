/*
 * One thread's clocks. Between context switches a stamp is a counter read and a compare. After
 * one, the thread works out what it missed, and writes a new state. A state also expires:
 * soon enough to notice that the daemon has ended, or, if nothing reports the thread's switches,
 * before an absence could fit in.
 */
#pragma once

#include "libclient/counter.h"
#include "libclient/guard.h"
#include "libclient/registry.h"
#include "libclient/watch.h"

/* The thread's serial number, then an even number that changes with each state. */
#define EPOCH_OWNER(epoch) ((uint32_t)((epoch) >> 32))

/* Running totals. What a region saw is their difference. */
struct thread_totals {
	uint64_t epoch;
	uint32_t gaps;	       /* in what its counter saw of the thread */
	uint32_t watch_starts; /* off_cpu covers only the time since the last */
	struct off_cpu off_cpu;
};

struct timebase {
	struct clock_source source;
	uint64_t expiry; /* a stamp from this reading on needs clocks_confirm() */
};

struct clock_state {
	struct timebase timebases[TIMEBASE_COUNT];
	struct thread_totals totals;
	uint64_t renewed_at; /* by the timer */
	uint64_t off_ticks;  /* what `cputicks` leaves out */
	struct watch_position position;
};

struct clocks {
	struct clock_state *quick; /* the state, if stamps need nothing else; or NULL */
	uint64_t is_unwatched;
	bool has_gaps;
	bool needs_care; /* events or a background phase need the slow path */
	enum clock_id clock;
	struct clock_state *state;
	uint64_t guard;

	/* The clock's last reading before it missed some cycles, and whether it is doing so now. */
	uint64_t gap_at;
	uint32_t gaps;
	bool is_lost;
	uint64_t next_request_ns; /* for a counter to replace one that is lost */

	/*
	 * Words to watch, by which a stamp that a signal interrupted finds its state out of date.
	 */
	uint32_t polls, outdated;

	struct counter cycles;
	struct watch watch;

	/* A signal handler may write one while the code that it interrupted reads the other. */
	struct clock_state states[2];
};

struct stamp {
	uint64_t value;
	struct thread_totals totals;
	enum drop_reason fault;
	uint64_t ticks; /* the timer just afterwards; only in a stamp that stops a scope */
};

/* The clock, and the counter and the log if there are any, are in place. */
void clocks_start(struct clocks *clocks, uint32_t serial, uint32_t tid);

/* A pinned counter that others crowded out never starts again, so the thread asks for another. */
bool clocks_need_counter(const struct clocks *clocks);
void clocks_note_request(struct clocks *clocks);

void clocks_set_care(struct clocks *clocks, bool needs_care);

/* Brings `quick` up to date, and says whether there is one. */
bool clocks_refresh(struct clocks *clocks);

/* Works on every clock, at any time. */
struct stamp clocks_stamp(struct clocks *clocks, enum timebase_id timebase);

/* For a region's end: cycles are read before catching up. The stamp needs clocks_confirm(). */
struct stamp clocks_read(struct clocks *clocks, enum timebase_id timebase);

/* Renews the state if it has expired, and mends a stamp that an unseen absence has spoilt. */
void clocks_confirm(struct clocks *clocks, enum timebase_id timebase, struct stamp *stamp);

/* Leaves the time since a stamp out of `cputicks`, since the library spent it. */
void clocks_discount(struct clocks *clocks, const struct stamp *since);

ALWAYS_INLINE bool state_has_expired(const struct clock_state *state, enum timebase_id timebase,
				     uint64_t now)
{
	return unlikely(now >= state->timebases[timebase].expiry);
}

/* Field by field, or gcc builds cyclestat_begin()'s result on its stack and copies all of it. */
ALWAYS_INLINE void totals_copy(struct thread_totals *copy, const struct thread_totals *totals)
{
	copy->epoch = totals->epoch;
	copy->gaps = totals->gaps;
	copy->watch_starts = totals->watch_starts;
	copy->off_cpu.switches = totals->off_cpu.switches;
	copy->off_cpu.off_ns = totals->off_cpu.off_ns;
	copy->off_cpu.wait_ns = totals->off_cpu.wait_ns;
	copy->off_cpu.sleep_ns = totals->off_cpu.sleep_ns;
}

/* False if there is no state, or it is out of date. If `totals` is not NULL, it is filled in. */
ALWAYS_INLINE bool state_stamp(const struct clock_state *state, enum timebase_id timebase,
			       uint64_t *value, struct thread_totals *totals)
{
	if (unlikely(!state))
		return false;

	const struct clock_source *source = &state->timebases[timebase].source;
	uint32_t seen = source->seen;

	/* Whatever is read between `seen` and the word is of one state. */
	compiler_barrier();
	if (totals)
		totals_copy(totals, &state->totals);
	return source_read(source, seen, value);
}
