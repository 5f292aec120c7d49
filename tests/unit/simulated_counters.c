/* What counters do on real hardware and no build machine will do to order. */
#include <cyclestat.h>
#include <string.h>

#include "common/clock/timer.h"
#include "libclient/readout.h"
#include "tests/harness.h"
#include "tests/unit/simulated.h"
#include "tests/unit/simulated_daemon.h"
#include <unistd.h>

/* A 32-bit program can read no wider counter. */
#define WIDE (sizeof(long) == 8 ? 48 : 32)
#define FRESH(width) ((UINT64_C(1) << ((width)-1)) + 1)

static struct cyclestat *region;
static struct cyclestat_span span;

static void start(int parts, uint16_t width)
{
	if (!ARCH_READS_PMU)
		skip_test("no hardware: counters that programs can read on this kind of CPU");
	simulation_start(parts, width);
	region = cyclestat_get("region");
	cyclestat_now();
	simulated_daemon_stop();
}

static void time_work(uint64_t cycles)
{
	span = cyclestat_begin(region);
	simulate_work(cycles);
	cyclestat_end(&span);
}

/* It lasts until the next call. */
static const struct row *only_row(void)
{
	static struct entry entry;

	ck_assert_int_eq(readout(region, &entry), 0);
	ck_assert_uint_eq(entry.row_count, 1);
	return entry.rows;
}

static void expect(uint64_t count, uint64_t sum, enum drop_reason reason, uint64_t drops)
{
	const struct row *row = only_row();

	ck_assert_int_eq(row->clock, CLK_CYCLES);
	ck_assert_uint_eq(row->hz, 0);
	ck_assert_uint_eq(row->histogram.count, count);
	ck_assert_uint_eq(row->histogram.sum, sum);
	for (unsigned i = 0; i < DROP_COUNT; i++)
		ck_assert_uint_eq(row->dropped[i], i == reason ? drops : 0);
}

static void expect_all(uint64_t count, uint64_t sum)
{
	expect(count, sum, DROP_COUNT, 0);
}

START_TEST(a_counter_that_wraps_in_a_region_is_right)
{
	start(1, 32);
	simulate_schedule(0, 0xffffff00);
	time_work(512);
	ck_assert_uint_eq(simulation.hardware, 0x100);
	expect_all(1, 512);
}
END_TEST

START_TEST(a_region_may_be_longer_than_the_counter_is_wide)
{
	start(1, 32);
	span = cyclestat_begin(region);
	for (int overflow = 0; overflow < 5; overflow++) {
		simulate_work(1000000000);
		simulate_schedule(0, FRESH(32));
	}
	cyclestat_end(&span);
	expect_all(1, 5000000000);
}
END_TEST

START_TEST(a_counter_that_is_gone_at_the_end_gives_a_drop)
{
	start(1, WIDE);
	time_work(70);
	span = cyclestat_begin(region);
	simulate_work(100);
	simulation.cycles[0]->index = 0; /* with the offset left as it was, near 2^47 */
	simulation.cycles[0]->lock += 2;
	cyclestat_end(&span);
	expect(1, 70, DROP_NOT_COUNTING, 1);
}
END_TEST

START_TEST(nothing_is_read_once_access_is_withdrawn)
{
	start(1, WIDE);
	for (int i = 0; i < 1000; i++)
		time_work(10);

	uint64_t reads = simulation.reads, last = cyclestat_now();

	simulation.cycles[0]->cap_user_rdpmc = 0;
	simulation.cycles[0]->lock += 2;
	for (int i = 0; i < 500; i++) {
		time_work(10);
		cyclestat_record(region, cyclestat_now() - last);
	}
	ck_assert_uint_eq(simulation.reads, reads + 1);
	ck_assert_uint_eq(cyclestat_now(), last);
	expect(1000, 10000, DROP_NOT_COUNTING, 1000);
}
END_TEST

static void lose_the_counter_for_a_while(void)
{
	simulate_work(500);
	simulate_schedule(-1, 0);
	simulate_uncounted_work(500);
	simulate_schedule(0, FRESH(WIDE));
}

START_TEST(a_region_that_was_half_counted_is_dropped)
{
	start(1, WIDE);
	span = cyclestat_begin(region);
	lose_the_counter_for_a_while();
	cyclestat_end(&span);
	time_work(30);
	expect(1, 30, DROP_NOT_COUNTING, 1);
}
END_TEST

START_TEST(so_is_a_difference_of_stamps)
{
	start(1, WIDE);

	uint64_t before = cyclestat_now();

	lose_the_counter_for_a_while();
	cyclestat_record(region, cyclestat_now() - before);
	before = cyclestat_now();
	simulate_work(30);
	cyclestat_record(region, cyclestat_now() - before);
	expect(1, 30, DROP_NOT_COUNTING, 1);
}
END_TEST

START_TEST(a_gap_while_a_span_is_paused_does_not_matter)
{
	start(1, WIDE);
	span = cyclestat_begin(region);
	simulate_work(10);
	cyclestat_pause(&span);
	lose_the_counter_for_a_while();
	cyclestat_resume(&span);
	simulate_work(5);
	cyclestat_end(&span);
	expect_all(1, 15);
}
END_TEST

START_TEST(cycles_count_on_every_kind_of_core)
{
	uint64_t sum = 0;

	start(2, WIDE);
	for (int i = 0; i < 200; i++) {
		span = cyclestat_begin(region);
		for (uint64_t moves = random_below(4); moves; moves--) {
			uint64_t cycles = random_below(1000000);

			simulate_schedule((int)random_below(2), FRESH(WIDE) + random_below(1000));
			simulate_work(cycles);
			sum += cycles;
		}
		cyclestat_end(&span);
	}
	expect_all(200, sum);
}
END_TEST

START_TEST(a_core_with_no_counter_gives_drops_and_never_zeroes)
{
	start(2, WIDE);
	simulate_schedule(-1, 0);
	for (int i = 0; i < 3; i++) {
		span = cyclestat_begin(region);
		simulate_uncounted_work(100);
		cyclestat_end(&span);
	}
	simulate_schedule(1, FRESH(WIDE));
	time_work(40);
	expect(1, 40, DROP_NOT_COUNTING, 3);
}
END_TEST

START_TEST(an_end_below_the_start_is_dropped)
{
	start(1, WIDE);
	time_work(1000);
	time_work(2000);
	span = cyclestat_begin(region);
	simulation.hardware -= 5;
	cyclestat_end(&span);
	expect(2, 3000, DROP_BACKWARDS, 1);
	ck_assert_uint_eq(only_row()->histogram.min, 1000);
	ck_assert_uint_eq(only_row()->histogram.max, 2000);
}
END_TEST

static void reload_the_register(void)
{
	simulate_schedule(0, FRESH(WIDE) + 123456);
}

START_TEST(a_switch_in_the_middle_of_a_read_is_noticed)
{
	start(1, WIDE);
	simulation.during_read = reload_the_register;
	span = cyclestat_begin(region);
	simulate_work(77);
	simulation.during_read = reload_the_register;
	cyclestat_end(&span);
	expect_all(1, 77);
}
END_TEST

START_TEST(a_counter_that_someone_else_holds_gives_a_labelled_fallback)
{
	struct entry entry = { 0 };

	simulation_start(1, WIDE);
	simulate_uncounted_work(1000);
	simulate_schedule(-1, 0);
	cyclestat_record(cyclestat_get("region"), 1);
	simulated_daemon_stop();
	ck_assert_int_eq(readout(NULL, &entry), 0);
	ck_assert_int_eq(entry.rows[0].clock, CLK_CPUTICKS);
	ck_assert_uint_eq(entry.note_count, 1);
	ck_assert_ptr_nonnull(strstr(entry.notes[0].text, cause_texts[CAUSE_TAKEN]));
	ck_assert_uint_eq(simulation.reads, 0);
	entry_clear(&entry);
}
END_TEST

START_TEST(with_no_bpf_the_time_off_is_known_and_its_split_is_not)
{
	start(1, WIDE);
	span = cyclestat_begin(region);
	for (int i = 0; i < 3; i++) {
		simulate_absence(1000, i == 0);
		reload_the_register();
	}
	cyclestat_end(&span);

	const struct row *row = only_row();

	ck_assert(row_is_watched(row));
	ck_assert_uint_eq(row->off_cpu.switches, 3);
	ck_assert_uint_eq(row->off_cpu.off_ns, 3000);
	ck_assert(!off_cpu_is_split(&row->off_cpu));
	ck_assert_uint_eq(row->slowest.off_cpu.off_ns, 3000);
}
END_TEST

START_TEST(the_time_off_is_right_when_the_log_has_wrapped)
{
	start(1, WIDE);
	simulate_absence(0, false);
	reload_the_register();
	span = cyclestat_begin(region);
	for (int i = 0; i < 5000; i++) {
		simulate_work(300);
		simulate_absence(1000, false);
	}
	reload_the_register();
	cyclestat_end(&span);
	ck_assert_uint_eq(only_row()->off_cpu.switches, 5000);
	ck_assert_uint_eq(only_row()->off_cpu.off_ns, 5000000);
}
END_TEST

static const struct row *row_on(const struct entry *entry, const char *name, enum clock_id clock)
{
	for (size_t i = 0; i < entry->row_count; i++)
		if (!strcmp(entry->rows[i].name, name) && entry->rows[i].clock == clock)
			return &entry->rows[i];
	ck_abort_msg("%s has no row on %s", name, clock_names[clock]);
}

START_TEST(a_late_counter_is_taken_and_nothing_is_mislabelled)
{
	struct entry entry = { 0 };
	uint64_t regions = 0;

	if (!ARCH_READS_PMU)
		skip_test("no hardware: counters that programs can read on this kind of CPU");
	simulation.is_slow = true;
	simulation_start(1, WIDE);
	region = cyclestat_get("region");
	struct cyclestat *across = cyclestat_get("across");

	struct cyclestat_span open = cyclestat_begin(across);
	uint64_t stamp = cyclestat_now();

	simulated_daemon_stop();
	time_work(0);
	sem_post(&simulation.answers);
	for (; !simulation.reads; regions++, usleep(200))
		time_work(0);
	time_work(1000000000000);
	cyclestat_end(&open);
	cyclestat_record(across, cyclestat_now() - stamp);

	ck_assert_int_eq(readout(NULL, &entry), 0);
	ck_assert_uint_eq(entry.row_count, 3);
	ck_assert_uint_eq(row_on(&entry, "across", CLK_CPUTICKS)->histogram.count, 2);
	ck_assert_uint_lt(row_on(&entry, "across", CLK_CPUTICKS)->histogram.max, 1000000000000);
	ck_assert_uint_gt(row_on(&entry, "region", CLK_CYCLES)->histogram.sum, 0);
	ck_assert_uint_eq(row_on(&entry, "region", CLK_CYCLES)->histogram.count +
				  row_on(&entry, "region", CLK_CPUTICKS)->histogram.count,
			  regions + 2);
	entry_clear(&entry);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF(
		"simulated counters", a_counter_that_wraps_in_a_region_is_right,
		a_region_may_be_longer_than_the_counter_is_wide,
		a_counter_that_is_gone_at_the_end_gives_a_drop,
		nothing_is_read_once_access_is_withdrawn, a_region_that_was_half_counted_is_dropped,
		so_is_a_difference_of_stamps, a_gap_while_a_span_is_paused_does_not_matter,
		cycles_count_on_every_kind_of_core,
		a_core_with_no_counter_gives_drops_and_never_zeroes,
		an_end_below_the_start_is_dropped, a_switch_in_the_middle_of_a_read_is_noticed,
		a_counter_that_someone_else_holds_gives_a_labelled_fallback,
		with_no_bpf_the_time_off_is_known_and_its_split_is_not,
		the_time_off_is_right_when_the_log_has_wrapped,
		a_late_counter_is_taken_and_nothing_is_mislabelled);
}
