/* The environment, copied at first use: programs clear or overwrite theirs. Children inherit it. */
#pragma once

#include <limits.h>

#include "libclient/base.h"

struct environment {
	bool is_loaded;
	bool off;
	bool timer_is_usable; /* else ticks are CLOCK_MONOTONIC's nanoseconds */
	uint8_t event_count;
	uint8_t events[EVENTS_MAX];
	enum clock_id clock;
	uint64_t timeout_ns;
	uint64_t run_tag;
	char bad_clock[32];
	char bad_events[96];
	char excess_events[96];
	char directory[128];
	char name[SEGMENT_NAME_SIZE];
	int report_fd; /* of standard output or error, if the report goes there; else 0 */
	char report[PATH_MAX];
};

INTERNAL struct environment settings;

/* Only the first call does anything. The process lock is held. */
void settings_load(void);

/* Adds to a string as much as fits. */
void text_append(char *text, size_t size, const char *more);

static inline uint64_t ticks_now(void)
{
	return settings.timer_is_usable ? timer_read() : clock_ns(CLOCK_MONOTONIC);
}

static inline struct timer_pair ticks_pair_now(void)
{
	if (settings.timer_is_usable)
		return timer_pair_now();
	return (struct timer_pair){ clock_ns(CLOCK_MONOTONIC), clock_ns(CLOCK_MONOTONIC_RAW) };
}
