/* The real library, with the real broker's counters, on a model of the x86 kernel. */
#include <cyclestat.h>
#include <string.h>

#include "daemon/broker/grant.h"
#include "tests/harness.h"
#include "tests/unit/simulated_daemon.h"
#include "tests/unit/x86_kernel.h"

#define HISTORIES 24
#define REGIONS 400
#define CYCLES_PER_SECOND (MODEL_CYCLES_PER_NS * NS_PER_SECOND)

static struct catalogue catalogue;
static struct cyclestat *region;
static struct cyclestat_figures figures;

static void boot(void)
{
	if (!ARCH_READS_PMU)
		skip_test("no hardware: counters that programs can read on this kind of CPU");
	kernel_boot();
}

/* The first grant brings a switch log, which the model leaves empty. */
static bool answer_ask(int fd, const struct message_ask *ask)
{
	struct message_ask with_log = *ask;
	struct offer offer = { 0 };

	with_log.flags |= figures.clock ? 0 : ASK_SWITCH_LOG;
	offer_open(&offer, &catalogue, &with_log, (pid_t)ask->tid);
	message_send(fd, &offer.grant, sizeof(offer.grant), offer.fds, offer.fd_count);
	return false;
}

static void start(void)
{
	catalogue.cycles_event = 0;
	catalogue.recipes[0] = kernel_cycles_recipe();
	catalogue.features.clocks[CLK_CYCLES].support.usable = true;
	catalogue.features.clocks[CLK_CYCLES].support.by_read = kernel.rdpmc_is_off;
	simulated_daemon_start(answer_ask);
	region = cyclestat_get("region");
	cyclestat_now();
	simulated_daemon_stop();
}

/* Fails unless the one region since the last call took that long or was dropped. Says which. */
static bool was_kept(uint64_t cycles)
{
	struct cyclestat_figures before = figures;

	ck_assert_int_eq(cyclestat_read(region, &figures), 0);
	ck_assert_str_eq(figures.clock, "cycles");
	ck_assert_uint_eq(figures.count + figures.dropped, before.count + before.dropped + 1);
	if (figures.count > before.count)
		ck_assert_uint_eq(figures.total - before.total, cycles);
	return figures.count > before.count;
}

/* As a span, or as a difference of stamps. */
static bool time_region(void (*work)(void))
{
	uint64_t cycles = kernel.cycles;

	if (random_below(2)) {
		struct cyclestat_span span = cyclestat_begin(region);

		work();
		cyclestat_end(&span);
	} else {
		uint64_t begun = cyclestat_now();

		work();
		cyclestat_record(region, cyclestat_now() - begun);
	}
	return was_kept(kernel.cycles - cycles);
}

static void brief_work(void)
{
	kernel_run(1000);
}

static void eventful_work(void)
{
	for (uint64_t steps = random_below(6); steps; steps--) {
		kernel_run(MODEL_CYCLES_PER_NS *
			   (1 + random_below(UINT64_C(1) << random_below(32))));
		if (random_below(2))
			kernel_disturb();
	}
}

static void boot_at_random(void)
{
	boot();
	kernel.core_kinds = 1 + (unsigned)random_below(2);
	kernel.max_period = random_below(2) ? kernel.max_period : INT32_MAX;
	kernel.interrupts_before_mmap = random_below(2);
	kernel.pinned_on_cpu = (unsigned)random_below(MODEL_COUNTERS);
	kernel.flexible_on_cpu = (unsigned)random_below(8);
	kernel.flexible_on_task = (unsigned)random_below(8);
}

/* Each history has a process of its own, and so needs a sequence of its own. */
static void choose_history(int number)
{
	for (int i = 0; i < 100000 * number; i++)
		random_u64();
}

START_TEST(every_sample_is_right_beside_events_that_take_turns)
{
	choose_history(_i);
	boot_at_random();
	start();
	kernel.disturbance_odds = 16;
	for (int i = 0; i < REGIONS; i++)
		ck_assert(time_region(eventful_work));
}
END_TEST

static void contested_work(void)
{
	eventful_work();
	if (!random_below(4))
		kernel.pinned_on_cpu = random_below(4) ? 0 : MODEL_COUNTERS;
	eventful_work();
	kernel_run(MODEL_CYCLES_PER_NS); /* no real thread gets from a switch to a stamp in none */
}

START_TEST(every_sample_is_right_or_dropped_where_others_pin_the_counters)
{
	choose_history(_i);
	boot_at_random();
	kernel.opens_while_running = (unsigned)random_below(1000);
	start();
	kernel.opens_while_running = 0;
	kernel.disturbance_odds = 4;
	for (int i = 0; i < REGIONS; i++) {
		time_region(contested_work);
		simulated_daemon_serve();
	}
	ck_assert_uint_gt(figures.count, 0);
}
END_TEST

/* A reading takes time here, so a sample lies between the work and the whole region. */
START_TEST(every_sample_by_system_call_is_right_or_dropped)
{
	choose_history(_i);
	boot_at_random();
	kernel.rdpmc_is_off = true;
	kernel.syscall_ns = 80;
	start();
	kernel.disturbance_odds = 64;
	for (int i = 0; i < REGIONS; i++) {
		struct cyclestat_figures before = figures;
		uint64_t whole = kernel.cycles;
		struct cyclestat_span span = cyclestat_begin(region);
		uint64_t work = kernel.cycles;

		eventful_work();
		work = kernel.cycles - work;
		cyclestat_end(&span);
		whole = kernel.cycles - whole;
		ck_assert_int_eq(cyclestat_read(region, &figures), 0);
		ck_assert_uint_le(figures.total - before.total, whole);
		ck_assert(figures.total - before.total >= work || figures.count == before.count);
		simulated_daemon_serve();
	}
	ck_assert_str_eq(figures.clock, "cycles");
	ck_assert_uint_eq(figures.count + figures.dropped, REGIONS);
	ck_assert_uint_le(figures.dropped, kernel.core_kinds > 1 ? REGIONS / 4 : 0);
}
END_TEST

START_TEST(an_interrupt_just_before_the_mapping_costs_nothing)
{
	boot();
	kernel.interrupts_before_mmap = true;
	kernel.opens_while_running = 2;
	start();

	struct cyclestat_span span = cyclestat_begin(region);

	kernel_run(600);
	kernel_switch(0);
	kernel_run(400);
	cyclestat_end(&span);
	ck_assert(was_kept(1000));
}
END_TEST

static void change_core(void)
{
	kernel_run(900);
	kernel_switch(!kernel.core_kind);
	kernel_run(900);
}

START_TEST(a_hybrids_events_that_began_apart_cost_one_sample)
{
	boot();
	kernel.core_kinds = 2;
	kernel.opens_while_running = 1000;
	start();
	time_region(change_core);
	for (int i = 0; i < 20; i++)
		ck_assert(time_region(change_core));
}
END_TEST

START_TEST(a_stamp_that_is_switched_out_at_every_attempt_gives_a_drop)
{
	boot();
	start();
	for (int i = 0; i < 100; i++) {
		kernel_run(500);
		kernel.disturbance_odds = 1;

		uint64_t begun = cyclestat_now();

		kernel.disturbance_odds = 0;
		kernel_run(1000);
		cyclestat_record(region, cyclestat_now() - begun);
		was_kept(1000);
	}
	ck_assert(figures.count && figures.dropped);
}
END_TEST

static void leap(void)
{
	kernel_run(600);
	kernel_corrupt(INT64_C(1) << 29);
	kernel_run(400);
}

START_TEST(a_sample_with_more_cycles_than_its_time_allows_is_dropped)
{
	boot();
	start();
	for (int i = 0; i < 20; i++) {
		uint64_t before = cyclestat_now();

		ck_assert(time_region(brief_work));
		ck_assert(!time_region(leap));
		ck_assert(time_region(brief_work));
		ck_assert_uint_lt(cyclestat_now() - before, 1000000);
		kernel_switch(0);
	}
}
END_TEST

START_TEST(a_counter_that_was_taken_is_replaced_once_the_pmu_is_free)
{
	boot();
	start();
	kernel_run(CYCLES_PER_SECOND);

	struct cyclestat_span across = cyclestat_begin(region);
	uint64_t before = cyclestat_now();

	for (unsigned pinned = MODEL_COUNTERS; pinned >= MODEL_COUNTERS - 1; pinned--) {
		kernel.pinned_on_cpu = pinned;
		kernel_switch(0);
		for (int i = 0; i < 6; i++) {
			kernel_run(CYCLES_PER_SECOND);
			time_region(brief_work);
			simulated_daemon_serve();
		}
		ck_assert_int_eq(time_region(brief_work), pinned < MODEL_COUNTERS);
	}
	cyclestat_end(&across);
	ck_assert(!was_kept(0));
	ck_assert_uint_gt(cyclestat_now(), before);
}
END_TEST

Suite *test_suite(void)
{
	Suite *suite =
		SUITE_OF("modelled reader", an_interrupt_just_before_the_mapping_costs_nothing,
			 a_hybrids_events_that_began_apart_cost_one_sample,
			 a_stamp_that_is_switched_out_at_every_attempt_gives_a_drop,
			 a_sample_with_more_cycles_than_its_time_allows_is_dropped,
			 a_counter_that_was_taken_is_replaced_once_the_pmu_is_free);
	TCase *histories = tcase_create("histories");

	tcase_add_loop_test(histories, every_sample_is_right_beside_events_that_take_turns, 0,
			    HISTORIES);
	tcase_add_loop_test(histories,
			    every_sample_is_right_or_dropped_where_others_pin_the_counters, 0,
			    HISTORIES);
	tcase_add_loop_test(histories, every_sample_by_system_call_is_right_or_dropped, 0,
			    HISTORIES);
	suite_add_tcase(suite, histories);
	return suite;
}
