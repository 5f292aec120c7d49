/*
 * A call above the bar raises it by half, and a period with no such call lowers it by as much. So
 * it settles near the 99.6th percentile of the latest calls, and a slow call is one that is still
 * above it once it is raised. The histogram would not do: it never forgets a warm-up.
 */
#include "libclient/tail.h"

#include "libclient/watch.h"

#define PERIOD_MAX 256

/* Calls above the bar that come this close together are a change of regime. */
#define CLOSE_TOGETHER 16

/* Nothing this brief is slow, which keeps the shortest scopes on the quick path. */
#define BAR_MIN_US 5
#define BAR_MIN_CYCLES 16384
#define OFF_BAR_MIN_NS 20000

/* The first calls are often the slowest, and are forgotten soonest. */
static uint64_t period_after(uint64_t count)
{
	return min_u64(count / 4 + 2, PERIOD_MAX);
}

static void lower(struct segment_bar *bar, uint64_t count, uint64_t least)
{
	while (count - bar->count >= period_after(bar->count)) {
		if (bar->height / 3 * 2 < least) {
			bar->count = count;
			return;
		}
		bar->height = bar->height / 3 * 2;
		bar->count += period_after(bar->count);
	}
}

static bool clears(struct segment_bar *bar, uint64_t count, uint64_t value, uint64_t least)
{
	if (!bar->height)
		*bar = (struct segment_bar){ max_u64(value, least), count, count };
	lower(bar, count, least);
	if (value <= bar->height)
		return false;

	uint64_t raised = bar->height + bar->height / 2;

	if (count - bar->raised_at < CLOSE_TOGETHER && value / 2 > raised)
		raised *= 2;
	*bar = (struct segment_bar){ raised, count, count };
	return value > raised;
}

/* The bar learns nothing from calls on the quick path, so it must not sink below those. */
static uint64_t least_value_bar(const struct segment_shard *shard)
{
	uint64_t least =
		clock_counts_cycles(shard->clock) ? BAR_MIN_CYCLES : BAR_MIN_US * ticks_per_us();
	uint64_t highest = 0;

	/* The second highest of the batch, or one outlier would hold the bar up. */
	for (int i = 0; i < BATCH_SIZE; i++) {
		least = max_u64(least, min_u64(highest, shard->batch[i]));
		highest = max_u64(highest, shard->batch[i]);
	}
	return least;
}

bool tail_is_slow(struct segment_shard *shard, const struct sample *sample, uint64_t elapsed_ticks)
{
	uint64_t count = shard->count, off_ns = sample->off_cpu.off_ns;
	bool ran_long = clears(&shard->value_bar, count, sample->value, least_value_bar(shard));
	bool was_long_away = clears(&shard->off_bar, count, off_ns, OFF_BAR_MIN_NS);

	return ran_long || (was_long_away && off_ns / 1000 * ticks_per_us() >= elapsed_ticks / 4);
}
