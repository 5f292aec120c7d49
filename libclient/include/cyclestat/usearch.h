/* SPDX-License-Identifier: MIT */
/* USEARCH's timers, counters and pools, on cyclestat: see docs/porting.md. */
#ifndef CYCLESTAT_USEARCH_H
#define CYCLESTAT_USEARCH_H

#include <cyclestat.h>

/* How many timers a thread may have running or paused. Further ones are counted as dropped. */
#define CYCLESTAT_USEARCH_TIMERS 16

/* A timer may start in one file and end in another, so all files share these. */
struct cyclestat_usearch_timers {
	struct cyclestat *stats[CYCLESTAT_USEARCH_TIMERS]; /* NULL where there is none */
	uint64_t starts[CYCLESTAT_USEARCH_TIMERS];	   /* of the kind that may nest */
	struct cyclestat_span scopes[CYCLESTAT_USEARCH_TIMERS];
};

extern __thread struct cyclestat_usearch_timers cyclestat_usearch;
__attribute__((weak)) __thread struct cyclestat_usearch_timers cyclestat_usearch;

#define CYCLESTAT_USEARCH_INLINE static inline __attribute__((unused))

CYCLESTAT_USEARCH_INLINE int cyclestat_usearch_find(const struct cyclestat *stat)
{
	int slot;

	for (slot = 0; slot < CYCLESTAT_USEARCH_TIMERS; slot++)
		if (cyclestat_usearch.stats[slot] == stat)
			return slot;
	return -1;
}

/* The slot of a timer that should have started. If it has not, that is counted as a drop. */
CYCLESTAT_USEARCH_INLINE int cyclestat_usearch_started(struct cyclestat *stat)
{
	int slot = cyclestat_usearch_find(stat);

	if (slot < 0) {
		struct cyclestat_span span = cyclestat_begin(stat);

		cyclestat_abandon(&span);
	}
	return slot;
}

CYCLESTAT_USEARCH_INLINE void cyclestat_usearch_start(struct cyclestat *stat)
{
	int slot = cyclestat_usearch_find(stat);

	if (slot >= 0) {
		cyclestat_resume(&cyclestat_usearch.scopes[slot]);
	} else if ((slot = cyclestat_usearch_find(CYCLESTAT_NULL)) >= 0) {
		cyclestat_usearch.stats[slot] = stat;
		cyclestat_enter(&cyclestat_usearch.scopes[slot], stat);
	}
}

CYCLESTAT_USEARCH_INLINE void cyclestat_usearch_pause(struct cyclestat *stat)
{
	int slot = cyclestat_usearch_started(stat);

	if (slot >= 0)
		cyclestat_pause(&cyclestat_usearch.scopes[slot]);
}

CYCLESTAT_USEARCH_INLINE void cyclestat_usearch_end(struct cyclestat *stat)
{
	int slot = cyclestat_usearch_started(stat);

	if (slot >= 0) {
		cyclestat_leave(&cyclestat_usearch.scopes[slot]);
		cyclestat_usearch.stats[slot] = CYCLESTAT_NULL;
	}
}

/* Bare stamps, so that this kind takes no time from the background or from another timer. */
CYCLESTAT_USEARCH_INLINE void cyclestat_usearch_start2(struct cyclestat *stat)
{
	int slot = cyclestat_usearch_find(stat);

	if (slot >= 0 || (slot = cyclestat_usearch_find(CYCLESTAT_NULL)) >= 0) {
		cyclestat_usearch.stats[slot] = stat;
		cyclestat_usearch.starts[slot] = cyclestat_now();
	}
}

CYCLESTAT_USEARCH_INLINE void cyclestat_usearch_end2(struct cyclestat *stat)
{
	int slot = cyclestat_usearch_started(stat);

	if (slot >= 0) {
		cyclestat_record(stat, cyclestat_now() - cyclestat_usearch.starts[slot]);
		cyclestat_usearch.stats[slot] = CYCLESTAT_NULL;
	}
}

/* Looks the stat up once. */
#define CYCLESTAT_USEARCH_STAT(get, name)                                                      \
	__extension__({                                                                        \
		static struct cyclestat *cyclestat_kept;                                       \
		struct cyclestat *cyclestat_stat =                                             \
			__atomic_load_n(&cyclestat_kept, __ATOMIC_ACQUIRE);                    \
                                                                                               \
		if (!cyclestat_stat)                                                           \
			(void)__atomic_exchange_n(&cyclestat_kept, cyclestat_stat = get(name), \
						  __ATOMIC_RELEASE);                           \
		cyclestat_stat;                                                                \
	})

#define StartTimer(x) cyclestat_usearch_start(CYCLESTAT_USEARCH_STAT(cyclestat_get, #x))
#define PauseTimer(x) cyclestat_usearch_pause(CYCLESTAT_USEARCH_STAT(cyclestat_get, #x))
#define EndTimer(x) cyclestat_usearch_end(CYCLESTAT_USEARCH_STAT(cyclestat_get, #x))
#define StartTimer2(x) cyclestat_usearch_start2(CYCLESTAT_USEARCH_STAT(cyclestat_get, #x))
#define EndTimer2(x) cyclestat_usearch_end2(CYCLESTAT_USEARCH_STAT(cyclestat_get, #x))
#define SetBackgroundTimer(x) \
	((void)cyclestat_background(CYCLESTAT_USEARCH_STAT(cyclestat_get, #x)))

#define AddCounter(x, n) \
	cyclestat_count(CYCLESTAT_USEARCH_STAT(cyclestat_get_counter, #x), CYCLESTAT_AS_U64(n))
#define IncCounter(x) cyclestat_count(CYCLESTAT_USEARCH_STAT(cyclestat_get_counter, #x), 1)
#define AddBytes(x, n) \
	cyclestat_allocated(CYCLESTAT_USEARCH_STAT(cyclestat_get_pool, #x), CYCLESTAT_AS_U64(n))
#define SubBytes(x, n) \
	cyclestat_freed(CYCLESTAT_USEARCH_STAT(cyclestat_get_pool, #x), CYCLESTAT_AS_U64(n))

/* These use the program's own myalloc() and myfree(). */
#define MYALLOC(Type, N, Name) (AddBytes(Name, (N) * sizeof(Type)), myalloc(Type, N))
#define MYFREE(Array, N, Name)                            \
	do {                                              \
		SubBytes(Name, (N) * sizeof((Array)[0])); \
		myfree(Array);                            \
	} while (0)

/* One report has the timers, the counters and the pools. */
#define LogStats()                                                         \
	((void)cyclestat_background(cyclestat_background(CYCLESTAT_NULL)), \
	 (void)cyclestat_print(stderr))
#define LogTickStats() LogStats()
#define LogMemStats() ((void)0)
#define LogAllocs() ((void)0)

#endif
