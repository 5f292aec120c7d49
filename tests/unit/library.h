/* What the suites that use libcyclestat in process share. They run on `ticks`, with no daemon. */
#pragma once

#include <pthread.h>
#include <stdlib.h>

#include <cyclestat.h>

#include "tests/harness.h"

/* Check forks each test from a process that has not used the library, so each starts afresh. */
__attribute__((constructor)) static void keep_away_from_daemons(void)
{
	setenv("CYCLESTAT_DIR", "/nonexistent", 1);
	unsetenv("CYCLESTAT");
}

static inline struct cyclestat_figures figures_of(struct cyclestat *stat)
{
	struct cyclestat_figures figures;

	ck_assert_int_eq(cyclestat_read(stat, &figures), 0);
	return figures;
}

#define assert_counts(stat, recorded, lost)                          \
	do {                                                         \
		struct cyclestat_figures counted = figures_of(stat); \
                                                                     \
		ck_assert_uint_eq(counted.count, recorded);          \
		ck_assert_uint_eq(counted.dropped, lost);            \
	} while (0)

/* Gives how long it really took, so that a test has bounds that hold under any load. */
static inline uint64_t spin(uint64_t ticks)
{
	uint64_t start = cyclestat_now(), took;

	do
		took = cyclestat_now() - start;
	while (took < ticks);
	return took;
}

static inline void in_threads(size_t count, void *(*run)(void *), void *argument)
{
	pthread_t threads[count];

	for (size_t i = 0; i < count; i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, run, argument), 0);
	for (size_t i = 0; i < count; i++)
		ck_assert_int_eq(pthread_join(threads[i], NULL), 0);
}
