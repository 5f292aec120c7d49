/* Writing one thread's samples of one stat, by the rules in common/abi/segment.h. */
#pragma once

#include "libclient/guard.h"
#include "libclient/registry.h"

/* All that is known of a sample. */
struct sample {
	uint64_t value;
	uint64_t self;
	uint64_t work;
	uint32_t tid; /* 0 if it is not a time */
	bool watched;
	struct off_cpu off_cpu;
	uint32_t counted_events; /* a bit for each of events[] */
	const uint64_t *events;
};

/* `thread` is the offset of its record. NULL if there is no room. */
struct segment_shard *shard_create(const struct cyclestat *stat, enum clock_id clock,
				   uint32_t thread);

/* False if it was dropped. Otherwise the guard is held, until shard_close(). */
bool shard_begin_adding(struct segment_shard *shard, const struct cyclestat *stat,
			const struct sample *sample);

void off_cpu_cells_add(struct segment_off_cpu *total, const struct off_cpu *more);

static inline void shard_drop(struct segment_shard *shard, enum drop_reason reason)
{
	local_add(&shard->dropped[reason], 1);
}

/* Bins a full batch, and releases the guard. */
void shard_bin_batch(struct segment_shard *shard, const struct cyclestat *stat);

/* Takes the guard if the value is an ordinary one: no new extreme, nor in the far tail. */
ALWAYS_INLINE bool shard_open(struct segment_shard *shard, uint64_t value)
{
	if (unlikely(!shard) || !guard_take(&shard->guard))
		return false;
	if (likely(value - shard->usual_low < LOAD(shard->usual_count)))
		return true;
	guard_release(&shard->guard);
	return false;
}

/* Gives the new count, for shard_close(). */
ALWAYS_INLINE uint64_t shard_append(struct segment_shard *shard, uint64_t value, uint64_t unwatched)
{
	uint64_t count = LOAD(shard->count);

	if (unwatched)
		INCREASE(shard->unwatched, unwatched);
	PUBLISH(shard->batch[count % BATCH_SIZE], value);
	PUBLISH(shard->count, count + 1);
	return count + 1;
}

ALWAYS_INLINE void shard_close(struct segment_shard *shard, const struct cyclestat *stat,
			       uint64_t count)
{
	if (unlikely(count % BATCH_SIZE == 0))
		shard_bin_batch(shard, stat);
	else
		guard_release(&shard->guard);
}
