/* From one stat's rows to a figure for each run, and from those to a verdict. */
#include "ctl/diff/judge.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "common/base/saturate.h"
#include "common/report/ranking.h"
#include "ctl/diff/estimate.h"

/* A statistic whose steps are a larger share of its value gives way to a mean. */
#define STEP_MAX 0.05

#define THOUSAND 1000

static const uint32_t thousandths[] = {
	[STATISTIC_P50] = 500,
	[STATISTIC_P90] = 900,
	[STATISTIC_P99] = 990,
	[STATISTIC_P999] = 999,
};

struct level {
	double value;
	double step; /* the least that it can change by, given the bins and the clock */
};

struct measure {
	struct estimate estimate;
	double step;
};

static struct level percentile(const struct histogram *histogram, uint32_t parts)
{
	struct range bin = histogram_bin_range(
		histogram, histogram_quantile_place(histogram, parts, THOUSAND));
	uint64_t value = histogram_quantile(histogram, parts, THOUSAND);

	if (histogram_quantile_overflows(histogram, parts, THOUSAND))
		return (struct level){ (double)value, INFINITY };
	return (struct level){ (double)value, (double)(bin.high - bin.low) };
}

static struct level binned_level(const struct row *row, enum statistic statistic)
{
	const struct histogram *histogram = &row->histogram;
	struct level level = { 0 };

	/* A mean is finer than the clock's step. */
	if (statistic == STATISTIC_TRIMMED)
		return (struct level){ .value =
					       histogram_trimmed(histogram, row->resolution).mean };
	if (statistic == STATISTIC_MIN)
		level.value = (double)histogram->min;
	else if (statistic == STATISTIC_MAX)
		level.value = (double)histogram->max;
	else
		level = percentile(histogram, thousandths[statistic]);
	level.step = fmax(level.step, (double)row->resolution);
	return level;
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

static int run_binned_level(const struct reading *readings, size_t count, enum statistic statistic,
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

static double row_total(const struct row *row)
{
	if (row->kind == KIND_COUNTER)
		return (double)row->counter;
	if (row->kind == KIND_POOL)
		return (double)row->pool.alloc_bytes;
	return histogram_mean(&row->histogram) * (double)row->histogram.count * row_scale(row);
}

static int run_level(const struct reading *readings, size_t count, enum statistic statistic,
		     struct level *level)
{
	double total = 0;
	double samples = 0;

	if (statistic < STATISTIC_MEAN)
		return run_binned_level(readings, count, statistic, level);
	for (size_t i = 0; i < count; i++) {
		total += row_total(readings[i].row);
		samples += (double)readings[i].row->histogram.count;
	}
	*level = (struct level){ .value = statistic == STATISTIC_MEAN ? total / samples : total };
	return 0;
}

static int measure_side(struct side *side, enum statistic statistic, struct measure *measure)
{
	const struct reading *readings = side->readings;
	double *values = calloc(side->reading_count, 2 * sizeof(*values));
	int error = 0;

	if (!values)
		return -ENOMEM;

	double *steps = values + side->reading_count;

	side->runs = 0;
	for (size_t first = 0, end = 0; first < side->reading_count && !error; first = end) {
		struct level level = { 0 };

		while (end < side->reading_count && readings[end].run == readings[first].run)
			end++;
		error = run_level(readings + first, end - first, statistic, &level);
		values[side->runs] = level.value;
		steps[side->runs++] = level.step;
	}
	measure->estimate = estimate_from_runs(values, side->runs);
	measure->step = estimate_from_runs(steps, side->runs).value;
	side->value = measure->estimate.value;
	free(values);
	return error;
}

static int measure_sides(struct change *change, struct measure measures[SIDE_COUNT])
{
	int error = 0;

	for (enum side_id id = OLD; id < SIDE_COUNT && !error; id++)
		if (change->sides[id].reading_count)
			error = measure_side(&change->sides[id], change->statistic, &measures[id]);
	return error;
}

/* Whether the steps are large, and the change is not plainly larger. NAN counts as coarse. */
static bool is_too_coarse(const struct measure measures[SIDE_COUNT])
{
	double old = measures[OLD].estimate.value;
	double new = measures[NEW].estimate.value;
	double steps = measures[OLD].step + measures[NEW].step;

	return !(steps <= STEP_MAX * (old + new) || steps < fabs(new - old));
}

/*
 * Interrupts swamp the plain mean of a short region, so the trimmed mean stands in for a typical
 * value. A tail, or a change within one linear bin, shows only in the plain mean.
 */
static enum statistic finer_statistic(const struct change *change)
{
	bool typical = change->statistic == STATISTIC_P50 || change->statistic == STATISTIC_MIN;

	return typical && !change->row->histogram.layout.nbins ? STATISTIC_TRIMMED : STATISTIC_MEAN;
}

static double fraction_of(double difference, double base)
{
	return difference == 0 ? 0 : fmax(difference / base, -1);
}

static void set_interval(struct change *change, const struct measure measures[SIDE_COUNT],
			 size_t stat_count)
{
	struct estimate old = measures[OLD].estimate;
	struct estimate new = measures[NEW].estimate;
	double difference = new.value - old.value;

	change->ratio = fraction_of(difference, old.value);
	if (old.kept < 2 || new.kept < 2)
		return;

	/* Each stat is another chance of a false alarm, so they share the risk. */
	double noise = estimate_margin(old, new, RISK / (double)max_u64(stat_count, 1));
	/* Runs that all fall in one bin show no noise, but are still unsure by its width. */
	double margin = hypot(noise, (measures[OLD].step + measures[NEW].step) / 2);

	change->low = fraction_of(difference - margin, old.value);
	change->high = fraction_of(difference + margin, old.value);
}

static enum verdict verdict_of(const struct change *change, const struct comparison *comparison)
{
	/* Rounding must not push a change of exactly the threshold past it. */
	if (fabs(change->ratio) <= comparison->gate.threshold + 1e-9)
		return VERDICT_OK;
	/* Given single runs, the threshold alone decides. */
	if (comparison_knows_noise(comparison) && !(change->low > 0 || change->high < 0))
		return VERDICT_UNSURE;
	if (!gate_covers(&comparison->gate, change->row))
		return VERDICT_CHANGED;
	return change->ratio > 0 ? VERDICT_REGRESSED : VERDICT_IMPROVED;
}

int judge_change(struct change *change, const struct comparison *comparison)
{
	struct measure measures[SIDE_COUNT] = { 0 };
	bool binned = row_has_histogram(change->row);

	change->statistic = binned ? comparison->gate.statistic : STATISTIC_TOTAL;
	change->ratio = change->low = change->high = NAN;

	int error = measure_sides(change, measures);

	if (!error && is_too_coarse(measures)) {
		change->statistic = finer_statistic(change);
		error = measure_sides(change, measures);
	}
	if (change->verdict == VERDICT_GONE && 2 * change->sides[OLD].runs < comparison->runs[OLD])
		change->verdict = VERDICT_RARE;
	if (error || !change_has_both_sides(change))
		return error;
	set_interval(change, measures, comparison->gated);
	if (change->verdict == VERDICT_OK)
		change->verdict = verdict_of(change, comparison);
	return 0;
}
