/* The clock that the BPF programs read. */
#pragma once

#include "common/abi/names.h"
#include "common/clock/timer.h"

struct probe_clock {
	enum clock_id id;
	uint64_t hz;	  /* 0 for cycles */
	enum cause cause; /* why `auto` does not count cycles */
	int *counters;	  /* for cycles: one for each possible CPU, or -1 where it is offline */
	size_t cpu_count;
	struct timer_pair start; /* zeroes if there is no timer */
};

/* Begins to measure the rate of the timer. */
void probe_clock_prepare(struct probe_clock *clock);

/* False, with the cause printed, if a clock that was asked for by name cannot be had. */
bool probe_clock_open(struct probe_clock *clock, enum clock_id wanted);
void probe_clock_close(struct probe_clock *clock);
