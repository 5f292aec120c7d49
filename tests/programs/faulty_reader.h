/* Compiled into the library, this has the timer run fast and the counters slow. */
#pragma once

#include <sched.h>
#include <unistd.h>

#include "common/clock/timer.h"

/* Given a file of this name, the timer is right, but for running backwards on odd CPUs. */
#define BACKWARDS_FILE "backwards-on-odd-cpus"

static inline uint64_t faulty_timer_read(void)
{
	uint64_t ticks = timer_read();

	if (!access(BACKWARDS_FILE, F_OK))
		return sched_getcpu() % 2 ? INT64_MAX - ticks : ticks;
	return ticks + ticks / 4;
}

/* Within the low bits, so that the counter keeps its sign. */
static inline uint64_t faulty_pmu_read(uint32_t counter)
{
	const uint64_t low_bits = (UINT64_C(1) << 28) - 1;
	uint64_t value = pmu_read(counter);

	return (value & ~low_bits) | (value & low_bits) / 4 * 3;
}

#define timer_read faulty_timer_read
#define PMU_READ faulty_pmu_read
