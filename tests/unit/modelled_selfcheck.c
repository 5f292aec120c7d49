/* The real self-check, on a model of the x86 kernel. */
#include <string.h>

#include "common/clock/assess.h"
#include "common/clock/selfcheck.h"
#include "ctl/status/advice.h"
#include "tests/harness.h"
#include "tests/unit/x86_kernel.h"

#define HISTORIES 50
#define TRAP_NS 1500

static struct clock_info clocks[CLK_COUNT];
static const struct clock_info *const cycles = &clocks[CLK_CYCLES];

static void boot(void)
{
	if (!ARCH_READS_PMU)
		skip_test("no hardware: counters that programs can read on this kind of CPU");
	kernel_boot();
	kernel.rdpmc_ns = 10;
	kernel.syscall_ns = 80;
	kernel.register_write_ns = 60;
}

/* Gives what `auto` then chooses. */
static enum clock_id check(void)
{
	struct counter_recipe recipe = kernel_cycles_recipe();

	self_check(&recipe, clocks);
	return choose_clock(clocks, CLK_NONE, true);
}

START_TEST(a_sound_pmu_passes_whatever_happens_during_the_check)
{
	for (int history = 0; history < HISTORIES; history++) {
		boot();
		kernel.core_kinds = 1 + (unsigned)random_below(2);
		kernel.max_period = random_below(2) ? kernel.max_period : 100000;
		kernel.pinned_on_cpu = (unsigned)random_below(MODEL_COUNTERS);
		kernel.flexible_on_cpu = (unsigned)random_below(10);
		kernel.flexible_on_task = (unsigned)random_below(10);
		kernel.interrupts_before_mmap = random_below(2);
		kernel.disturbance_odds = 200;
		ck_assert_int_eq(check(), CLK_CYCLES);
		ck_assert_uint_eq(cycles->read_ps, kernel.rdpmc_ns * 1000);
		ck_assert_uint_eq(cycles->overhead, kernel.rdpmc_ns * MODEL_CYCLES_PER_NS);
	}
}
END_TEST

START_TEST(the_cost_of_a_switch_leaves_out_the_system_calls_that_measure_it)
{
	boot();
	check();
	ck_assert_uint_eq(cycles->switch_ns - clocks[CLK_CPUTICKS].switch_ns,
			  8 * kernel.register_write_ns);

	struct clock_info before = *cycles;

	kernel.syscall_ns *= 10;
	check();
	ck_assert_uint_eq(cycles->switch_ns, before.switch_ns);
	ck_assert_uint_gt(cycles->thread_ns, before.thread_ns);
	ck_assert_uint_eq(clocks[CLK_TICKS].switch_ns + clocks[CLK_TICKS].thread_ns, 0);
}
END_TEST

START_TEST(a_counter_that_traps_at_each_switch_is_given_only_by_name)
{
	boot();
	kernel.register_write_ns = TRAP_NS;
	ck_assert_int_eq(check(), CLK_CPUTICKS);
	ck_assert_int_eq(choose_clock(clocks, CLK_CYCLES, true), CLK_CYCLES);
	ck_assert_ptr_nonnull(strstr(advise_on_counter(cycles->support).cause, "each switch"));
}
END_TEST

START_TEST(a_counter_that_traps_or_is_stuck_or_unreadable_is_passed_over)
{
	boot();
	kernel.rdpmc_ns = TRAP_NS;
	ck_assert_int_eq(check(), CLK_CPUTICKS);
	ck_assert_int_eq(cycles->support.cause, CAUSE_SLOW);
	boot();
	kernel.counters_are_stuck = true;
	ck_assert_int_eq(check(), CLK_CPUTICKS);
	ck_assert_int_eq(cycles->support.cause, CAUSE_IMPLAUSIBLE);
	boot();
	kernel.rdpmc_is_off = true;
	ck_assert_int_eq(check(), CLK_CPUTICKS);
	ck_assert(cycles->support.usable && cycles->support.by_read);
}
END_TEST

START_TEST(a_pmu_that_is_taken_is_called_so_and_tried_again)
{
	boot();
	kernel.pinned_on_cpu = MODEL_COUNTERS;

	struct counter_recipe recipe = kernel_cycles_recipe();

	ck_assert_int_eq(check(), CLK_CPUTICKS);
	ck_assert(self_check_again(&recipe, clocks));
	ck_assert_int_eq(cycles->support.cause, CAUSE_TAKEN);
	ck_assert_ptr_nonnull(strstr(advise_on_counter(cycles->support).remedy, "tries again"));
	kernel.pinned_on_cpu = 0;
	ck_assert(self_check_again(&recipe, clocks));
	ck_assert_int_eq(choose_clock(clocks, CLK_NONE, true), CLK_CYCLES);
	ck_assert(!self_check_again(&recipe, clocks));
}
END_TEST

START_TEST(guests_are_left_out_where_the_pmu_must_and_not_where_it_cannot)
{
	boot();
	kernel.excludes = MUST_EXCLUDE_GUESTS;
	ck_assert_int_eq(check(), CLK_CYCLES);
	kernel.excludes = EXCLUDES_NOTHING;
	ck_assert_int_eq(check(), CLK_CYCLES);
}
END_TEST

START_TEST(a_hybrids_events_are_opened_again_if_the_thread_ran_in_between)
{
	uint64_t first[3], second[3];
	int fds[PMUS_MAX];

	kernel_boot();
	kernel.core_kinds = 2;
	kernel.opens_while_running = 1;

	struct counter_recipe recipe = kernel_cycles_recipe();

	ck_assert_int_eq(counter_open_all(&recipe, gettid(), false, fds), 0);
	kernel_run(5000);
	ck_assert_int_gt(read(fds[0], first, sizeof(first)), 0);
	ck_assert_int_gt(read(fds[1], second, sizeof(second)), 0);
	ck_assert_uint_eq(first[1], second[1]);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("modelled self-check", a_sound_pmu_passes_whatever_happens_during_the_check,
			the_cost_of_a_switch_leaves_out_the_system_calls_that_measure_it,
			a_counter_that_traps_at_each_switch_is_given_only_by_name,
			a_counter_that_traps_or_is_stuck_or_unreadable_is_passed_over,
			a_pmu_that_is_taken_is_called_so_and_tried_again,
			guests_are_left_out_where_the_pmu_must_and_not_where_it_cannot,
			a_hybrids_events_are_opened_again_if_the_thread_ran_in_between);
}
