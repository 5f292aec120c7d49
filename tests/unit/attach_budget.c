/* The budget of attach's kernel probes, with costs and times that are given, not measured. */
#include "common/abi/names.h"
#include "common/clock/timer.h"
#include "ctl/attach/budget.h"
#include "tests/harness.h"

#define FIVE_PERCENT 50000
#define CHECK_NS (20 * NS_PER_MS)

enum {
	BUSY,
	CALM,
	NAMED,
	FUNCTIONS
};

/* Each function has an entry and an exit. */
static struct function functions[FUNCTIONS] = { [NAMED].is_pinned = true };
static struct probe probes[2 * FUNCTIONS];
static struct site sites[2 * FUNCTIONS];
static uint64_t calls_seen[2 * FUNCTIONS];
static const struct plan plan = { functions, FUNCTIONS, probes, ARRAY_SIZE(probes), 0 };
static struct probe_budget budget;

static void start(uint64_t call_ns)
{
	for (uint32_t i = 0; i < ARRAY_SIZE(probes); i++) {
		probes[i] = (struct probe){ .site.function = i / 2, .routine = i - i % 2 };
		sites[i] = probes[i].site;
		calls_seen[i] = 0;
	}
	budget = (struct probe_budget){ &plan, sites, { call_ns }, calls_seen, 0, 0 };
}

/* Until the next check, a function's calls cost at most so many thousandths of the time. */
static void spend(size_t function, uint64_t permille)
{
	sites[2 * function].calls += CHECK_NS * permille / 1000 / budget.call_ns[0];
}

static bool check(uint32_t ppm)
{
	return budget_check(&budget, ppm, budget.checked_ns + CHECK_NS);
}

static bool is_off(size_t function)
{
	ck_assert_uint_eq(sites[2 * function].is_off, sites[2 * function + 1].is_off);
	return sites[2 * function].is_off;
}

static uint64_t any_call_ns(void)
{
	return 500 + random_below(50000);
}

START_TEST(only_the_busy_function_goes_however_long_its_probes_linger)
{
	for (int round = 0; round < 100; round++) {
		start(any_call_ns());
		for (int i = 0; i < 100; i++) {
			spend(BUSY, 900);
			spend(CALM, 40);
			ck_assert(check(FIVE_PERCENT) == !i);
		}
		ck_assert(is_off(BUSY) && !is_off(CALM));
		ck_assert_uint_eq(budget.spent_ns,
				  (sites[0].calls + sites[2].calls) * budget.call_ns[0]);
	}
}
END_TEST

START_TEST(a_caller_goes_too_if_it_is_past_the_budget_by_itself)
{
	start(any_call_ns());
	spend(BUSY, 900);
	check(FIVE_PERCENT);
	for (int i = 0; i < 100; i++) {
		spend(CALM, 100);
		check(FIVE_PERCENT);
	}
	ck_assert(is_off(CALM));
}
END_TEST

START_TEST(a_named_function_stays_and_takes_no_cheap_one_out)
{
	start(any_call_ns());
	for (int i = 0; i < 1000; i++) {
		spend(NAMED, 900);
		spend(CALM, 5);
		spend(BUSY, 95);
		check(FIVE_PERCENT);
	}
	ck_assert(!is_off(NAMED) && !is_off(CALM) && is_off(BUSY));
}
END_TEST

START_TEST(nothing_goes_within_the_first_allowance_or_with_no_budget)
{
	start(1000);
	spend(BUSY, 500);
	ck_assert(!check(FIVE_PERCENT));
	spend(BUSY, 900);
	ck_assert(!check(0));
	spend(BUSY, 900);
	ck_assert(check(FIVE_PERCENT));
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("attach_budget", only_the_busy_function_goes_however_long_its_probes_linger,
			a_caller_goes_too_if_it_is_past_the_budget_by_itself,
			a_named_function_stays_and_takes_no_cheap_one_out,
			nothing_goes_within_the_first_allowance_or_with_no_budget);
}
