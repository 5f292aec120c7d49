/* The fixed vocabulary. Its numbers are part of the segment and the protocol: only append. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* In order of preference. */
enum clock_id {
	CLK_NONE, /* in a request, `auto`; in a row, not a time or never sampled */
	CLK_CYCLES,
	CLK_CYCLES_USER,
	CLK_CPUTICKS,
	CLK_TICKS,
	CLK_COUNT,
};

enum stat_kind {
	KIND_TIME,
	KIND_VALUES,
	KIND_COUNTER,
	KIND_POOL,
	KIND_COUNT,
};

enum drop_reason {
	DROP_OTHER_THREAD,
	DROP_FORKED, /* begun in the parent, ended in the child */
	DROP_BACKWARDS,
	DROP_NOT_COUNTING,
	DROP_REENTERED, /* a signal handler interrupted the library itself */
	DROP_MISUSE,
	DROP_LIMIT,
	DROP_UNMATCHED, /* a probed call whose entry or exit was not seen */
	DROP_UNKNOWN,	/* for a reason that only a later release knows */
	DROP_COUNT,
};

/* Why a clock or an event cannot be had. */
enum cause {
	CAUSE_NONE,
	CAUSE_NO_DAEMON,
	CAUSE_TIMEOUT,
	CAUSE_NO_PMU,
	CAUSE_NOT_PERMITTED,
	CAUSE_RESTRICTED, /* the daemon's settings keep counters to a group */
	CAUSE_NO_USER_ACCESS,
	CAUSE_IMPLAUSIBLE,
	CAUSE_SLOW, /* a read traps or needs a system call */
	CAUSE_LOCKED_MEMORY,
	CAUSE_LIMIT,
	CAUSE_UNKNOWN_NAME,
	CAUSE_FAILED,
	CAUSE_TAKEN,
	CAUSE_SLOW_SWITCH, /* stopping and starting the counter traps */
	CAUSE_SOCKET_DENIED,
	CAUSE_COUNT,
};

/* What a note says, for code that acts on it. People read its text. */
enum note_type {
	NOTE_OTHER,
	NOTE_NO_CLOCK, /* its subject is a clock that was wanted and could not be had */
	NOTE_NO_EVENT, /* the same for an event */
};

/* The further events that one process may total per region. */
#define EVENTS_MAX 6

/* One of perf's generic events. Its place in event_types[] is its number. */
struct event_type {
	const char *name;
	uint32_t perf_type;
	uint32_t perf_config;
};

extern const struct event_type event_types[];
extern const size_t event_type_count;

extern const char *const clock_names[CLK_COUNT];
extern const char *const kind_names[KIND_COUNT];
extern const char *const drop_names[DROP_COUNT];
extern const char *const cause_texts[CAUSE_COUNT];

/* Both ignore letter case, and give -1 for an unknown name. */
int name_find(const char *const *names, size_t count, const char *name);
int event_find(const char *name);

static inline bool clock_counts_cycles(enum clock_id clock)
{
	return clock == CLK_CYCLES || clock == CLK_CYCLES_USER;
}
