/* diff --run: interleaved runs of two commands, until they tell or the time is up. */
#pragma once

#include "ctl/diff/comparison.h"

#define TIME_LIMIT_DEFAULT_S 60

struct interleaving {
	char *const *commands; /* for the shell: the old and the new */
	enum clock_id clock;
	uint64_t limit_ns; /* 0 for the default, which stretches to the fewest runs that can tell */
};

/* False, with the cause printed, if there is nothing to report. A failed run is marked. */
bool interleave(const struct interleaving *interleaving, const struct gate *gate,
		struct snapshot snapshots[SIDE_COUNT]);
