#pragma once

#include <stdint.h>

#include "common/clock/arch/arm_counters.h"
#include "common/clock/arch/atomic_add.h"

/* Only an arm64 kernel ever offers a counter to read, and only its low 32 bits can be read. */
#define ARCH_READS_PMU 1

static inline uint64_t timer_read(void)
{
	uint64_t ticks;

	__asm__ volatile("mrrc p15, 1, %Q0, %R0, c14" : "=r"(ticks));
	return ticks;
}

static inline uint64_t timer_stated_hz(void)
{
	uint32_t hz;

	__asm__ volatile("mrc p15, 0, %0, c14, c0, 0" : "=r"(hz));
	return hz;
}

#define READ_EVENT_COUNTER(number, bank, slot)                       \
	case number:                                                 \
		__asm__ volatile("mrc p15, 0, %0, c14, c%c1, " #slot \
				 : "=r"(count)                       \
				 : "i"(8 + (bank)));                 \
		break;

static inline uint64_t pmu_read(uint32_t counter)
{
	uint32_t count;

	switch (counter) {
		FOR_EACH_ARM_EVENT_COUNTER(READ_EVENT_COUNTER)
	default:
		__asm__ volatile("mrc p15, 0, %0, c9, c13, 0" : "=r"(count));
	}
	return count;
}
