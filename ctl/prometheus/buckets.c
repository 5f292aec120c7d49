#include "ctl/prometheus/buckets.h"

#include <math.h>

#include "common/report/format.h"

/* In hundredths. The finer steps are Renard's preferred numbers, which include 2 and 5. */
static const uint16_t coarse_steps[BOUNDS_PER_DECADE_DEFAULT] = { 100, 200, 500 };
static const uint16_t fine_steps[BOUNDS_PER_DECADE_MAX] = {
	100, 106, 112, 118, 125, 132, 140, 150, 160, 170, 180, 190, 200, 212,
	224, 236, 250, 265, 280, 300, 315, 335, 355, 375, 400, 425, 450, 475,
	500, 530, 560, 600, 630, 670, 710, 750, 800, 850, 900, 950,
};

bool bounds_can_divide_decade(size_t per_decade)
{
	return per_decade == BOUNDS_PER_DECADE_DEFAULT || per_decade == 10 || per_decade == 20 ||
	       per_decade == BOUNDS_PER_DECADE_MAX;
}

static uint64_t step_in_decade(size_t step, size_t per_decade)
{
	if (per_decade == BOUNDS_PER_DECADE_DEFAULT)
		return coarse_steps[step];
	return fine_steps[step * BOUNDS_PER_DECADE_MAX / per_decade];
}

void bounds_fill(struct bounds *bounds, const struct family *family, size_t per_decade)
{
	bounds->count = 0;
	if (family->type != TYPE_HISTOGRAM)
		return;
	for (uint64_t decade = family->lowest_bound; decade < family->highest_bound; decade *= 10) {
		for (size_t step = 0; step < per_decade; step++) {
			uint64_t bound = decade * step_in_decade(step, per_decade) / 100;

			/* Bounds are whole, so the lowest decades have fewer. */
			if (!bounds->count || bound > bounds->values[bounds->count - 1])
				bounds->values[bounds->count++] = bound;
		}
	}
	bounds->values[bounds->count++] = family->highest_bound;
}

double row_in_base_unit(const struct row *row, double value)
{
	return row_has_rate(row) ? row_ns(row, value) : value;
}

/*
 * The value by which a bin is placed. It must not depend on the row's min or max, or samples
 * would move between buckets as those change, and a counter would fall.
 *
 * A log-linear bin is narrow, and its low end keeps a round value such as 1000 within le="1000".
 * A linear bin may span several buckets, so it goes to the first that surely holds all of it.
 */
static double bin_position(struct layout layout, uint32_t bin)
{
	return (double)(layout.nbins ? layout_bin_high(layout, bin) : layout_bin_low(layout, bin));
}

void buckets_add(struct buckets *buckets, const struct bounds *bounds, const struct row *row)
{
	const struct histogram *histogram = &row->histogram;
	size_t bucket = 0;

	for (size_t i = 0; i < histogram->bin_count; i++) {
		double position = row_in_base_unit(
			row, bin_position(histogram->layout, histogram->bins[i].index));

		while (bucket < bounds->count && position > (double)bounds->values[bucket])
			bucket++;
		buckets->counts[bucket] += (double)histogram->bins[i].count;
	}
	buckets->sum +=
		histogram->sum_overflowed ? NAN : row_in_base_unit(row, (double)histogram->sum);
}
