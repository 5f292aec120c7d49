#include "ctl/diff/estimate.h"

#include <math.h>

#include "common/abi/names.h"
#include "tests/harness.h"

#define RUNS_MAX 30
#define TRIALS 2000

static double random_unit(void)
{
	return ((double)random_below(1 << 30) + 0.5) / (1 << 30);
}

static double random_normal(void)
{
	return sqrt(-2 * log(random_unit())) * cos(2 * M_PI * random_unit());
}

/* Runs around `centre`, of which a share are disturbed and take up to twice as long. */
static struct estimate simulate(size_t runs, double centre, double deviation, double disturbed)
{
	double values[RUNS_MAX];

	for (size_t i = 0; i < runs; i++) {
		values[i] = centre + deviation * random_normal();
		if (random_unit() < disturbed)
			values[i] *= 1 + random_unit();
	}
	return estimate_from_runs(values, runs);
}

START_TEST(student_bounds_match_the_tables)
{
	static const struct {
		double risk;
		size_t degrees;
		double bound;
	} known[] = {
		{ 0.05, 1, 12.706 }, { 0.05, 2, 4.303 },    { 0.05, 3, 3.182 },
		{ 0.05, 10, 2.228 }, { 0.01, 5, 4.032 },    { 0.001, 9, 4.781 },
		{ 0.10, 30, 1.697 }, { 0.05, 1000, 1.962 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		ck_assert_double_eq_tol(student_bound(known[i].risk, known[i].degrees),
					known[i].bound, 0.001);
}
END_TEST

START_TEST(a_worked_example)
{
	/*
	 * Winsorized, it is 2 2 3 4 4: squares of 4 about its mean, over 3 * 2 for the runs kept.
	 */
	struct estimate estimate = estimate_from_runs((double[]){ 100, 3, 1, 4, 2 }, 5);

	ck_assert_double_eq(estimate.value, 3);
	ck_assert_double_eq_tol(estimate.variance, 4.0 / 6, 1e-12);
	ck_assert_double_eq_tol(estimate_margin(estimate, estimate, 0.05), 2.776 * sqrt(8.0 / 6),
				0.001);
}
END_TEST

START_TEST(equal_runs_are_exact_and_a_fifth_may_be_wild)
{
	for (int trial = 0; trial < TRIALS; trial++) {
		double values[RUNS_MAX];
		double usual = (double)random_magnitude() / 3;
		size_t runs = 2 + (size_t)random_below(RUNS_MAX - 1);

		for (size_t i = 0; i < runs; i++)
			values[i] = i < runs / 5 ? (double)random_magnitude() : usual;

		struct estimate estimate = estimate_from_runs(values, runs);

		ck_assert(estimate.value == usual &&
			  estimate_margin(estimate, estimate, 0.05) == 0);
	}
}
END_TEST

/* For any number of runs and unequal noise, and with intervals no wider than they need be. */
START_TEST(intervals_miss_as_often_as_they_say)
{
	int misses = 0;

	for (int trial = 0; trial < 2 * TRIALS; trial++) {
		struct estimate old = simulate(3 + (size_t)random_below(20), 100, 1, 0);
		struct estimate new =
			simulate(3 + (size_t)random_below(20), 110, 0.3 + 3 * random_unit(), 0);

		misses += fabs(new.value - old.value - 10) > estimate_margin(old, new, 0.05);
	}
	ck_assert_double_eq_tol(misses / (2.0 * TRIALS), 0.05, 0.02);
}
END_TEST

START_TEST(ten_percent_shows_through_noise_and_disturbed_runs)
{
	int caught = 0;

	for (int trial = 0; trial < TRIALS; trial++) {
		struct estimate old = simulate(10, 100, 2, 0.05);
		struct estimate new = simulate(10, 110, 2, 0.05);

		caught += new.value - old.value > fmax(5, estimate_margin(old, new, 0.05 / 10));
	}
	ck_assert_int_ge(caught, TRIALS * 18 / 20);
}
END_TEST

#define PAIRS_MAX 150

/* A machine that drifts, has two speeds and stalls. The second run of a pair is always slower. */
static double simulate_pair(double *speed, double rise)
{
	double runs[2];
	size_t new = (size_t)random_below(2);

	for (size_t turn = 0; turn < 2; turn++) {
		if (random_unit() < 0.1)
			*speed = random_below(2) ? 1 : 1.4;
		runs[turn] = *speed * (1 + 0.02 * random_normal() + 0.01 * (double)turn);
		if (random_unit() < 0.05)
			runs[turn] *= 1 + random_unit();
	}
	return runs[new] * (1 + rise) - runs[!new];
}

/* Looks after every pair. Gives 1 or -1 for the side of zero that an interval fell on, or 0. */
static int look_until_clear(double rise, double risk)
{
	double differences[PAIRS_MAX], speed = 1;

	for (size_t count = 1; count <= PAIRS_MAX; count++) {
		differences[count - 1] = simulate_pair(&speed, rise);

		struct interval interval = estimate_from_pairs(differences, count, risk);

		if (interval.low > 0 || interval.high < 0)
			return interval.low > 0 ? 1 : -1;
	}
	return 0;
}

/* The lower bound shows that the intervals are not uselessly wide. */
START_TEST(looking_after_every_pair_keeps_within_the_risk)
{
	int misses = 0;

	for (int trial = 0; trial < TRIALS / 2; trial++)
		misses += look_until_clear(0, 0.05) != 0;
	ck_assert_int_le(misses, TRIALS / 2 / 20);
	ck_assert_int_ge(misses, TRIALS / 2 / 200);
}
END_TEST

START_TEST(three_percent_shows_in_pairs_on_a_machine_that_varies_by_forty)
{
	int caught = 0;

	for (int trial = 0; trial < TRIALS / 10; trial++)
		caught += look_until_clear(0.03, 0.05 / 4) > 0;
	ck_assert_int_ge(caught, TRIALS / 10 * 18 / 20);
}
END_TEST

/* 2^7 / 8 is short of 20 and 2^8 / 9 is not. With one of 12 out, 2^12 / (13 * 12) is 26. */
START_TEST(a_worked_example_of_pairs)
{
	double differences[] = { 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, -100 };
	struct interval interval = estimate_from_pairs(differences, 12, 0.05);

	ck_assert(interval.centre == 6.5 && interval.low == 2 && interval.high == 11);
	ck_assert(!pairs_suffice(7, 0.05) && pairs_suffice(8, 0.05));
	ck_assert(isinf(estimate_from_pairs(differences, 7, 0.05).high));
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("estimate", student_bounds_match_the_tables, a_worked_example,
			equal_runs_are_exact_and_a_fifth_may_be_wild,
			intervals_miss_as_often_as_they_say,
			ten_percent_shows_through_noise_and_disturbed_runs,
			looking_after_every_pair_keeps_within_the_risk,
			three_percent_shows_in_pairs_on_a_machine_that_varies_by_forty,
			a_worked_example_of_pairs);
}
