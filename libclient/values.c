/* What the program measured by itself: values, counters and allocation pools. */
#include "libclient/arena.h"
#include "libclient/settings.h"
#include "libclient/shard_lookup.h"

/* The value is taken to be a difference of stamps that ends at the thread's latest. */
static bool spans_a_gap(const struct thread *thread, const struct cyclestat *stat, uint64_t value)
{
	const struct clocks *clocks = &thread->clocks;

	if (stat->kind != KIND_TIME || stat->timebase != TIMEBASE_THREAD)
		return false;
	return clocks->is_lost || (clocks->gap_at && thread->latest >= clocks->gap_at &&
				   value > thread->latest - clocks->gap_at);
}

static SELDOM void record_slowly(struct cyclestat *stat, uint64_t value)
{
	struct thread *thread = thread_get() ? now_thread : NULL;
	enum stat_kind kind = stat && stat->kind == KIND_VALUES ? KIND_VALUES : KIND_TIME;
	struct segment_shard *shard = thread_shard(thread, stat, kind);

	if (!thread || !shard)
		return;

	struct sample sample = { .value = value, .tid = kind == KIND_TIME ? thread->tid : 0 };

	if (spans_a_gap(thread, stat, value))
		shard_drop(shard, DROP_NOT_COUNTING);
	else if (shard_begin_adding(shard, stat, &sample))
		shard_close(shard, stat, shard->count);
}

ALWAYS_INLINE struct segment_shard *existing_shard(const struct thread *thread,
						   const struct cyclestat *stat)
{
	return likely(stat) ? thread->uses[stat->index].shard : NULL;
}

void cyclestat_record(struct cyclestat *stat, uint64_t value)
{
	struct thread *thread = now_thread;
	struct segment_shard *shard = existing_shard(thread, stat);

	if (unlikely(thread->clocks.has_gaps) || !shard_open(shard, value))
		record_slowly(stat, value);
	else
		shard_close(shard, stat, shard_append(shard, value, 1));
}

static struct segment_shard *shard_for(const struct cyclestat *stat, enum stat_kind kind)
{
	struct thread *thread = thread_get();
	struct segment_shard *shard = thread ? existing_shard(thread, stat) : NULL;

	return shard && stat->kind == kind ? shard : thread_shard(thread, stat, kind);
}

/* Large amounts are kept apart, and stick at the limit. Small ones would take years to wrap. */
static OUT_OF_LINE void count_slowly(const struct cyclestat *counter, uint64_t amount)
{
	struct segment_shard *shard = shard_for(counter, KIND_COUNTER);

	if (!shard)
		return;

	uint64_t total = LOAD(shard->counter.large_amounts);

	if (amount <= INT32_MAX)
		local_add(&shard->counter.small_amounts, amount);
	else
		while (!__atomic_compare_exchange_n(&shard->counter.large_amounts, &total,
						    saturating_add(total, amount), true,
						    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
			continue;
}

void cyclestat_count(struct cyclestat *counter, uint64_t amount)
{
	struct segment_shard *shard = existing_shard(current_thread, counter);

	if (unlikely(!shard || counter->kind != KIND_COUNTER || amount > INT32_MAX)) {
		count_slowly(counter, amount);
		return;
	}
	local_add(&shard->counter.small_amounts, amount);
}

/* The peak is of the sum over all threads, so unlike all else it needs a cell that they share. */
static void move_net(const struct cyclestat *pool, uint64_t change)
{
	struct segment_stat *record = arena_at(stat_record(pool));
	int64_t net = __atomic_add_fetch(&record->net_bytes, (int64_t)change, __ATOMIC_RELAXED);
	int64_t peak = LOAD(record->peak_bytes);

	while (net > peak && !__atomic_compare_exchange_n(&record->peak_bytes, &peak, net, true,
							  __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		continue;
}

void cyclestat_allocated(struct cyclestat *pool, uint64_t bytes)
{
	struct segment_shard *shard = shard_for(pool, KIND_POOL);

	if (shard) {
		move_net(pool, bytes);
		local_add(&shard->pool.allocs, 1);
		local_add(&shard->pool.alloc_bytes, bytes);
	}
}

void cyclestat_freed(struct cyclestat *pool, uint64_t bytes)
{
	struct segment_shard *shard = shard_for(pool, KIND_POOL);

	if (shard) {
		move_net(pool, -bytes);
		local_add(&shard->pool.frees, 1);
		local_add(&shard->pool.free_bytes, bytes);
	}
}
