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

/* While an incident lasts, the bar stays up. In each period, one call that stands out is slow. */
#define INCIDENT_PERIOD_US 4000000
#define INCIDENT_FACTOR 8

enum height {
	UNDER_BAR,
	OVER_BAR,
	OVER_RAISED_BAR
};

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

static enum height measure(struct segment_bar *bar, uint64_t count, uint64_t value, uint64_t least)
{
	if (!bar->height)
		*bar = (struct segment_bar){ max_u64(value, least), count, count };
	lower(bar, count, least);
	if (value <= bar->height)
		return UNDER_BAR;

	uint64_t raised = bar->height + bar->height / 2;

	if (count - bar->raised_at < CLOSE_TOGETHER && value / 2 > raised)
		raised *= 2;
	*bar = (struct segment_bar){ raised, count, count };
	return value > raised ? OVER_RAISED_BAR : OVER_BAR;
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

bool tail_is_slow(struct segment_shard *shard, const struct sample *sample, uint64_t start,
		  uint64_t end)
{
	uint64_t count = shard->count, off_ns = sample->off_cpu.off_ns;
	uint64_t usual = least_value_bar(shard);
	enum height running = measure(&shard->value_bar, count, sample->value, usual);
	enum height away = measure(&shard->off_bar, count, off_ns, OFF_BAR_MIN_NS);

	if (away && off_ns / 1000 * ticks_per_us() < (end - start) / 4)
		away = UNDER_BAR;
	if (!running && !away)
		return false;

	uint32_t period = (uint32_t)(end / (INCIDENT_PERIOD_US * ticks_per_us()));
	bool stands_out = (running && sample->value / INCIDENT_FACTOR > usual) ||
			  (away && off_ns / INCIDENT_FACTOR > shard->off_cpu.off_ns / (count + 1));

	if (running != OVER_RAISED_BAR && away != OVER_RAISED_BAR &&
	    (!stands_out || period == shard->slow_period))
		return false;
	shard->slow_period = period;
	return true;
}
