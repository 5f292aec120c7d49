/* Any other CPU: ticks are CLOCK_MONOTONIC's nanoseconds, and counters need read(2). */
#pragma once

#include <stdint.h>

#include "common/clock/arch/atomic_add.h"

#define ARCH_READS_PMU 0

static inline uint64_t timer_read(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static inline uint64_t timer_stated_hz(void)
{
	return NS_PER_SECOND;
}

static inline uint64_t pmu_read(uint32_t counter)
{
	(void)counter;
	__builtin_trap();
}
