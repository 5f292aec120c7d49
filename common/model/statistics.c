/* What a histogram says: its percentiles, its moments and its outliers. */
#include "common/base/saturate.h"
#include "common/model/histogram.h"

/* Four standard deviations, were the samples normally distributed. */
#define OUTLIER_DEVIATIONS 6
/* When most samples are equal they have no deviation, yet an eighth more is no outlier. */
#define OUTLIER_FRACTION 8

static bool holds_only_an_extreme(const struct histogram *histogram, size_t place)
{
	return histogram->bins[place].count == 1 && !histogram->extremes_binned &&
	       (place == 0 || place == histogram->bin_count - 1);
}

uint64_t histogram_bin_value(const struct histogram *histogram, size_t place)
{
	struct range range = histogram_bin_range(histogram, place);

	if (holds_only_an_extreme(histogram, place))
		return place ? range.high : range.low;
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

/* How far a sample can be from the value that stands for it. */
static double bin_error(const struct histogram *histogram, size_t place)
{
	if (holds_only_an_extreme(histogram, place))
		return 0;
	return (double)(histogram_bin_value(histogram, place) -
			histogram_bin_range(histogram, place).low);
}

/* Of the first bins, from the values that stand for them. */
static struct moments binned_moments(const struct histogram *histogram, size_t bin_count)
{
	struct moments moments = { 0 };
	double squares = 0, errors = 0;

	for (size_t i = 0; i < bin_count; i++) {
		double weight = (double)histogram->bins[i].count;
		double distance = (double)histogram_bin_value(histogram, i) - moments.mean;
		double before = (double)moments.count;

		moments.count += histogram->bins[i].count;
		moments.mean += distance * (weight / (double)moments.count);
		squares += distance * distance * before * (weight / (double)moments.count);
		errors += weight * bin_error(histogram, i) * bin_error(histogram, i);
	}
	if (moments.count) {
		moments.deviation = square_root(squares / (double)moments.count);
		moments.error = square_root(errors / (double)moments.count);
	}
	return moments;
}

/* With m the mean rounded down and r the remainder, sum((x - m)^2) = sum(x^2) - m * (sum + r). */
static struct u128 centering_term(const struct histogram *histogram)
{
	uint64_t mean = histogram->sum / histogram->count;

	return u128_add(u128_product(mean, histogram->sum),
			u128_product(mean, histogram->sum % histogram->count));
}

struct u128 histogram_centered_squares(const struct histogram *histogram)
{
	return u128_sub(histogram->squares, centering_term(histogram));
}

void histogram_set_centered_squares(struct histogram *histogram, struct u128 centered)
{
	histogram->squares = u128_add(centered, centering_term(histogram));
	histogram->has_squares = true;
}

/* The large terms cancel in integers, so a tiny spread around a huge mean loses nothing. */
static struct moments exact_moments(const struct histogram *histogram)
{
	double count = (double)histogram->count;
	double fraction = (double)(histogram->sum % histogram->count) / count;
	double squares = u128_to_double(histogram_centered_squares(histogram));

	return (struct moments){ .count = histogram->count,
				 .mean = (double)histogram->sum / count,
				 .deviation = square_root(squares / count - fraction * fraction) };
}

double histogram_mean(const struct histogram *histogram)
{
	if (histogram->sum_overflowed)
		return binned_moments(histogram, histogram->bin_count).mean;
	return histogram->count ? (double)histogram->sum / (double)histogram->count : 0;
}

struct moments histogram_moments(const struct histogram *histogram)
{
	if (histogram->count && histogram->has_squares)
		return exact_moments(histogram);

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

/* Takes the bins from `kept` on out of the totals, if each of their samples is known. */
static bool remove_outliers(struct histogram *totals, size_t kept)
{
	for (size_t i = kept; i < totals->bin_count; i++) {
		uint64_t value = histogram_bin_value(totals, i);
		uint64_t sum = saturating_mul(value, totals->bins[i].count);

		if (bin_error(totals, i) > 0 || sum > totals->sum)
			return false;
		totals->count -= totals->bins[i].count;
		totals->sum -= sum;
		totals->squares = u128_sub(totals->squares, u128_product(value, sum));
	}
	return !totals->sum_overflowed;
}

struct moments histogram_trimmed(const struct histogram *histogram, uint64_t step)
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
	struct histogram rest = *histogram;

	/* Most often there is one outlier, the maximum. */
	if (!remove_outliers(&rest, kept))
		return moments;
	if (rest.has_squares)
		return exact_moments(&rest);
	moments.mean = histogram_mean(&rest);
	return moments;
}
