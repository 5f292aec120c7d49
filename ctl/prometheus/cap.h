/* Which series a scrape has room for. */
#pragma once

#include "common/clock/timer.h"
#include "ctl/prometheus/metrics.h"

#define SERIES_MAX_DEFAULT 50000
/* Those that report on the cap itself are always written. */
#define SERIES_MAX_LEAST 2
#define SERIES_IDLE_DEFAULT_NS (3600 * NS_PER_SECOND)

/* Set the first two and zero the rest. */
struct series_cap {
	size_t max;
	uint64_t idle_ns;     /* a stat that is still for this long may lose its place */
	size_t omitted;	      /* series that the last scrape left out */
	struct claim *claims; /* of all that the last scrape found, in its order */
	size_t claim_count;
};

/*
 * Moves the groups that fit to the front, still in order, and lowers *count to their number.
 * 0 or a negative errno.
 */
int cap_admit(struct series_cap *cap, struct group *groups, size_t *count, uint64_t now_ns);

/* Forgets the earlier scrapes. */
void cap_clear(struct series_cap *cap);
