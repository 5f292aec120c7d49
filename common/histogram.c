#include "common/histogram.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/saturate.h"

/* Four standard deviations, were the samples normally distributed. */
#define OUTLIER_DEVIATIONS 6
/* When most samples are equal they have no deviation, yet an eighth more is no outlier. */
#define OUTLIER_FRACTION 8

void histogram_clear(struct histogram *histogram)
{
	free(histogram->bins);
	*histogram = (struct histogram){ 0 };
}

int histogram_copy(struct histogram *copy, const struct histogram *histogram)
{
	*copy = (struct histogram){ .layout = histogram->layout };
	return histogram_merge(copy, histogram);
}

/* All but the bins. */
static void merge_totals(struct histogram *into, const struct histogram *from)
{
	into->min = into->count ? min_u64(into->min, from->min) : from->min;
	into->max = max_u64(into->max, from->max);
	into->count = saturating_add(into->count, from->count);
	into->extremes_binned |= from->extremes_binned;
	into->sum_overflowed |= from->sum_overflowed;
	into->sum_overflowed |= __builtin_add_overflow(into->sum, from->sum, &into->sum);
	if (into->sum_overflowed)
		into->sum = UINT64_MAX;
}

/* The first place whose index is not below this one. */
static size_t find_place(const struct histogram *histogram, uint32_t index)
{
	size_t low = 0, high = histogram->bin_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (histogram->bins[middle].index < index)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int histogram_add(struct histogram *histogram, uint64_t value, uint64_t times)
{
	struct histogram added = { .min = value, .max = value };
	uint32_t index = layout_bin(histogram->layout, value);
	size_t place = find_place(histogram, index);

	added.count = min_u64(times, UINT64_MAX - histogram->count);
	if (!added.count)
		return 0;
	if (place == histogram->bin_count || histogram->bins[place].index != index) {
		struct bin *bins =
			reallocarray(histogram->bins, histogram->bin_count + 1, sizeof(*bins));

		if (!bins)
			return -ENOMEM;
		memmove(bins + place + 1, bins + place,
			(histogram->bin_count++ - place) * sizeof(*bins));
		bins[place] = (struct bin){ .index = index };
		histogram->bins = bins;
	}
	histogram->bins[place].count += added.count;
	added.sum_overflowed = __builtin_mul_overflow(value, times, &added.sum);
	merge_totals(histogram, &added);
	return 0;
}

int histogram_merge(struct histogram *into, const struct histogram *from)
{
	uint64_t room = UINT64_MAX - into->count;
	size_t kept = 0, count = 0;

	if (into->layout.nbins != from->layout.nbins ||
	    into->layout.divisor != from->layout.divisor)
		return -EINVAL;
	if (!from->count)
		return 0;

	struct bin *bins = reallocarray(NULL, into->bin_count + from->bin_count, sizeof(*bins));

	if (!bins)
		return -ENOMEM;
	for (size_t i = 0; i < from->bin_count && room; i++) {
		struct bin bin = { from->bins[i].index, min_u64(from->bins[i].count, room) };

		room -= bin.count;
		while (kept < into->bin_count && into->bins[kept].index < bin.index)
			bins[count++] = into->bins[kept++];
		if (kept < into->bin_count && into->bins[kept].index == bin.index)
			bin.count += into->bins[kept++].count;
		bins[count++] = bin;
	}
	while (kept < into->bin_count)
		bins[count++] = into->bins[kept++];
	merge_totals(into, from);
	free(into->bins);
	into->bins = bins;
	into->bin_count = count;
	return 0;
}

static void subtract_bins(struct histogram *histogram, const struct histogram *earlier)
{
	size_t old = 0, count = 0;

	histogram->count = 0;
	for (size_t i = 0; i < histogram->bin_count; i++) {
		struct bin bin = histogram->bins[i];

		while (old < earlier->bin_count && earlier->bins[old].index < bin.index)
			old++;
		if (old < earlier->bin_count && earlier->bins[old].index == bin.index)
			bin.count = saturating_sub(bin.count, earlier->bins[old].count);
		if (bin.count)
			histogram->bins[count++] = bin;
		histogram->count += bin.count;
	}
	histogram->bin_count = count;
}

void histogram_subtract(struct histogram *histogram, const struct histogram *earlier)
{
	if (!earlier->count)
		return;
	subtract_bins(histogram, earlier);
	if (!histogram->count) {
		free(histogram->bins);
		*histogram = (struct histogram){ .layout = histogram->layout };
		return;
	}

	struct range first = histogram_bin_range(histogram, 0);
	struct range last = histogram_bin_range(histogram, histogram->bin_count - 1);

	/* An extreme is exact if it is a new record, or if its bin can hold nothing else. */
	histogram->extremes_binned |= (histogram->min >= earlier->min && first.low != first.high) ||
				      (histogram->max <= earlier->max && last.low != last.high);
	histogram->min = first.low;
	histogram->max = last.high;
	if (histogram->sum_overflowed)
		return;
	histogram->sum = saturating_sub(histogram->sum, earlier->sum);
	if (histogram->count == 1 && histogram->sum >= first.low && histogram->sum <= first.high) {
		histogram->min = histogram->max = histogram->sum;
		histogram->extremes_binned = false;
	}
}

struct range histogram_bin_range(const struct histogram *histogram, size_t place)
{
	uint32_t index = histogram->bins[place].index;
	uint64_t low = layout_bin_low(histogram->layout, index);
	uint64_t high = layout_bin_high(histogram->layout, index);

	low = min_u64(max_u64(low, histogram->min), high);
	return (struct range){ low, max_u64(min_u64(high, histogram->max), low) };
}

uint64_t histogram_bin_value(const struct histogram *histogram, size_t place)
{
	struct range range = histogram_bin_range(histogram, place);

	if (histogram->bins[place].count == 1 && !histogram->extremes_binned) {
		if (place == 0)
			return range.low;
		if (place == histogram->bin_count - 1)
			return range.high;
	}
	return range.high - (range.high - range.low) / 2;
}

static uint64_t quantile_rank(const struct histogram *histogram, uint32_t parts, uint32_t whole)
{
	uint64_t count = histogram->count;

	return max_u64(1, count / whole * parts + (count % whole * parts + whole - 1) / whole);
}

size_t histogram_quantile_place(const struct histogram *histogram, uint32_t parts, uint32_t whole)
{
	uint64_t rank = quantile_rank(histogram, parts, whole);
	size_t place = 0;

	while (place + 1 < histogram->bin_count && histogram->bins[place].count < rank)
		rank -= histogram->bins[place++].count;
	return place;
}

static bool rank_is_extreme(const struct histogram *histogram, uint64_t rank)
{
	return !histogram->extremes_binned && (rank == 1 || rank == histogram->count);
}

bool histogram_quantile_overflows(const struct histogram *histogram, uint32_t parts, uint32_t whole)
{
	const struct bin *last = &histogram->bins[histogram->bin_count - 1];

	if (!histogram->layout.nbins || last->index != histogram->layout.nbins)
		return false;

	uint64_t rank = quantile_rank(histogram, parts, whole);

	return rank > histogram->count - last->count && !rank_is_extreme(histogram, rank) &&
	       histogram->min != histogram->max;
}

uint64_t histogram_quantile(const struct histogram *histogram, uint32_t parts, uint32_t whole)
{
	uint64_t rank = quantile_rank(histogram, parts, whole);

	if (rank_is_extreme(histogram, rank))
		return rank == 1 ? histogram->min : histogram->max;
	if (histogram_quantile_overflows(histogram, parts, whole))
		return histogram_bin_range(histogram, histogram->bin_count - 1).low;
	return histogram_bin_value(histogram, histogram_quantile_place(histogram, parts, whole));
}

/* By Newton's method, which falls towards the root: libcyclestat does not link libm. */
static double square_root(double square)
{
	double root = square > 1 ? square : 1;

	while (square > 0) {
		double next = (root + square / root) / 2;

		if (next >= root)
			return root;
		root = next;
	}
	return 0;
}

/* Of the first bins, from the values that stand for them. */
static struct moments binned_moments(const struct histogram *histogram, size_t bin_count)
{
	struct moments moments = { 0 };
	double squares = 0;

	for (size_t i = 0; i < bin_count; i++) {
		double weight = (double)histogram->bins[i].count;
		double distance = (double)histogram_bin_value(histogram, i) - moments.mean;
		double before = (double)moments.count;

		moments.count += histogram->bins[i].count;
		moments.mean += distance * (weight / (double)moments.count);
		squares += distance * distance * before * (weight / (double)moments.count);
	}
	if (moments.count)
		moments.deviation = square_root(squares / (double)moments.count);
	return moments;
}

double histogram_mean(const struct histogram *histogram)
{
	if (histogram->sum_overflowed)
		return binned_moments(histogram, histogram->bin_count).mean;
	return histogram->count ? (double)histogram->sum / (double)histogram->count : 0;
}

struct moments histogram_moments(const struct histogram *histogram)
{
	struct moments moments = binned_moments(histogram, histogram->bin_count);

	moments.mean = histogram_mean(histogram);
	return moments;
}

/* Walks outwards from the median's bin, nearest first, until half of the samples are seen. */
static uint64_t median_deviation(const struct histogram *histogram, size_t middle)
{
	uint64_t median = histogram_bin_value(histogram, middle);
	uint64_t seen = histogram->bins[middle].count, deviation = 0;
	size_t below = middle, above = middle + 1;

	while (seen < quantile_rank(histogram, 1, 2) && (below || above < histogram->bin_count)) {
		uint64_t down = below ? median - histogram_bin_value(histogram, below - 1) : 0;
		bool go_up = above < histogram->bin_count &&
			     (!below || histogram_bin_value(histogram, above) - median < down);

		deviation = go_up ? histogram_bin_value(histogram, above) - median : down;
		seen += histogram->bins[go_up ? above++ : --below].count;
	}
	return deviation;
}

/* The greatest value that is no outlier. */
static uint64_t outlier_fence(const struct histogram *histogram, uint64_t step)
{
	size_t middle = histogram_quantile_place(histogram, 1, 2);
	uint64_t spread = saturating_mul(median_deviation(histogram, middle), OUTLIER_DEVIATIONS);
	uint64_t quartile =
		histogram_bin_value(histogram, histogram_quantile_place(histogram, 3, 4));
	uint64_t slack = max_u64(quartile / OUTLIER_FRACTION, histogram->layout.divisor ?: 1);

	slack = max_u64(slack, saturating_add(saturating_mul(step, 2), step / 2));
	return max_u64(saturating_add(histogram_bin_value(histogram, middle), spread),
		       saturating_add(quartile, slack));
}

struct moments histogram_trimmed_by(const struct histogram *histogram, uint64_t step)
{
	if (!histogram->count)
		return (struct moments){ 0 };

	uint64_t fence = outlier_fence(histogram, step);
	size_t kept = histogram->bin_count;

	while (histogram_bin_value(histogram, kept - 1) > fence)
		kept--;
	if (kept == histogram->bin_count)
		return histogram_moments(histogram);

	struct moments moments = binned_moments(histogram, kept);

	/* A lone outlier is the maximum, which is known exactly. */
	if (moments.count == histogram->count - 1 && !histogram->sum_overflowed &&
	    !histogram->extremes_binned)
		moments.mean = (double)saturating_sub(histogram->sum, histogram->max) /
			       (double)moments.count;
	return moments;
}
