/* The constant-rate timer behind `ticks`, and the instruction that reads a PMU counter. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now = { 0, 0 };

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/*
 * Each of these defines:
 *   timer_read()          the timer; call it only if timer_is_usable()
 *   timer_stated_hz()     its rate, if the CPU states one; else 0
 *   pmu_read(counter)     a counter, by the perf page's index less one
 *   local_add(cell, n)    an addition that this thread's signal handlers cannot split
 *   local_increment(cell) the same for 1, which gives the sum
 */
#if defined(__x86_64__)
#include "common/clock/arch/x86_64.h"
#elif defined(__aarch64__)
#include "common/clock/arch/arm64.h"
#elif defined(__arm__) && __ARM_ARCH >= 7
#include "common/clock/arch/arm.h"
#else
#include "common/clock/arch/generic.h"
#endif

/* Whether programs can read the timer, and the kernel trusts it. If not, ticks are nanoseconds. */
bool timer_is_usable(void);

/* The timer and one of the kernel's clocks at one moment. */
struct timer_pair {
	uint64_t ticks;
	uint64_t ns;
};

struct timer_pair timer_pair_on(clockid_t clock);

static inline struct timer_pair timer_pair_now(void)
{
	return timer_pair_on(CLOCK_MONOTONIC_RAW);
}

/* The timer's rate: as the CPU states it, or else as measured since `earlier`. */
uint64_t timer_hz_since(struct timer_pair earlier);
