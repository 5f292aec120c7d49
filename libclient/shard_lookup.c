#include "libclient/shard_lookup.h"

#include "libclient/process.h"
#include "libclient/settings.h"

enum clock_id thread_clock_for(const struct thread *thread, const struct cyclestat *stat)
{
	if (stat->kind != KIND_TIME)
		return CLK_NONE;
	return stat->timebase == TIMEBASE_ELAPSED ? CLK_TICKS : thread->clocks.clock;
}

static struct segment_shard *drop_unowned(enum drop_reason reason)
{
	if (!LOAD(settings.off))
		process_drop(reason);
	return NULL;
}

struct segment_shard *thread_shard(struct thread *thread, const struct cyclestat *stat,
				   enum stat_kind kind)
{
	if (!thread)
		return drop_unowned(thread_obstacle());
	if (stat_refusal(stat) != NOT_DROPPED)
		return drop_unowned(stat_refusal(stat));

	struct segment_shard **shard = &thread->uses[stat->index].shard;

	if (!*shard)
		*shard = shard_create(stat, thread_clock_for(thread, stat), thread->record_offset);
	if (!*shard)
		return drop_unowned(DROP_LIMIT);
	if (stat->kind == kind)
		return *shard;
	shard_drop(*shard, DROP_MISUSE);
	return NULL;
}

struct thread *thread_lock_laps(const struct cyclestat *next)
{
	struct thread *thread = thread_get();

	if (thread && guard_acquire(&thread->lap_guard))
		return thread;

	struct segment_shard *shard = next ? thread_shard(thread, next, KIND_TIME) : NULL;

	if (shard)
		shard_drop(shard, DROP_REENTERED);
	return NULL;
}
