/* What cyclestat_read() gives for known values. */
#include <math.h>
#include <unistd.h>

#define ENABLE_CYCLES_STATS
#include <cyclestat/cacao.h>

#include "tests/unit/library.h"

#define SAMPLES 20000

static int ascending(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void assert_percentile(uint64_t found, const uint64_t *sorted, size_t count, size_t permille)
{
	size_t rank = (count * permille + 999) / 1000;
	double exact = (double)sorted[rank - 1];

	ck_assert_msg(fabs((double)found - exact) <= exact / 100, "%zu/1000 of %zu: %g, not %g",
		      permille, count, (double)found, exact);
}

/* Two passes over distances from the first value, which doubles hold well. */
static double deviation_of(const uint64_t *sorted, size_t count)
{
	double mean = 0, squares = 0;

	for (size_t i = 0; i < count; i++)
		mean += (double)(sorted[i] - sorted[0]) / (double)count;
	for (size_t i = 0; i < count; i++)
		squares += pow((double)(sorted[i] - sorted[0]) - mean, 2);
	return sqrt(squares / (double)count);
}

static void assert_deviation(double found, double error, const uint64_t *sorted, size_t count)
{
	double exact = deviation_of(sorted, count);

	ck_assert_double_le(fabs(found - exact), error + exact * 1e-9);
}

static void assert_matches(struct cyclestat *stat, uint64_t *values, size_t count)
{
	struct cyclestat_figures figures = figures_of(stat);
	uint64_t sum = 0;

	ck_assert_uint_gt(count, 0);
	for (size_t i = 0; i < count; i++)
		if (__builtin_add_overflow(sum, values[i], &sum))
			sum = UINT64_MAX;
	ck_assert_uint_eq(figures.count, count);
	ck_assert_uint_eq(figures.total, sum);
	ck_assert_uint_eq(figures.last, values[count - 1]);
	qsort(values, count, sizeof(*values), ascending);
	ck_assert_uint_eq(figures.min, values[0]);
	ck_assert_uint_eq(figures.max, values[count - 1]);
	assert_deviation(figures.deviation, figures.deviation_error, values, count);
	assert_deviation(figures.trimmed_deviation, figures.trimmed_error, values,
			 count - (size_t)figures.discarded);
	ck_assert(sum == UINT64_MAX || figures.deviation_error == 0);
	ck_assert(sum == UINT64_MAX || count > 16 || figures.trimmed_error == 0);
	assert_percentile(figures.p50, values, count, 500);
	assert_percentile(figures.p90, values, count, 900);
	assert_percentile(figures.p99, values, count, 990);
	assert_percentile(figures.p999, values, count, 999);
}

START_TEST(seeded_values_match_an_exact_reference)
{
	static uint64_t values[SAMPLES];

	for (unsigned shift = 0; shift < 64; shift++) {
		size_t count = 1 + (size_t)random_below(SAMPLES >> random_below(14));
		char name[16];

		snprintf(name, sizeof(name), "values %u", shift);
		for (size_t i = 0; i < count; i++) {
			values[i] = random_magnitude() >> shift;
			cyclestat_record(cyclestat_get_values(name, "bytes"), values[i]);
		}
		assert_matches(cyclestat_get_values(name, "bytes"), values, count);
	}
}
END_TEST

START_TEST(each_trial_matches_its_own_reference)
{
	struct cyclestat *stat = cyclestat_get("trials");
	uint64_t values[50];

	for (int trial = 0; trial < 200; trial++) {
		size_t count = 1 + (size_t)random_below(50);
		uint64_t floor = random_magnitude() >> 8, spread = 1 + (random_magnitude() >> 8);

		ck_assert_int_eq(cyclestat_restart(stat), 0);
		assert_counts(stat, 0, 0);
		for (size_t i = 0; i < count; i++)
			cyclestat_record(stat, values[i] = floor + random_below(spread));
		assert_matches(stat, values, count);
	}
}
END_TEST

START_TEST(no_samples_give_zeros_and_one_is_every_figure)
{
	struct cyclestat *stat = cyclestat_get("single");
	struct cyclestat_figures figures = figures_of(stat);

	ck_assert_uint_eq(figures.count | figures.min | figures.p50 | figures.max, 0);
	ck_assert_double_eq(figures.mean, 0);
	cyclestat_record(stat, 1000);
	figures = figures_of(stat);
	ck_assert_str_eq(figures.clock, "ticks");
	ck_assert_uint_eq(figures.min, 1000);
	ck_assert_uint_eq(figures.p50, 1000);
	ck_assert_uint_eq(figures.p999, 1000);
	ck_assert_uint_eq(figures.max, 1000);
	ck_assert_double_eq(figures.deviation, 0);
}
END_TEST

START_TEST(the_extremes_are_kept_and_an_overflow_is_marked)
{
	struct cyclestat *stat = cyclestat_get_values("extreme", "bytes");
	uint64_t values[] = { UINT64_MAX, 0, UINT64_MAX, 1, UINT64_MAX };

	for (size_t i = 0; i < 5; i++)
		cyclestat_record(stat, values[i]);
	assert_matches(stat, values, 5);
	ck_assert_ptr_null(figures_of(stat).clock);
}
END_TEST

CYCLES_STATS_DECLARE(backwards, 10, 10)

START_TEST(a_negative_difference_of_stamps_is_dropped)
{
	uint64_t earlier = cyclestat_now();

	spin(100);
	CYCLES_STATS_COUNT(backwards, earlier - cyclestat_now());
	assert_counts(cyclestat_get_linear("backwards", 10, 10), 0, 1);
}
END_TEST

START_TEST(a_counter_that_overflows_is_marked)
{
	struct cyclestat *counter = cyclestat_get_counter("huge");

	cyclestat_count(counter, UINT64_MAX - 1);
	cyclestat_count(counter, 5);
	ck_assert_uint_eq(figures_of(counter).total, UINT64_MAX);
}
END_TEST

START_TEST(one_outlier_in_ten_runs_is_discarded)
{
	struct cyclestat *stat = cyclestat_get("kernel");

	for (int run = 0; run < 10; run++)
		cyclestat_record(stat, run == 3 ? 10000 : 100);

	struct cyclestat_figures figures = figures_of(stat);

	ck_assert_double_eq(figures.mean, 1090);
	ck_assert_double_eq_tol(figures.deviation, 2970, 1e-9);
	ck_assert_double_eq(figures.trimmed_mean, 100);
	ck_assert_double_eq(figures.trimmed_deviation, 0);
	ck_assert_uint_eq(figures.discarded, 1);
}
END_TEST

/* `steady` runs, all in one bin, and then `outliers` slow ones. */
static struct cyclestat_figures steady_trial(uint64_t steady, uint64_t outliers)
{
	struct cyclestat *stat = cyclestat_get("steady");

	ck_assert_int_eq(cyclestat_restart(stat), 0);
	for (uint64_t run = 0; run < steady + outliers; run++)
		cyclestat_record(stat, run < steady ? 50000 + 10 * (run % 10) : 900001 + 77 * run);
	return figures_of(stat);
}

START_TEST(steady_runs_have_their_deviation_or_a_mark)
{
	ck_assert_double_eq_tol(steady_trial(10, 0).deviation, sqrt(825), 1e-9);
	for (uint64_t outliers = 0; outliers <= 3; outliers++) {
		struct cyclestat_figures figures = steady_trial(10, outliers);

		ck_assert_double_eq(figures.trimmed_mean, 50045);
		ck_assert_double_eq_tol(figures.trimmed_deviation, sqrt(825), 1e-9);
		ck_assert_double_eq(figures.trimmed_error, 0);
	}
	ck_assert_double_eq_tol(steady_trial(1000, 1).trimmed_deviation, sqrt(825), 1e-9);
	ck_assert_double_gt(steady_trial(1000, 3).trimmed_error, sqrt(825));
}
END_TEST

static uint64_t phase, phase_seen;

/* Each phase has a range of its own. */
static void *record_phases(void *stat)
{
	for (uint64_t now, n = 0; (now = __atomic_load_n(&phase, __ATOMIC_ACQUIRE));) {
		cyclestat_record(stat, (now % 2 ? 1000000 : 1000) + n++ % 1000);
		__atomic_store_n(&phase_seen, now, __ATOMIC_RELEASE);
	}
	return NULL;
}

START_TEST(a_restart_beside_a_writer_forgets_the_extremes)
{
	struct cyclestat *stat = cyclestat_get("phases");
	pthread_t writer;

	phase = 1;
	ck_assert_int_eq(pthread_create(&writer, NULL, record_phases, stat), 0);
	for (uint64_t next = 2; next < 300; next++) {
		uint64_t least = next % 2 ? 1000000 : 1000;

		__atomic_store_n(&phase, next, __ATOMIC_RELEASE);
		while (__atomic_load_n(&phase_seen, __ATOMIC_ACQUIRE) != next)
			usleep(1);
		ck_assert_int_eq(cyclestat_restart(stat), 0);

		struct cyclestat_figures figures = figures_of(stat);

		ck_assert(!figures.count || (figures.min >= least * 99 / 100 &&
					     figures.max <= (least + 1000) * 101 / 100));
	}
	__atomic_store_n(&phase, 0, __ATOMIC_RELEASE);
	ck_assert_int_eq(pthread_join(writer, NULL), 0);
}
END_TEST

START_TEST(linear_percentiles_are_right_to_a_bin)
{
	struct cyclestat *stat = cyclestat_get_linear("linear", 95, 10);

	for (uint64_t value = 0; value < 1000; value++)
		cyclestat_record(stat, value);

	struct cyclestat_figures figures = figures_of(stat);

	ck_assert_uint_eq(figures.total, 999 * 1000 / 2);
	ck_assert_uint_eq(figures.p50 / 10, 49);
	ck_assert_uint_eq(figures.p90 / 10, 89);
	ck_assert_uint_ge(figures.p99, 950);
	ck_assert_uint_eq(figures.max, 999);
}
END_TEST

START_TEST(the_widest_linear_layout_works)
{
	struct cyclestat *stat = cyclestat_get_linear("wide", 65536, 1);

	for (uint64_t value = 0; value < 70000; value++)
		cyclestat_record(stat, value);
	assert_counts(stat, 70000, 0);
	ck_assert_uint_eq(figures_of(stat).p90, 62999);
}
END_TEST

START_TEST(work_adds_up_within_a_trial)
{
	struct cyclestat *stat = cyclestat_get_work("copy", "byte");

	for (int trial = 0; trial < 2; trial++) {
		ck_assert_int_eq(cyclestat_restart(stat), 0);
		for (uint64_t size = 1; size <= 100; size++) {
			struct cyclestat_span span = cyclestat_begin(stat);

			cyclestat_end_work(&span, size);
		}
		assert_counts(stat, 100, 0);
		ck_assert_uint_eq(figures_of(stat).work, 5050);
	}
}
END_TEST

START_TEST(a_counter_adds_up_and_restarts)
{
	struct cyclestat *counter = cyclestat_get_counter("hits");

	cyclestat_count(counter, 1);
	cyclestat_count(counter, UINT64_C(1) << 40);
	ck_assert_uint_eq(figures_of(counter).total, (UINT64_C(1) << 40) + 1);
	ck_assert_int_eq(cyclestat_restart(counter), 0);
	cyclestat_count(counter, 5);
	ck_assert_uint_eq(figures_of(counter).total, 5);
}
END_TEST

START_TEST(a_pool_follows_net_and_peak)
{
	struct cyclestat *pool = cyclestat_get_pool("buffers");
	uint64_t net = 0, peak = 0;

	for (int i = 0; i < 10000; i++) {
		uint64_t bytes = random_magnitude() >> 24;

		if (bytes <= net && random_below(2)) {
			cyclestat_freed(pool, bytes);
			net -= bytes;
		} else {
			cyclestat_allocated(pool, bytes);
			net += bytes;
			peak = net > peak ? net : peak;
		}
	}
	ck_assert_int_eq(figures_of(pool).net_bytes, (int64_t)net);
	ck_assert_uint_eq(figures_of(pool).peak_bytes, peak);
}
END_TEST

START_TEST(freeing_first_makes_no_huge_peak)
{
	struct cyclestat *pool = cyclestat_get_pool("inherited");

	cyclestat_freed(pool, 100);
	cyclestat_allocated(pool, 30);
	ck_assert_int_eq(figures_of(pool).net_bytes, -70);
	ck_assert_uint_eq(figures_of(pool).peak_bytes, 0);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF(
		"library figures", seeded_values_match_an_exact_reference,
		each_trial_matches_its_own_reference, no_samples_give_zeros_and_one_is_every_figure,
		the_extremes_are_kept_and_an_overflow_is_marked,

		a_negative_difference_of_stamps_is_dropped, a_counter_that_overflows_is_marked,
		one_outlier_in_ten_runs_is_discarded, steady_runs_have_their_deviation_or_a_mark,
		a_restart_beside_a_writer_forgets_the_extremes,
		linear_percentiles_are_right_to_a_bin, the_widest_linear_layout_works,
		work_adds_up_within_a_trial, a_counter_adds_up_and_restarts,
		a_pool_follows_net_and_peak, freeing_first_makes_no_huge_peak);
}
