#include "ctl/prometheus/buckets.h"

#include <math.h>

#include "ctl/prometheus/native.h"
#include "tests/harness.h"

#define TRIALS 200
#define SAMPLES 100

static struct bounds bounds;

static void choose_bounds(size_t per_decade)
{
	struct family family = family_describe(FAMILY_VALUES, NULL);

	bounds_fill(&bounds, &family, per_decade);
}

static void choose_random_bounds(void)
{
	choose_bounds(random_below(2) ? BOUNDS_PER_DECADE_DEFAULT : BOUNDS_PER_DECADE_MAX);
}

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

	buckets_add(&buckets, &bounds, row);
	for (size_t i = 0; i <= bucket; i++)
		count += buckets.counts[i];
	return count;
}

START_TEST(bounds_run_one_two_five)
{
	choose_bounds(BOUNDS_PER_DECADE_DEFAULT);
	ck_assert_uint_eq(bounds.values[0], 1);
	ck_assert_uint_eq(bounds.values[4], 20);
	ck_assert_uint_eq(bounds.values[8], 500);
	ck_assert_uint_eq(bounds.values[bounds.count - 1], 1000000000000);
}
END_TEST

START_TEST(finer_bounds_ascend_and_keep_the_coarser_ones)
{
	choose_bounds(BOUNDS_PER_DECADE_DEFAULT);
	for (size_t per_decade = 10; per_decade <= BOUNDS_PER_DECADE_MAX; per_decade *= 2) {
		const struct bounds coarser = bounds;
		size_t kept = 0;

		choose_bounds(per_decade);
		for (size_t i = 0; i < bounds.count; i++) {
			ck_assert(!i || bounds.values[i] > bounds.values[i - 1]);
			kept += bounds.values[i] == coarser.values[kept];
		}
		ck_assert_uint_eq(kept, coarser.count);
		ck_assert_uint_eq(bounds.values[bounds.count - 1 - per_decade], BOUND_HIGHEST / 10);
	}
}
END_TEST

/* Only the samples in the one bin that a bound cuts may be on its wrong side. */
START_TEST(counts_are_right_to_one_bin)
{
	for (int trial = 0; trial < TRIALS; trial++) {
		choose_random_bounds();

		struct row row = random_row(random_layout());
		struct layout layout = row.histogram.layout;
		size_t bucket = (size_t)random_below(bounds.count);
		uint64_t limit = (uint64_t)((double)bounds.values[bucket] * (double)row.hz / 1e9);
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
		ck_assert_double_eq(count_within(&row, bounds.count), SAMPLES);
		buckets_add(&buckets, &bounds, &row);
		ck_assert_double_le(fabs(buckets.sum / 1e9 - seconds), seconds * 1e-12);
		row_clear(&row);
	}
}
END_TEST

START_TEST(no_bucket_falls_as_samples_arrive)
{
	for (int trial = 0; trial < TRIALS; trial++) {
		choose_random_bounds();

		struct row row = random_row(random_layout());
		struct buckets before = { 0 };

		for (int i = 0; i < SAMPLES; i++) {
			struct buckets after = { 0 };
			bool fell = false;

			histogram_add(&row.histogram, random_magnitude() >> 20, 1);
			buckets_add(&after, &bounds, &row);
			for (size_t bucket = 0; bucket <= bounds.count; bucket++)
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
	choose_bounds(BOUNDS_PER_DECADE_MAX);
	for (size_t bucket = 0; bucket < bounds.count; bucket++) {
		struct row row = { .kind = KIND_VALUES };
		struct buckets buckets = { 0 };

		histogram_add(&row.histogram, bounds.values[bucket], 1);
		buckets_add(&buckets, &bounds, &row);
		ck_assert_double_eq(buckets.counts[bucket], 1);
		row_clear(&row);
	}
}
END_TEST

START_TEST(an_overflowed_sum_is_not_a_number)
{
	struct row row = { .kind = KIND_VALUES };
	struct buckets buckets = { 0 };

	choose_random_bounds();
	histogram_add(&row.histogram, UINT64_MAX, 2);
	buckets_add(&buckets, &bounds, &row);
	ck_assert(isnan(buckets.sum));
	ck_assert_double_eq(buckets.counts[bounds.count], 2);
	row_clear(&row);
}
END_TEST

/* Wherever in its bucket Prometheus puts a quantile, it is within 2% of the sample. */
START_TEST(a_native_bucket_is_near_its_sample)
{
	for (int trial = 0; trial < TRIALS * SAMPLES; trial++) {
		struct row row = random_row((struct layout){ 0 });
		uint64_t value = random_magnitude() ?: 1;
		double seconds = (double)value / (double)row.hz;
		struct native native = { 0 };

		histogram_add(&row.histogram, value, 1);
		ck_assert(!native_add(&native, &row) && native.bucket_count == 1);
		ck_assert(exp2(ldexp(native.buckets[0].index, -NATIVE_SCHEMA)) < seconds * 1.02 &&
			  exp2(ldexp(native.buckets[0].index - 1, -NATIVE_SCHEMA)) >
				  seconds * 0.98);
		native_clear(&native);
		row_clear(&row);
	}
}
END_TEST

START_TEST(native_buckets_of_several_rows_ascend_and_hold_every_sample)
{
	struct native native = { 0 };

	for (uint64_t rows = 1; rows <= TRIALS; rows++) {
		struct row row = random_row(random_layout());
		bool ascend = true;

		for (int i = 0; i < SAMPLES; i++)
			histogram_add(&row.histogram, random_magnitude() >> 20, 1);
		ck_assert_int_eq(native_add(&native, &row), 0);

		uint64_t count = native.zero_count;

		for (size_t i = 0; i < native.bucket_count; i++) {
			ascend &= !i || native.buckets[i].index > native.buckets[i - 1].index;
			count += native.buckets[i].count;
		}
		ck_assert(ascend);
		ck_assert_uint_eq(count, rows * SAMPLES);
		ck_assert_uint_eq(native.count, count);
		row_clear(&row);
	}
	native_clear(&native);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("buckets", bounds_run_one_two_five, counts_are_right_to_one_bin,
			no_bucket_falls_as_samples_arrive, a_value_equal_to_a_bound_is_within_it,
			an_overflowed_sum_is_not_a_number,
			finer_bounds_ascend_and_keep_the_coarser_ones,
			a_native_bucket_is_near_its_sample,
			native_buckets_of_several_rows_ascend_and_hold_every_sample);
}
