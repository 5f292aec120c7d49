#include "ctl/prometheus/buckets.h"

#include <math.h>

#include "common/report/format.h"

uint64_t bucket_bound(size_t bucket)
{
	static const uint64_t steps[] = { 1, 2, 5 };
	uint64_t bound = steps[bucket % ARRAY_SIZE(steps)];

	for (size_t decade = bucket / ARRAY_SIZE(steps); decade; decade--)
		bound *= 10;
	return bound;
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

void buckets_add(struct buckets *buckets, const struct row *row)
{
	const struct histogram *histogram = &row->histogram;
	double bound = (double)bucket_bound(0);
	size_t bucket = 0;

	for (size_t i = 0; i < histogram->bin_count; i++) {
		double position = row_in_base_unit(
			row, bin_position(histogram->layout, histogram->bins[i].index));

		while (bucket < BOUND_COUNT && position > bound)
			bound = (double)bucket_bound(++bucket);
		buckets->counts[bucket] += (double)histogram->bins[i].count;
	}
	buckets->sum +=
		histogram->sum_overflowed ? NAN : row_in_base_unit(row, (double)histogram->sum);
}
