/* diff --run: two commands take turns, until their runs tell or the time is up. */
#pragma once

#include "ctl/diff/comparison.h"

#define TIME_LIMIT_DEFAULT_S 60

struct turns {
	char *const *commands; /* for the shell: the old and the new */
	enum clock_id clock;
	uint64_t limit_ns; /* 0 for the default, which stretches to the fewest runs that can tell */
};

/* False, with the cause printed, if there is nothing to report. A failed run is marked. */
bool turns_record(const struct turns *turns, const struct gate *gate,
		  struct snapshot snapshots[SIDE_COUNT]);
