#include "ctl/prometheus/buckets.h"

#include <math.h>

#include "tests/harness.h"

#define TRIALS 200
#define SAMPLES 100

static struct row random_row(struct layout layout)
{
	static const uint64_t rates[] = { 24000000, 54000000, 1000000000, 2445405123 };

	return (struct row){ .kind = KIND_TIME,
			     .clock = CLK_TICKS,
			     .hz = rates[random_below(ARRAY_SIZE(rates))],
			     .histogram.layout = layout };
}

static struct layout random_layout(void)
{
	if (random_below(2))
		return (struct layout){ 0 };
	return (struct layout){ 1 + (uint32_t)random_below(100), 1 + (random_magnitude() >> 34) };
}

static double count_within(const struct row *row, size_t bucket)
{
	struct buckets buckets = { 0 };
	double count = 0;

	buckets_add(&buckets, row);
	for (size_t i = 0; i <= bucket; i++)
		count += buckets.counts[i];
	return count;
}

START_TEST(bounds_run_one_two_five)
{
	ck_assert_uint_eq(bucket_bound(0), 1);
	ck_assert_uint_eq(bucket_bound(4), 20);
	ck_assert_uint_eq(bucket_bound(8), 500);
	ck_assert_uint_eq(bucket_bound(BOUND_COUNT - 1), 1000000000000);
}
END_TEST

/* Only the samples in the one bin that a bound cuts may be on its wrong side. */
START_TEST(counts_are_right_to_one_bin)
{
	for (int trial = 0; trial < TRIALS; trial++) {
		struct row row = random_row(random_layout());
		struct layout layout = row.histogram.layout;
		size_t bucket = (size_t)random_below(BOUND_COUNT);
		uint64_t limit = (uint64_t)((double)bucket_bound(bucket) * (double)row.hz / 1e9);
		double surely = 0, perhaps = 0, seconds = 0;
		struct buckets buckets = { 0 };

		for (int i = 0; i < SAMPLES; i++) {
			uint64_t value = limit - limit / 16 + random_below(limit / 8 + 2);
			uint32_t bin = layout_bin(layout, value);

			ck_assert_int_eq(histogram_add(&row.histogram, value, 1), 0);
			surely += layout_bin_high(layout, bin) <= limit;
			perhaps += layout_bin_low(layout, bin) <= limit;
			seconds += (double)value / (double)row.hz;
		}
		ck_assert_double_ge(count_within(&row, bucket), surely);
		ck_assert_double_le(count_within(&row, bucket), perhaps);
		ck_assert_double_eq(count_within(&row, BOUND_COUNT), SAMPLES);
		buckets_add(&buckets, &row);
		ck_assert_double_le(fabs(buckets.sum / 1e9 - seconds), seconds * 1e-12);
		row_clear(&row);
	}
}
END_TEST

START_TEST(no_bucket_falls_as_samples_arrive)
{
	for (int trial = 0; trial < TRIALS; trial++) {
		struct row row = random_row(random_layout());
		struct buckets before = { 0 };

		for (int i = 0; i < SAMPLES; i++) {
			struct buckets after = { 0 };
			bool fell = false;

			histogram_add(&row.histogram, random_magnitude() >> 20, 1);
			buckets_add(&after, &row);
			for (size_t bucket = 0; bucket <= BOUND_COUNT; bucket++)
				fell |= after.counts[bucket] < before.counts[bucket];
			ck_assert(!fell);
			before = after;
		}
		row_clear(&row);
	}
}
END_TEST

START_TEST(a_value_equal_to_a_bound_is_within_it)
{
	for (size_t bucket = 0; bucket < BOUND_COUNT; bucket++) {
		struct row row = { .kind = KIND_VALUES };
		struct buckets buckets = { 0 };

		histogram_add(&row.histogram, bucket_bound(bucket), 1);
		buckets_add(&buckets, &row);
		ck_assert_double_eq(buckets.counts[bucket], 1);
		row_clear(&row);
	}
}
END_TEST

START_TEST(an_overflowed_sum_is_not_a_number)
{
	struct row row = { .kind = KIND_VALUES };
	struct buckets buckets = { 0 };

	histogram_add(&row.histogram, UINT64_MAX, 2);
	buckets_add(&buckets, &row);
	ck_assert(isnan(buckets.sum));
	ck_assert_double_eq(buckets.counts[BOUND_COUNT], 2);
	row_clear(&row);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("buckets", bounds_run_one_two_five, counts_are_right_to_one_bin,
			no_bucket_falls_as_samples_arrive, a_value_equal_to_a_bound_is_within_it,
			an_overflowed_sum_is_not_a_number);
}
