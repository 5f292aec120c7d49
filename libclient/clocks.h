/*
 * One thread's clocks. Between context switches a stamp is a counter read and a compare. After
 * one, the thread works out what it missed, and writes a new state.
 */
#pragma once

#include "bpf/sched_slot.h"
#include "libclient/counter.h"
#include "libclient/guard.h"
#include "libclient/registry.h"
#include "libclient/switch_log.h"

/* The thread's serial number, then an even number that changes with each state. */
#define EPOCH_OWNER(epoch) ((uint32_t)((epoch) >> 32))

/* Running totals. What a region saw is their difference. */
struct thread_totals {
	uint64_t epoch;
	uint32_t missed_ns;    /* the thread ran, but its counter did not */
	uint32_t watch_starts; /* off_cpu covers only the time since the last */
	struct off_cpu off_cpu;
};

struct timebase {
	struct clock_source source;
	uint64_t check_at; /* the reading at which to see that the daemon is still there */
};

struct clock_state {
	struct timebase timebases[TIMEBASE_COUNT];
	struct thread_totals totals;
	struct log_position position;
	struct timer_pair pair;
	uint64_t off_ticks;
	uint64_t slot_wait_ns;
};

/* Where BPF keeps the time that this thread waited for a CPU. */
struct slot {
	const volatile struct sched_slot *cells; /* NULL if there is none */
	uint64_t owner;
	uint32_t link_generation;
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
	uint32_t missed_ns;
	bool is_lost;

	struct counter cycles;
	struct switch_log log;
	struct slot slot;

	/* A signal handler may write one while the code that it interrupted reads the other. */
	struct clock_state states[2];
};

struct stamp {
	uint64_t value;
	struct thread_totals totals;
	enum drop_reason fault;
};

/* The counter and the log are in place. */
void clocks_start(struct clocks *clocks, uint32_t serial);

/* Takes in a log or a slot that came later. The guard is held. */
void clocks_rewatch(struct clocks *clocks, bool log_is_new);

void clocks_set_care(struct clocks *clocks, bool needs_care);

/* Brings `quick` up to date, and says whether there is one. */
bool clocks_refresh(struct clocks *clocks);

/* Works on every clock, at any time. */
struct stamp clocks_stamp(struct clocks *clocks, enum timebase_id timebase);

/* Field by field, or gcc builds cyclestat_begin()'s result on its stack and copies all of it. */
ALWAYS_INLINE void totals_copy(struct thread_totals *copy, const struct thread_totals *totals)
{
	copy->epoch = totals->epoch;
	copy->missed_ns = totals->missed_ns;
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
