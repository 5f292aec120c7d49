#pragma once

#include <stdint.h>

#include "common/clock/arch/arm_counters.h"
#include "common/clock/arch/atomic_add.h"

#define ARCH_READS_PMU 1

static inline uint64_t timer_read(void)
{
	uint64_t ticks;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
}

static inline uint64_t timer_stated_hz(void)
{
	uint64_t hz;

	__asm__ volatile("mrs %0, cntfrq_el0" : "=r"(hz));
	return hz;
}

#define READ_EVENT_COUNTER(number, bank, slot)                                     \
	case number:                                                               \
		__asm__ volatile("mrs %0, pmevcntr" #number "_el0" : "=r"(count)); \
		break;

static inline uint64_t pmu_read(uint32_t counter)
{
	uint64_t count = 0;

	switch (counter) {
		FOR_EACH_ARM_EVENT_COUNTER(READ_EVENT_COUNTER)
	case ARM_CYCLE_COUNTER:
		__asm__ volatile("mrs %0, pmccntr_el0" : "=r"(count));
		break;
	default: /* the fixed instruction counter of Armv9.4 */
		__asm__ volatile("mrs %0, s3_3_c9_c4_0" : "=r"(count));
	}
	return count;
}
