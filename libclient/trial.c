/* A stat's own figures. A trial is the difference from an earlier reading, so nothing is reset. */
#include <errno.h>
#include <stdlib.h>

#include "libclient/arena.h"
#include "libclient/process.h"
#include "libclient/readout.h"
#include "libclient/settings.h"
#include "libclient/thread.h"

struct trial {
	uint32_t generation; /* of the process that began it */
	struct entry baseline;
};

#define SHORT_TRIAL_MAX 256

#define FOR_EACH_SHARD(shard, stat)                                                               \
	for (uint32_t at = ACQUIRE(((struct segment_stat *)arena_at(stat_record(stat)))->shards); \
	     at && ((shard) = arena_at(at)); at = LOAD((shard)->next))

/* A subtraction gives these only to a bin, so each shard keeps them for the trial. */
struct extremes {
	uint64_t min, max, last;
};

static void add_extremes(const struct segment_shard *shard, struct extremes *extremes)
{
	bool is_current = ACQUIRE(shard->extremes_start) == LOAD(shard->trial_start);
	uint64_t min = LOAD(shard->trial_min), max = LOAD(shard->trial_max);

	if (!is_current || min > max)
		return;
	extremes->min = min_u64(extremes->min, min);
	extremes->max = max_u64(extremes->max, max);
	extremes->last = LOAD(shard->batch[(ACQUIRE(shard->count) - 1) % BATCH_SIZE]);
}

/* `last` is the calling thread's, if it has one. */
static struct extremes find_extremes(const struct cyclestat *stat, enum clock_id clock)
{
	struct extremes extremes = { .min = UINT64_MAX };
	const struct segment_shard *shard;

	FOR_EACH_SHARD(shard, stat)
		if (shard->clock == clock)
			add_extremes(shard, &extremes);
	shard = current_thread->uses[stat->index].shard;
	if (shard && shard->clock == clock)
		add_extremes(shard, &extremes);
	return extremes;
}

/* A sample taken during the restart, or since the reading, may be in just one of the two. */
static void refine_extremes(struct histogram *histogram, struct extremes extremes)
{
	struct range first = histogram_bin_range(histogram, 0);
	struct range last = histogram_bin_range(histogram, histogram->bin_count - 1);
	bool min_fits = extremes.min >= first.low && extremes.min <= first.high;
	bool max_fits = extremes.max >= last.low && extremes.max <= last.high;

	if (extremes.min > extremes.max)
		return;
	if (min_fits)
		histogram->min = extremes.min;
	if (max_fits)
		histogram->max = extremes.max;
	if (min_fits && max_fits)
		histogram->extremes_binned = false;
}

/* Gives how many of the trial's samples are still in the shards' batches, and copies them. */
static size_t copy_latest(const struct cyclestat *stat, enum clock_id clock,
			  uint64_t samples[SHORT_TRIAL_MAX])
{
	const struct segment_shard *shard;
	size_t copied = 0;

	FOR_EACH_SHARD(shard, stat) {
		uint64_t count = shard->clock == clock ? ACQUIRE(shard->count) : 0;
		uint64_t next =
			max_u64(LOAD(shard->trial_start), saturating_sub(count, BATCH_SIZE));

		for (; next < count && copied < SHORT_TRIAL_MAX; next++)
			samples[copied++] = LOAD(shard->batch[next % BATCH_SIZE]);
	}
	return copied;
}

static int ascending(const void *a, const void *b)
{
	return compare_u64(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The bins say how many outliers there are. A short trial still has the samples that remain. */
static struct moments trim(const struct cyclestat *stat, const struct row *row)
{
	struct moments trimmed = histogram_trimmed(&row->histogram, row->resolution);
	struct histogram kept = { 0 };
	uint64_t samples[SHORT_TRIAL_MAX], sum = 0;
	size_t count = copy_latest(stat, row->clock, samples);
	int error = 0;

	for (size_t i = 0; i < count; i++)
		sum = saturating_add(sum, samples[i]);
	if (count != row->histogram.count || sum != row->histogram.sum)
		return trimmed;
	qsort(samples, count, sizeof(*samples), ascending);
	for (size_t i = 0; !error && i < trimmed.count; i++)
		error = histogram_record(&kept, samples[i]);
	if (!error)
		trimmed = histogram_moments(&kept);
	histogram_clear(&kept);
	return trimmed;
}

static void describe_histogram(const struct cyclestat *stat, struct row *row,
			       struct cyclestat_figures *figures)
{
	struct histogram *histogram = &row->histogram;
	struct extremes extremes = find_extremes(stat, row->clock);

	refine_extremes(histogram, extremes);

	struct moments all = histogram_moments(histogram);
	struct moments trimmed = trim(stat, row);

	figures->count = histogram->count;
	figures->total = histogram->sum;
	figures->last = extremes.last;
	figures->min = histogram->min;
	figures->max = histogram->max;
	figures->p50 = histogram_quantile(histogram, 50, 100);
	figures->p90 = histogram_quantile(histogram, 90, 100);
	figures->p99 = histogram_quantile(histogram, 99, 100);
	figures->p999 = histogram_quantile(histogram, 999, 1000);
	figures->mean = all.mean;
	figures->deviation = all.deviation;
	figures->trimmed_mean = trimmed.mean;
	figures->trimmed_deviation = trimmed.deviation;
	figures->deviation_error = all.error;
	figures->trimmed_error = trimmed.error;
	figures->discarded = all.count - trimmed.count;
}

static void describe(const struct cyclestat *stat, const struct entry *entry,
		     struct cyclestat_figures *figures)
{
	struct row *row = readout_best_row(entry);

	for (size_t i = 0; i < entry->row_count; i++)
		for (int reason = 0; reason < DROP_COUNT; reason++)
			figures->dropped += entry->rows[i].dropped[reason];
	figures->clock = row->clock == CLK_NONE ? NULL : clock_names[row->clock];
	figures->hz = row->hz;
	figures->work = row->work;
	figures->count = row->pool.allocs;
	figures->total = row->kind == KIND_POOL ? row->pool.alloc_bytes : row->counter;
	figures->net_bytes = row->pool.net_bytes;
	figures->peak_bytes = row->pool.peak_bytes;
	if (row->histogram.count)
		describe_histogram(stat, row, figures);
}

static struct trial *trial_of(const struct cyclestat *stat)
{
	struct trial *trial = stat_details(stat)->trial;

	return trial && trial->generation == process->generation ? trial : NULL;
}

static int read_trial(const struct cyclestat *stat, struct cyclestat_figures *figures)
{
	struct entry entry = { 0 };
	struct trial *trial = trial_of(stat);
	int error = readout(stat, &entry);

	if (!error && trial)
		error = entry_subtract(&entry, &trial->baseline);
	if (!error && entry.row_count)
		describe(stat, &entry, figures);
	entry_clear(&entry);
	return error;
}

/* A trial inherited over a fork is not freed: another thread may have been changing it. */
static int begin_trial(const struct cyclestat *stat, struct cyclestat_figures *unused)
{
	struct trial *trial = trial_of(stat);
	struct segment_shard *shard;

	(void)unused;
	if (!trial && !(trial = calloc(1, sizeof(*trial))))
		return -ENOMEM;
	trial->generation = process->generation;
	stat_details(stat)->trial = trial;

	/*
	 * Each shard's thread starts its extremes afresh when it sees this: see set_usual_range().
	 */
	if (stat_record(stat)) {
		FOR_EACH_SHARD(shard, stat) {
			__atomic_store_n(&shard->trial_start, ACQUIRE(shard->count),
					 __ATOMIC_SEQ_CST);
			__atomic_store_n(&shard->usual_count, 0, __ATOMIC_SEQ_CST);
		}
	}
	return readout(stat, &trial->baseline);
}

static int under_lock(int (*action)(const struct cyclestat *, struct cyclestat_figures *),
		      const struct cyclestat *stat, struct cyclestat_figures *figures)
{
	int saved_errno = errno;

	if (!process_prepare())
		return LOAD(settings.off) ? 0 : -ENOMEM;
	if (stat_refusal(stat) != NOT_DROPPED)
		return stat_refusal(stat) == DROP_MISUSE ? -EINVAL : -ENOSPC;
	pthread_mutex_lock(&process->trial_lock);

	int error = action(stat, figures);

	pthread_mutex_unlock(&process->trial_lock);
	errno = saved_errno;
	return error;
}

int cyclestat_read(struct cyclestat *stat, struct cyclestat_figures *figures)
{
	if (!figures)
		return -EINVAL;
	*figures = (struct cyclestat_figures){ 0 };
	return under_lock(read_trial, stat, figures);
}

int cyclestat_restart(struct cyclestat *stat)
{
	return under_lock(begin_trial, stat, NULL);
}
