/* All that the patcher asks of libcyclestat: a call is a scope. */
#pragma once

#include <cyclestat.h>

struct recording {
	struct cyclestat_span scope;
};

static inline struct cyclestat *record_stat(const char *name)
{
	return cyclestat_get(name);
}

static inline void record_begin(struct recording *recording, struct cyclestat *stat)
{
	cyclestat_enter(&recording->scope, stat);
}

static inline void record_end(struct recording *recording)
{
	cyclestat_leave(&recording->scope);
}

/* For a call that an exception or longjmp left. It counts as dropped. */
static inline void record_abandon(struct recording *recording)
{
	cyclestat_abandon(&recording->scope);
}
