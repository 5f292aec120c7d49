/* Which part of a snapshot someone asked for. */
#pragma once

#include "common/model/model.h"

struct query {
	char *const *targets; /* PIDs, ids or program names; none means all */
	size_t target_count;
	const char *stat_glob; /* NULL for all */
	bool by_program;
	bool by_thread;
	bool with_threads; /* processes come with their parts by thread, but stay whole */
	bool slow_calls;   /* the daemon sends none unless it is asked */
};

/* Looks at the entry's identity alone, so that a caller can skip reading its rows. */
bool query_matches(const struct query *query, const struct entry *entry);

/* A name such as operator[] also matches itself. */
bool query_matches_stat(const char *glob, const char *name);

/* Removes what was not asked for, and groups the rest as asked. 0 or a negative errno. */
int query_apply(const struct query *query, struct snapshot *snapshot);
