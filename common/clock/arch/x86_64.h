#pragma once

#include <stdint.h>

#define ARCH_READS_PMU 1

static inline uint64_t timer_read(void)
{
	uint64_t low, high;

	__asm__ volatile("rdtsc" : "=a"(low), "=d"(high));
	return high << 32 | low;
}

static inline uint64_t timer_stated_hz(void)
{
	return 0;
}

static inline uint64_t pmu_read(uint32_t counter)
{
	uint64_t low, high;

	__asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(counter));
	return high << 32 | low;
}

static inline void local_add(uint64_t *cell, uint64_t amount) /* NOLINT: the asm writes it */
{
	__asm__ volatile("addq %1, %0" : "+m"(*cell) : "er"(amount));
}

static inline uint64_t local_increment(uint64_t *cell) /* NOLINT: the asm writes it */
{
	uint64_t before = 1;

	__asm__ volatile("xaddq %1, %0" : "+m"(*cell), "+r"(before));
	return before + 1;
}
