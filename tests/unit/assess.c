/* The self-check's judgement, on simulated readings. */
#include "common/clock/assess.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/status/advice.h"
#include "tests/harness.h"

#define PAIRS 256

/* A 3 GHz core that reads its counter in 10 ns. */
static const struct counter_trial healthy = {
	.direct = true,
	.could_be = true,
	.rounds = 200000,
	.counted = 210000,
	.elapsed_ns = 70000,
	.read_ps = 10000,
	.syscall_ps = 90000,
};

/* The clock that a thread gets on a machine whose cycle counters both did this. */
static enum clock_id clock_after(struct counter_trial trial, enum clock_id wanted, bool has_timer)
{
	const struct clock_info clocks[CLK_COUNT] = {
		[CLK_CYCLES].support = judge_trial(&trial),
		[CLK_CYCLES_USER].support = judge_trial(&trial),
		[CLK_CPUTICKS].support.usable = true,
		[CLK_TICKS].support.usable = true,
	};

	return choose_clock(clocks, wanted, has_timer);
}

static void assert_advised(struct counter_trial trial, const char *cause, const char *remedy)
{
	struct advice advice = advise_on_counter(judge_trial(&trial));

	ck_assert_ptr_nonnull(strstr(advice.cause, cause));
	ck_assert_ptr_nonnull(strstr(advice.remedy, remedy));
}

START_TEST(a_healthy_counter_is_chosen_even_if_its_trial_was_preempted)
{
	struct counter_trial preempted = healthy;

	preempted.elapsed_ns = 5000000000;
	ck_assert_int_eq(clock_after(healthy, CLK_NONE, true), CLK_CYCLES);
	ck_assert_int_eq(clock_after(preempted, CLK_NONE, true), CLK_CYCLES);
	for (enum clock_id wanted = CLK_CYCLES; wanted < CLK_COUNT; wanted++)
		ck_assert_int_eq(clock_after(healthy, wanted, true), wanted);
	ck_assert_ptr_null(advise_on_counter(judge_trial(&healthy)).cause);
}
END_TEST

START_TEST(a_counter_that_crawls_or_leaps_is_never_given)
{
	struct counter_trial crawling = healthy, backwards = healthy;

	crawling.elapsed_ns = 1000000000;
	crawling.counted = 400;
	backwards.counted = (uint64_t)-5;
	ck_assert_int_eq(clock_after(crawling, CLK_NONE, true), CLK_CPUTICKS);
	ck_assert_int_eq(clock_after(crawling, CLK_CYCLES, false), CLK_CPUTICKS);
	ck_assert_int_eq(clock_after(backwards, CLK_CYCLES, true), CLK_CPUTICKS);
	assert_advised(crawling, "does not advance plausibly", "hypervisor");
}
END_TEST

START_TEST(a_slow_counter_is_given_on_request_or_for_want_of_a_timer)
{
	struct counter_trial trapping = healthy, access_off = healthy, armv7 = healthy;

	trapping.read_ps = 1200000;
	access_off.direct = armv7.direct = armv7.could_be = false;

	const struct counter_trial slow[] = { trapping, access_off, armv7 };

	for (size_t i = 0; i < ARRAY_SIZE(slow); i++) {
		ck_assert_int_eq(clock_after(slow[i], CLK_NONE, true), CLK_CPUTICKS);
		ck_assert_int_eq(clock_after(slow[i], CLK_CYCLES, true), CLK_CYCLES);
		ck_assert_int_eq(clock_after(slow[i], CLK_NONE, false), CLK_CYCLES);
		ck_assert_int_eq(judge_trial(&slow[i]).by_read, !slow[i].direct);
	}
	assert_advised(trapping, "traps", "CYCLESTAT_CLOCK");
	assert_advised(access_off, "does not let programs read", "restart");
	assert_advised(armv7, "system call", "CYCLESTAT_CLOCK");
}
END_TEST

START_TEST(each_refusal_has_its_own_cause_and_remedy)
{
	assert_advised((struct counter_trial){ .error = -ENOENT }, "no such counter",
		       "virtual PMU");
	assert_advised((struct counter_trial){ .error = -EACCES }, "perf_event_paranoid",
		       "as root");
	assert_advised((struct counter_trial){ .error = -EPERM }, "seccomp", "container");
	assert_advised((struct counter_trial){ .error = -EMFILE }, "open files", "limits");
	ck_assert_int_eq(clock_after((struct counter_trial){ .error = -EPERM }, CLK_CYCLES, true),
			 CLK_CPUTICKS);
}
END_TEST

START_TEST(user_mode_cycles_stand_in_where_the_kernel_may_not_be_counted)
{
	struct clock_info clocks[CLK_COUNT] = {
		[CLK_CYCLES].support = support_of_errno(-EACCES),
		[CLK_CYCLES_USER].support = judge_trial(&healthy),
	};

	ck_assert_int_eq(choose_clock(clocks, CLK_NONE, true), CLK_CYCLES_USER);
	ck_assert_int_eq(choose_clock(clocks, CLK_CYCLES, true), CLK_CYCLES_USER);
	ck_assert_int_eq(choose_clock(clocks, CLK_CPUTICKS, true), CLK_TICKS);
}
END_TEST

static uint64_t stepped(double time, double step)
{
	return (uint64_t)((double)(uint64_t)(time / step) * step);
}

/* Regions of `least` to `least + spread` ticks, a few interrupted, on a clock with this step. */
static void simulate(uint64_t regions[PAIRS], double step, double least, double spread)
{
	for (size_t i = 0; i < PAIRS; i++) {
		double start = (double)random_below(1000000000) / 100;
		double length = least + spread * (double)random_below(1000) / 1000;

		if (!random_below(100))
			length += (double)random_below(100000);
		regions[i] = stepped(start + length, step) - stepped(start, step);
	}
}

START_TEST(a_clocks_step_is_found_whatever_a_reading_costs)
{
	uint64_t regions[PAIRS];

	for (int round = 0; round < 500; round++) {
		double cost = (double)random_below(60), step = 8 + (double)random_below(4000) / 100;

		simulate(regions, 1, cost, 100);
		ck_assert_uint_eq(judge_resolution(regions, PAIRS), 1);
		simulate(regions, step, cost, 100);
		ck_assert_double_eq_tol(judge_resolution(regions, PAIRS), step, 2);
	}
}
END_TEST

START_TEST(a_timer_slower_than_the_regions_has_a_step_of_one)
{
	uint64_t regions[PAIRS];

	for (int round = 0; round < 500; round++) {
		simulate(regions, 1, 0.3, (double)random_below(30) / 10);
		ck_assert_uint_eq(judge_resolution(regions, PAIRS), 1);
	}
}
END_TEST

START_TEST(an_empty_region_is_estimated_within_a_coarse_step)
{
	uint64_t regions[PAIRS];

	for (int round = 0; round < 500; round++) {
		double cost = 10 + (double)random_below(50);

		simulate(regions, 1, cost, 0);
		ck_assert_double_eq_tol(judge_overhead(regions, PAIRS, 1), cost, 0.5);
		simulate(regions, 24.45, cost, 0);
		ck_assert_double_eq_tol(judge_overhead(regions, PAIRS, 24), cost, 5);
	}
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("verdict", a_healthy_counter_is_chosen_even_if_its_trial_was_preempted,
			a_counter_that_crawls_or_leaps_is_never_given,
			a_slow_counter_is_given_on_request_or_for_want_of_a_timer,
			each_refusal_has_its_own_cause_and_remedy,
			user_mode_cycles_stand_in_where_the_kernel_may_not_be_counted,
			a_clocks_step_is_found_whatever_a_reading_costs,
			a_timer_slower_than_the_regions_has_a_step_of_one,
			an_empty_region_is_estimated_within_a_coarse_step);
}
