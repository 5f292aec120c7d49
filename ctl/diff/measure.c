#include "ctl/diff/measure.h"

#include <math.h>

#include "common/base/parse.h"
#include "common/base/saturate.h"

static const char *const statistic_names[STATISTIC_COUNT] = {
	[STATISTIC_PERCENTILE] = "median", [STATISTIC_MIN] = "min",   [STATISTIC_MAX] = "max",
	[STATISTIC_TRIMMED] = "trimmed",   [STATISTIC_MEAN] = "mean", [STATISTIC_TOTAL] = "total",
};

bool statistic_parse(const char *text, struct statistic *statistic)
{
	int found = name_find(statistic_names, STATISTIC_COUNT, text);

	statistic->kind = found < 0 ? STATISTIC_PERCENTILE : (enum statistic_kind)found;
	statistic->rank = found == STATISTIC_PERCENTILE ? PERCENTILE(50) : 0;
	return found >= 0 || parse_percentile(text, &statistic->rank);
}

struct formatted statistic_name(struct statistic statistic)
{
	if (statistic.kind == STATISTIC_PERCENTILE)
		return format_percentile(statistic.rank);
	return format_join(statistic_names[statistic.kind], "");
}

struct formatted measure_name(const struct measure *measure)
{
	static const char *const names[] = {
		[ASPECT_ASLEEP] = "asleep",
		[ASPECT_WAITING] = "waiting",
		[ASPECT_OFF_CPU] = "off CPU",
	};

	if (measure->aspect == ASPECT_COST)
		return statistic_name(measure->statistic);
	return format_join(measure->aspect == ASPECT_EVENT ? event_types[measure->event].name
							   : names[measure->aspect],
			   "");
}

static int merge_row(struct row *into, const struct row *row)
{
	double factor = row_scale(row) / row_scale(into);
	int error = 0;

	into->resolution =
		max_u64(into->resolution, saturating_round((double)row->resolution * factor));
	if (factor == 1)
		return histogram_merge(&into->histogram, &row->histogram);
	for (size_t i = 0; i < row->histogram.bin_count && !error; i++) {
		double value = (double)histogram_bin_value(&row->histogram, i) * factor;

		error = histogram_add(&into->histogram, saturating_round(value),
				      row->histogram.bins[i].count);
	}
	return error;
}

int merge_readings(struct row *merged, const struct reading *readings, size_t count)
{
	const struct row *first = readings->row;
	int error = 0;

	*merged = (struct row){ .kind = first->kind,
				.clock = first->clock,
				.histogram.layout = first->histogram.layout };
	/* At the fastest rate, so that no sample is rounded to a coarser tick. */
	for (size_t i = 0; i < count; i++)
		merged->hz = max_u64(merged->hz, readings[i].row->hz);
	for (size_t i = 0; i < count && !error; i++)
		error = merge_row(merged, readings[i].row);
	return error;
}

static double row_total(const struct row *row)
{
	if (row->kind == KIND_COUNTER)
		return (double)row->counter;
	if (row->kind == KIND_POOL)
		return (double)row->pool.alloc_bytes;
	return histogram_mean(&row->histogram) * (double)row->histogram.count * row_scale(row);
}

static void add_off_cpu(struct sums *sums, const struct off_cpu *off, double weight)
{
	sums->switches += weight * (double)off->switches;
	sums->off_ns += weight * (double)off->off_ns;
	sums->wait_ns += weight * (double)off->wait_ns;
	sums->sleep_ns += weight * (double)off->sleep_ns;
	sums->is_split &= off_cpu_is_split(off);
}

static double watched_calls(const struct row *row)
{
	return row_is_watched(row) ? (double)(row->histogram.count - row->unwatched) : 0;
}

struct sums sum_readings(const struct reading *readings, size_t count)
{
	struct sums sums = { .all_have_work = count, .is_split = true };
	double watched = 0;

	for (size_t i = 0; i < count; i++) {
		const struct row *row = readings[i].row;

		sums.calls += (double)row->histogram.count;
		sums.work += (double)row->work;
		sums.total += row_total(row);
		sums.probes += (double)row->probe_cost * row_scale(row);
		sums.all_have_work &= row->work > 0;
		watched += watched_calls(row);
	}
	sums.is_watched = watched > 0;
	for (size_t i = 0; i < count; i++)
		if (row_is_watched(readings[i].row))
			add_off_cpu(&sums, &readings[i].row->off_cpu, sums.calls / watched);
	return sums;
}

static struct level percentile(const struct histogram *histogram, uint32_t rank)
{
	struct range bin = histogram_bin_range(
		histogram, histogram_quantile_place(histogram, rank, PERCENTILE(100)));
	struct level level = { .value =
				       (double)histogram_quantile(histogram, rank, PERCENTILE(100)),
			       .step = (double)(bin.high - bin.low) };

	if (histogram_quantile_overflows(histogram, rank, PERCENTILE(100)))
		level.step = INFINITY;
	return level;
}

/* Bins blur a sum by up to 1%, so the lesser part is taken from them and the rest is exact. */
static double trimmed_mean(const struct histogram *histogram, uint64_t resolution)
{
	struct moments kept = histogram_trimmed(histogram, resolution);
	uint64_t left = histogram->count;
	double outliers = 0;

	for (size_t place = histogram->bin_count; left > kept.count;) {
		uint64_t count = histogram->bins[--place].count;

		outliers += (double)count * (double)histogram_bin_value(histogram, place);
		left -= count;
	}
	if (histogram->sum_overflowed || histogram->layout.nbins ||
	    2 * outliers > (double)histogram->sum)
		return kept.mean;
	return ((double)histogram->sum - outliers) / (double)kept.count;
}

static struct level binned_level(const struct row *row, struct statistic statistic)
{
	const struct histogram *histogram = &row->histogram;
	struct level level = { 0 };

	/* A mean is finer than the clock's step. */
	if (statistic.kind == STATISTIC_TRIMMED)
		return (struct level){ .value = trimmed_mean(histogram, row->resolution) };
	if (statistic.kind == STATISTIC_MIN)
		level.value = (double)histogram->min;
	else if (statistic.kind == STATISTIC_MAX)
		level.value = (double)histogram->max;
	else
		level = percentile(histogram, statistic.rank);
	level.step = fmax(level.step, (double)row->resolution);
	return level;
}

static int measure_bins(struct statistic statistic, const struct reading *readings, size_t count,
			struct level *level)
{
	struct row merged;
	int error = merge_readings(&merged, readings, count);

	if (!error) {
		*level = binned_level(&merged, statistic);
		level->value *= row_scale(&merged);
		level->step *= row_scale(&merged);
	}
	row_clear(&merged);
	return error;
}

/* NAN if it was not counted. */
static double events_per_call(uint32_t type, const struct reading *readings, size_t count)
{
	double total = 0, calls = 0;

	for (size_t i = 0; i < count; i++) {
		const struct row *row = readings[i].row;

		for (size_t e = 0; e < row->event_count; e++) {
			if (row->events[e].type == type) {
				total += (double)row->events[e].total;
				calls += (double)row->events[e].samples;
			}
		}
	}
	return calls > 0 ? total / calls : NAN;
}

/* Over all calls. */
static double aspect_total(const struct measure *measure, const struct sums *sums)
{
	if (measure->aspect == ASPECT_COST)
		return sums->total - (measure->less_off_cpu ? sums->off_ns : 0);
	if (!sums->is_watched)
		return NAN;
	if (measure->aspect == ASPECT_OFF_CPU)
		return sums->off_ns;
	return measure->aspect == ASPECT_ASLEEP ? sums->sleep_ns : sums->wait_ns;
}

int measure_readings(const struct measure *measure, const struct reading *readings, size_t count,
		     struct level *level)
{
	struct sums sums = sum_readings(readings, count);
	double divisor = measure->per_unit ? sums.work : sums.calls;
	int error = 0;

	*level = (struct level){ 0 };
	if (measure->statistic.kind == STATISTIC_TOTAL)
		divisor = 1;
	if (measure->aspect == ASPECT_EVENT)
		level->value =
			events_per_call(measure->event, readings, count) * sums.calls / divisor;
	else if (measure->statistic.kind < STATISTIC_MEAN)
		error = measure_bins(measure->statistic, readings, count, level);
	else
		level->value = aspect_total(measure, &sums) / divisor;
	if (measure->aspect == ASPECT_COST) {
		level->probes = sums.probes / divisor;
		level->value = fmax(level->value - level->probes, 0);
	}
	return error;
}
