#include "ctl/diff/shift.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/*
 * The cost of probes is calibrated on other code than they end up in. What the two sides have in
 * common mostly cancels.
 */
#define DOUBT_IN_SHARED_PROBES 0.05
#define DOUBT_IN_UNEQUAL_PROBES 0.5

/* The runs in which a measure is known, in order. */
struct series {
	struct point {
		uint32_t run;
		struct level level;
	} * points;
	size_t count;
};

static int measure_runs(struct series *series, const struct measure *measure,
			const struct side *side)
{
	const struct reading *readings = side->readings;
	int error = 0;

	series->points = calloc(side->runs + 1, sizeof(*series->points));
	if (!series->points)
		return -ENOMEM;
	for (size_t first = 0, end = 0; first < side->reading_count && !error; first = end) {
		struct point *point = &series->points[series->count];

		point->run = readings[first].run;
		while (end < side->reading_count && readings[end].run == point->run)
			end++;
		error = measure_readings(measure, readings + first, end - first, &point->level);
		if (!isnan(point->level.value))
			series->count++;
	}
	return error;
}

/* Of the member of each level at `offset`, which it leaves sorted in `scratch`. */
static struct estimate estimate_member(const struct series *series, size_t offset, double *scratch)
{
	if (!series->count)
		return (struct estimate){ .value = NAN };
	for (size_t i = 0; i < series->count; i++)
		scratch[i] = *(const double *)((const char *)&series->points[i].level + offset);
	return estimate_from_runs(scratch, series->count);
}

/* Gives how many there are. */
static size_t subtract_pairs(const struct series *old, const struct series *new,
			     double *differences)
{
	size_t count = 0;

	for (size_t o = 0, n = 0; o < old->count && n < new->count;) {
		const struct point *a = &old->points[o], *b = &new->points[n];

		if (a->run == b->run)
			differences[count++] = b->level.value - a->level.value;
		o += a->run <= b->run;
		n += b->run <= a->run;
	}
	return count;
}

static struct interval unpaired_interval(struct estimate old, struct estimate new, double risk)
{
	double centre = new.value - old.value;
	double margin = old.kept > 1 && new.kept > 1 ? estimate_margin(old, new, risk) : NAN;

	return (struct interval){ centre, centre - margin, centre + margin };
}

/* Runs that all fall in one bin show no noise, but are still unsure by its width. */
static void widen(struct shift *shift)
{
	struct interval *interval = &shift->interval;
	double centre = interval->centre;

	interval->low = centre - hypot(centre - interval->low, shift->step) - shift->doubt;
	interval->high = centre + hypot(interval->high - centre, shift->step) + shift->doubt;
}

static void compare_series(struct shift *shift, const struct series series[SIDE_COUNT],
			   const struct comparison *comparison, double *scratch)
{
	double risk = comparison_risk(comparison), probes[SIDE_COUNT];
	struct estimate estimates[SIDE_COUNT];

	for (enum side_id id = OLD; id < SIDE_COUNT; id++) {
		const struct series *runs = &series[id];

		estimates[id] = estimate_member(runs, offsetof(struct level, value), scratch);
		shift->least[id] = runs->count ? scratch[0] : NAN;
		probes[id] = estimate_member(runs, offsetof(struct level, probes), scratch).value;
		shift->step +=
			estimate_member(runs, offsetof(struct level, step), scratch).value / 2;
		shift->values[id] = estimates[id].value;
	}
	shift->doubt = DOUBT_IN_SHARED_PROBES * fmin(probes[OLD], probes[NEW]) +
		       DOUBT_IN_UNEQUAL_PROBES * fabs(probes[NEW] - probes[OLD]);

	size_t pairs =
		comparison->gate.paired ? subtract_pairs(&series[OLD], &series[NEW], scratch) : 0;

	shift->interval = pairs ? estimate_from_pairs(scratch, pairs, risk)
				: unpaired_interval(estimates[OLD], estimates[NEW], risk);
	widen(shift);
}

int shift_measure(struct shift *shift, const struct measure *measure, const struct change *change,
		  const struct comparison *comparison)
{
	const struct side *sides = change->sides;
	struct series series[SIDE_COUNT] = { 0 };
	double *scratch = calloc(sides[OLD].runs + sides[NEW].runs + 1, sizeof(*scratch));
	int error = scratch ? 0 : -ENOMEM;

	*shift = (struct shift){ 0 };
	for (enum side_id id = OLD; id < SIDE_COUNT && !error; id++)
		error = measure_runs(&series[id], measure, &sides[id]);
	if (!error)
		compare_series(shift, series, comparison, scratch);
	free(series[OLD].points);
	free(series[NEW].points);
	free(scratch);
	return error;
}
