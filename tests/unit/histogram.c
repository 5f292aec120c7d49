/* Histograms against the samples themselves. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "ctl/format/bars.h"
#include "tests/unit/made_up.h"

#define ROUNDS 200
#define SAMPLES_MAX 2000

struct reference {
	uint64_t samples[SAMPLES_MAX]; /* ascending */
	size_t count;
	struct histogram histogram;
};

static int order_samples(const void *a, const void *b)
{
	return compare_u64(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* From a tight cluster to all magnitudes, with a sum that does not overflow. */
static void draw(struct reference *reference, struct layout layout)
{
	uint64_t base = random_magnitude() >> 13, spread = (random_magnitude() >> 13) + 1;
	bool scattered = random_below(2);

	reference->count = 1 + (size_t)random_below(random_below(2) ? SAMPLES_MAX : 12);
	reference->histogram = (struct histogram){ .layout = layout };
	for (size_t i = 0; i < reference->count; i++) {
		reference->samples[i] =
			scattered ? random_magnitude() >> 12 : base + random_below(spread);
		add_samples(&reference->histogram, reference->samples[i], 1);
	}
	qsort(reference->samples, reference->count, sizeof(uint64_t), order_samples);
}

static struct histogram histogram_of(const uint64_t *samples, size_t count)
{
	struct histogram histogram = { 0 };

	for (size_t i = 0; i < count; i++)
		add_samples(&histogram, samples[i], 1);
	return histogram;
}

static struct moments trim(const uint64_t *samples, size_t count)
{
	struct histogram histogram = histogram_of(samples, count);
	struct moments trimmed = histogram_trimmed(&histogram, 0);

	histogram_clear(&histogram);
	return trimmed;
}

#define TRIM(...) trim((uint64_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((uint64_t[]){ __VA_ARGS__ })))

START_TEST(totals_are_exact_and_percentiles_within_one_percent)
{
	static const uint32_t per_milles[] = { 0, 1, 100, 500, 900, 990, 999, 1000 };
	struct reference reference;
	struct histogram *histogram = &reference.histogram;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t sum = 0;

		draw(&reference, (struct layout){ 0 });
		for (size_t i = 0; i < reference.count; i++)
			sum += reference.samples[i];
		ck_assert_uint_eq(histogram->count, reference.count);
		ck_assert_uint_eq(histogram->sum, sum);
		ck_assert_uint_eq(histogram->min, reference.samples[0]);
		ck_assert_uint_eq(histogram->max, reference.samples[reference.count - 1]);
		for (size_t i = 0; i < ARRAY_SIZE(per_milles); i++) {
			size_t rank = (reference.count * per_milles[i] + 999) / 1000 ?: 1;
			double exact = (double)reference.samples[rank - 1];
			double found = (double)histogram_quantile(histogram, per_milles[i], 1000);

			ck_assert_double_le(fabs(found - exact), exact / 100);
		}
		histogram_clear(histogram);
	}
}
END_TEST

START_TEST(mean_is_exact_and_deviation_right_to_a_bin)
{
	struct reference reference;

	for (int round = 0; round < ROUNDS; round++) {
		double mean = 0, variance = 0;

		draw(&reference, (struct layout){ 0 });
		for (size_t i = 0; i < reference.count; i++)
			mean += (double)reference.samples[i] / (double)reference.count;
		for (size_t i = 0; i < reference.count; i++)
			variance += pow((double)reference.samples[i] - mean, 2) /
				    (double)reference.count;

		struct moments moments = histogram_moments(&reference.histogram);

		ck_assert_double_le(fabs(moments.mean - mean), mean * 1e-9);
		ck_assert_double_le(fabs(moments.deviation - sqrt(variance)),
				    sqrt(variance + mean * mean) / 100);
		histogram_clear(&reference.histogram);
	}
}
END_TEST

START_TEST(a_single_sample_is_every_percentile)
{
	struct histogram histogram = { .layout = { 10, 300 } };

	add_samples(&histogram, 1000, 1);
	for (uint32_t percent = 0; percent <= 100; percent++)
		ck_assert_uint_eq(histogram_quantile(&histogram, percent, 100), 1000);
	histogram_clear(&histogram);
}
END_TEST

START_TEST(a_percentile_in_the_overflow_bin_is_a_bound)
{
	struct histogram histogram = { .layout = { 4, 10 } };

	add_samples(&histogram, 5, 5);
	add_samples(&histogram, 70, 4);
	add_samples(&histogram, 900, 1);
	ck_assert(!histogram_quantile_overflows(&histogram, 50, 100));
	ck_assert(histogram_quantile_overflows(&histogram, 60, 100));
	ck_assert_uint_eq(histogram_quantile(&histogram, 60, 100), 40);
	ck_assert(!histogram_quantile_overflows(&histogram, 99, 100));
	ck_assert_uint_eq(histogram_quantile(&histogram, 99, 100), 900);
	histogram_clear(&histogram);
}
END_TEST

START_TEST(merging_equals_recording_together_and_subtracting_undoes_it)
{
	struct reference first, second;

	for (int round = 0; round < ROUNDS; round++) {
		struct layout layout = { (uint32_t)random_below(2) * 100, 0 };
		struct histogram merged, together;

		layout.divisor = layout.nbins ? 1 + (random_magnitude() >> 20) : 0;
		draw(&first, layout);
		draw(&second, layout);
		ck_assert_int_eq(histogram_copy(&merged, &first.histogram), 0);
		ck_assert_int_eq(histogram_copy(&together, &first.histogram), 0);
		ck_assert_int_eq(histogram_merge(&merged, &second.histogram), 0);
		for (size_t i = 0; i < second.count; i++)
			add_samples(&together, second.samples[i], 1);
		assert_same_histogram(&merged, &together);

		histogram_subtract(&merged, &first.histogram);
		ck_assert_uint_eq(layout_bin(layout, merged.min),
				  layout_bin(layout, second.histogram.min));
		ck_assert_uint_eq(layout_bin(layout, merged.max),
				  layout_bin(layout, second.histogram.max));
		if (merged.extremes_binned) {
			merged.min = second.histogram.min;
			merged.max = second.histogram.max;
			merged.extremes_binned = false;
		}
		assert_same_histogram(&merged, &second.histogram);
		histogram_clear(&first.histogram);
		histogram_clear(&second.histogram);
		histogram_clear(&merged);
		histogram_clear(&together);
	}
}
END_TEST

START_TEST(totals_saturate)
{
	struct histogram histogram = { 0 }, more = { 0 }, linear = { .layout = { 1, 1 } };

	add_samples(&histogram, UINT64_MAX, UINT64_MAX - 5);
	add_samples(&more, 1, 4);
	add_samples(&more, 2, 4);
	ck_assert_int_eq(histogram_merge(&histogram, &more), 0);
	ck_assert_uint_eq(histogram.count, UINT64_MAX);
	ck_assert_uint_eq(histogram.bins[0].count + histogram.bins[1].count, 5);
	ck_assert(histogram.sum_overflowed);
	ck_assert_uint_eq(histogram.sum, UINT64_MAX);
	ck_assert_double_eq_tol(histogram_mean(&histogram) / 0x1p64, 1, 0.01);
	ck_assert_uint_ge(histogram_quantile(&histogram, 999, 1000), UINT64_MAX / 100 * 99);
	ck_assert_int_eq(histogram_merge(&linear, &more), -EINVAL);
	histogram_clear(&histogram);
	histogram_clear(&more);
}
END_TEST

START_TEST(trimming_discards_outliers_among_ten_runs)
{
	struct moments one = TRIM(100, 100, 100, 100, 100, 100, 100, 100, 100, 10000);
	struct moments two = TRIM(100, 100, 100, 100, 100, 100, 100, 100, 9000, 10000);
	struct moments exact = TRIM(1001, 1001, 1002, 1002, 1003, 1003, 1004, 1004, 1007, 99999);

	ck_assert(one.count == 9 && one.mean == 100 && one.deviation == 0);
	ck_assert(two.count == 8 && two.mean == 100);
	ck_assert(exact.count == 9 && exact.mean == 1003);
}
END_TEST

START_TEST(trimming_keeps_ordinary_spread)
{
	struct histogram steps = { 0 };

	ck_assert_uint_eq(TRIM(100, 101, 102, 103, 100, 101, 102, 103, 100, 101).count, 10);
	ck_assert_uint_eq(TRIM(100, 100, 100, 100, 100, 100, 100, 100, 100, 103).count, 10);
	ck_assert_uint_eq(TRIM(24, 24, 24, 24, 24, 24, 49, 49, 49, 49).count, 10);
	ck_assert_uint_eq(TRIM(1, 100, 100, 100, 100, 100, 100, 100, 100, 100).count, 10);

	add_samples(&steps, 24, 90);
	add_samples(&steps, 49, 9);
	add_samples(&steps, 490, 1);
	ck_assert_uint_eq(histogram_trimmed(&steps, 24).count, 99);
	histogram_clear(&steps);
}
END_TEST

START_TEST(overhead_comes_off_each_sample_down_to_zero)
{
	struct histogram histogram = histogram_of((uint64_t[]){ 10, 20, 30, 1000 }, 4);

	ck_assert_uint_eq(total_less_overhead(&histogram, 0), 1060);
	ck_assert_uint_eq(total_less_overhead(&histogram, 25), 5 + 975);
	ck_assert_uint_eq(total_less_overhead(&histogram, 2000), 0);
	histogram_clear(&histogram);
}
END_TEST

START_TEST(bars_cover_the_samples_exactly)
{
	struct reference reference;
	struct bar bars[30];

	for (int round = 0; round < ROUNDS; round++) {
		size_t room = 4 + (size_t)random_below(ARRAY_SIZE(bars) - 3), next = 0;

		draw(&reference, round % 3
					 ? (struct layout){ 0 }
					 : (struct layout){ 200, 1 + (random_magnitude() >> 20) });

		size_t count = bars_make(&reference.histogram, bars, room);

		ck_assert_uint_le(count, room);
		for (size_t i = 0; i < count; i++) {
			size_t first = next;

			ck_assert_uint_eq(bars[i].range.low,
					  i ? bars[i - 1].range.high + 1 : reference.samples[0]);
			while (next < reference.count &&
			       reference.samples[next] <= bars[i].range.high)
				next++;
			ck_assert_uint_eq(bars[i].count, next - first);
		}
		ck_assert_uint_eq(next, reference.count);
		histogram_clear(&reference.histogram);
	}
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF(
		"histogram", totals_are_exact_and_percentiles_within_one_percent,
		mean_is_exact_and_deviation_right_to_a_bin, a_single_sample_is_every_percentile,
		a_percentile_in_the_overflow_bin_is_a_bound,
		merging_equals_recording_together_and_subtracting_undoes_it, totals_saturate,
		trimming_discards_outliers_among_ten_runs, trimming_keeps_ordinary_spread,
		overhead_comes_off_each_sample_down_to_zero, bars_cover_the_samples_exactly);
}
