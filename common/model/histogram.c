/* Filling, merging and subtracting histograms. */
#include "common/model/histogram.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"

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

static void set_squares(struct histogram *histogram, struct u128 squares, bool known)
{
	histogram->has_squares = known && !histogram->sum_overflowed;
	histogram->squares = histogram->has_squares ? squares : (struct u128){ 0 };
}

/* All but the bins. */
static void merge_totals(struct histogram *into, const struct histogram *from)
{
	bool has_squares = (into->has_squares || !into->count) && from->has_squares &&
			   from->count <= UINT64_MAX - into->count;

	into->min = into->count ? min_u64(into->min, from->min) : from->min;
	into->max = max_u64(into->max, from->max);
	into->count = saturating_add(into->count, from->count);
	into->extremes_binned |= from->extremes_binned;
	into->sum_overflowed |= from->sum_overflowed;
	into->sum_overflowed |= __builtin_add_overflow(into->sum, from->sum, &into->sum);
	if (into->sum_overflowed)
		into->sum = UINT64_MAX;
	set_squares(into, u128_add(into->squares, from->squares), has_squares);
}

/* The first place whose index is not below this one. It has no branch to mispredict. */
static size_t find_place(const struct histogram *histogram, uint32_t index)
{
	size_t low = 0;

	for (size_t left = histogram->bin_count; left; left /= 2)
		low += (histogram->bins[low + left / 2].index < index) * (left - left / 2);
	return low;
}

static int add_equal(struct histogram *histogram, uint64_t value, uint64_t times,
		     bool is_one_sample)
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
	set_squares(&added, u128_product(value, value), is_one_sample);
	merge_totals(histogram, &added);
	return 0;
}

int histogram_record(struct histogram *histogram, uint64_t sample)
{
	return add_equal(histogram, sample, 1, true);
}

int histogram_add(struct histogram *histogram, uint64_t value, uint64_t times)
{
	return add_equal(histogram, value, times, false);
}

/* Gives how many bins that makes. */
static size_t merge_bins(struct bin *bins, const struct histogram *one,
			 const struct histogram *other)
{
	uint64_t room = UINT64_MAX - one->count;
	size_t kept = 0, count = 0, kept_max = one->bin_count;
	const struct bin *old = one->bins;

	for (size_t i = 0; i < other->bin_count && room; i++) {
		struct bin bin = { other->bins[i].index, min_u64(other->bins[i].count, room) };

		room -= bin.count;
		while (kept < kept_max && old[kept].index < bin.index)
			bins[count++] = old[kept++];
		if (kept < kept_max && old[kept].index == bin.index)
			bin.count += old[kept++].count;
		bins[count++] = bin;
	}
	while (kept < kept_max)
		bins[count++] = old[kept++];
	return count;
}

int histogram_merge(struct histogram *into, const struct histogram *from)
{
	size_t count = into->bin_count + from->bin_count;

	if (into->layout.nbins != from->layout.nbins ||
	    into->layout.divisor != from->layout.divisor)
		return -EINVAL;
	if (!from->count)
		return 0;

	struct bin *bins = reallocarray(NULL, count, sizeof(*bins));

	if (!bins)
		return -ENOMEM;
	if (into->count)
		count = merge_bins(bins, into, from);
	else
		memcpy(bins, from->bins, count * sizeof(*bins));
	merge_totals(into, from);
	free(into->bins);
	into->bins = bins;
	into->bin_count = count;
	return 0;
}

static void subtract_bins(struct histogram *histogram, const struct histogram *earlier)
{
	const struct bin *old = earlier->bins, *old_end = old + earlier->bin_count;
	struct bin *bins = histogram->bins;
	size_t count = 0, bin_count = histogram->bin_count;
	uint64_t samples = 0;

	for (size_t i = 0; i < bin_count; i++) {
		struct bin bin = bins[i];

		while (old < old_end && old->index < bin.index)
			old++;
		if (old < old_end && old->index == bin.index)
			bin.count -= min_u64(bin.count, old++->count);
		bins[count] = bin;
		count += bin.count != 0;
		samples += bin.count;
	}
	histogram->count = samples;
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
	set_squares(histogram, u128_sub(histogram->squares, earlier->squares),
		    histogram->has_squares && earlier->has_squares);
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
