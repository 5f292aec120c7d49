/* Where a sample goes: to its shard, or into a count of drops. */
#pragma once

#include "libclient/thread.h"

enum clock_id thread_clock_for(const struct thread *thread, const struct cyclestat *stat);

/*
 * The shard that takes a sample of this kind, made if need be. If there is none, the sample is
 * counted as dropped. The thread and the stat may be NULL.
 */
struct segment_shard *thread_shard(struct thread *thread, const struct cyclestat *stat,
				   enum stat_kind kind);

/* The thread, with its lap_guard taken. If that cannot be, `next` loses a sample. */
struct thread *thread_lock_laps(const struct cyclestat *next);
