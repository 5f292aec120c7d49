/* The texts that both the daemon and the tools read. On false, the result is left as it was. */
#pragma once

#include "common/abi/names.h"

/* Digits alone, for a number within the bounds. */
bool parse_whole(const char *text, size_t least, size_t most, size_t *number);

/* Letter case does not matter. "auto" is CLK_NONE. */
#define CLOCK_CHOICES "auto, cycles, cycles:u, cputicks or ticks"
bool parse_clock(const char *text, enum clock_id *clock);

/* A number, and then us, ms, s, m, min, h, d, or nothing for seconds. From 0 to 146 years. */
bool parse_duration(const char *text, uint64_t *ns);

/*
 * From 0 to 100, with up to four decimals, as in 75, p75, 99.9% or p99.9; p999 is p99.9. The rank
 * is in millionths.
 */
bool parse_percentile(const char *text, uint32_t *rank);

/* A task has an id in each PID namespace, from that of /proc down to its own. */
struct nspid {
	uint32_t depth; /* how many it has */
	uint32_t innermost;
};

/* From a task's `status` file, whose path is taken as by openat(). Zeroes if the task is gone. */
struct nspid nspid_read(int directory_fd, const char *path);
