/* What was recorded between two readings of the daemon. */
#pragma once

#include "common/abi/message.h"
#include "ctl/client.h"

/* A reading for window_between(): the query's targets, by process and with all their stats. */
static inline int window_fetch(const struct query *query, struct snapshot *snapshot)
{
	struct query whole = { .targets = query->targets,
			       .target_count = query->target_count,
			       .with_threads = query->by_thread };

	return client_fetch_ignoring_resets(runtime_dir(), &whole, snapshot);
}

/*
 * Makes `window` from two snapshots by process, which it leaves alone. Entries that ended before
 * `earlier` are left out. 0 or a negative errno.
 */
int window_between(const struct snapshot *earlier, const struct snapshot *later,
		   struct snapshot *window);
