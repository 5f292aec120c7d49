/* What the reports say, against figures worked out by hand. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/base/text.h"
#include "common/model/query.h"
#include "common/report/ranking.h"
#include "tests/unit/made_up.h"

static struct snapshot snapshot;
static char *text;

/* Renders the snapshot into `text`, with each run of spaces made one. */
static void show(report_writer *writer, bool subtract_overhead)
{
	free(text);
	text = render(writer, &snapshot,
		      (struct report_options){ .subtract_overhead = subtract_overhead });

	char *end = text;

	for (const char *next = text; *next; next++)
		if (*next != ' ' || (end > text && end[-1] != ' ' && end[-1] != '\n'))
			*end++ = *next;
	*end = '\0';
}

#define assert_shown(part) ck_assert_msg(strstr(text, part), "no \"%s\" in:\n%s", part, text)
#define assert_absent(part) ck_assert_msg(!strstr(text, part), "\"%s\" in:\n%s", part, text)

static struct row *add_scope(struct entry *entry, const char *name, uint64_t total, uint64_t self)
{
	struct row *row = add_time(entry, name, total, 1);

	row->has_self = true;
	row->self = self;
	return row;
}

static void use_cycles(struct row *row)
{
	row->clock = CLK_CYCLES;
	row->hz = 0;
}

START_TEST(figures_round_into_the_next_unit)
{
	const struct formatted figures[] = {
		format_ns(0),
		format_ns(0.04),
		format_ns(9.996),
		format_ns(999.4),
		format_ns(999.6),
		format_ns(1234e9),
		format_ns(5400e9),
		format_scaled(99999),
		format_scaled(999600),
		format_scaled(2.5),
		format_scaled(0x1p64),
		format_count(UINT64_MAX),
		format_bytes(1023),
		format_bytes(-1536),
		format_decimal(-0.9996, 3),
		format_decimal(1.05, 3),
		format_percent(0.99996),
	};
	const char *const expected[ARRAY_SIZE(figures)] = {
		"0",	 "0.0400ns", "10.0ns", "999ns", "1.00us", "1234s",
		"1.50h", "99999",    "1.00M",  "2.50",	"18.4E",  "18,446,744,073,709,551,615",
		"1023B", "-1.50KiB", "-1.000", "1.050", "100.0%",
	};

	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		ck_assert_str_eq(figures[i].text, expected[i]);
	setenv("TZ", "CET-1", 1);
	tzset();
	ck_assert_str_eq(format_time_of_day(1735732800007000000).text,
			 "2025-01-01 13:00:00.007 CET");
}
END_TEST

START_TEST(escaping_can_be_undone)
{
	for (int round = 0; round < 3000; round++) {
		char *name = random_name(), *escaped = text_escape(name);

		text_unescape(escaped);
		ck_assert_str_eq(escaped, name);
		free(name);
		free(escaped);
	}
}
END_TEST

START_TEST(the_table_ranks_within_each_clock_and_aligns_wide_names)
{
	struct entry *entry = add_entry(&snapshot, "app", 7);

	add_time(entry, "small", 100, 2500);
	add_time(entry, "解析", 750000, 1);
	use_cycles(add_time(entry, "e\xcc\x81", 120, 1000));
	text = render(report_details, &snapshot, (struct report_options){ 0 });
	assert_shown("app: pid 7, uid 0, running\n\n"
		     "stat   count   share   mean    p50    p99    max  total  clock\n"
		     "e\xcc\x81      1,000  100.0%    120    120    120    120   120k  cycles\n"
		     "解析       1   75.0%  750us  750us  750us  750us  750us  cputicks\n"
		     "small  2,500   25.0%  100ns  100ns  100ns  100ns  250us  cputicks\n\n");
}
END_TEST

START_TEST(shares_of_self_time_add_up_and_survive_a_glob)
{
	struct entry *entry = add_entry(&snapshot, "app", 7);

	entry->thread_time[CLK_CPUTICKS] = 1000;
	add_scope(entry, "outer", 900, 100);
	add_scope(entry, "middle", 800, 300);
	add_scope(entry, "inner", 500, 500);
	add_time(entry, "span", 700, 1);
	show(report_details, false);
	assert_shown("outer 1 10.0% 10.0% 900ns 900ns 900ns 900ns 900ns 100ns cputicks\n"
		     "middle 1 30.0% 40.0% 800ns 800ns 800ns 800ns 800ns 300ns cputicks\n"
		     "span 1 70.0% 700ns 700ns 700ns 700ns 700ns cputicks\n"
		     "inner 1 50.0% 90.0% 500ns 500ns 500ns 500ns 500ns 500ns cputicks\n"
		     "(in no scope) 10.0% 100ns cputicks\n");
	ck_assert_int_eq(query_apply(&(struct query){ .stat_glob = "mid*" }, &snapshot), 0);
	show(report_details, false);
	assert_shown("middle 1 30.0% ");
	assert_shown("(in no scope) 10.0% 100ns");
}
END_TEST

START_TEST(a_row_that_drops_may_have_skewed_says_so_on_its_line)
{
	struct row *row = add_time(add_entry(&snapshot, "app", 1), "step", 100, 990);

	row->dropped[DROP_OTHER_THREAD] = 10;
	show(report_details, false);
	assert_absent("cputicks, ");
	row->dropped[DROP_OTHER_THREAD] = 11;
	show(report_details, false);
	assert_shown("cputicks, 11 dropped\n");
	row->dropped[DROP_OTHER_THREAD] = 0;
	row->dropped[DROP_NOT_COUNTING] = 1;
	show(report_details, false);
	assert_shown("cputicks, 1 dropped\n");
}
END_TEST

START_TEST(no_samples_give_no_percentiles)
{
	add_time(add_entry(&snapshot, "app", 7), "idle", 0, 0);
	show(report_details, false);
	assert_shown("idle 0 - - - - - - cputicks\n");
	show(report_json, false);
	assert_shown("\"min\": null, \"max\": null, \"p50\": null");
}
END_TEST

START_TEST(a_slow_timer_is_marked_as_unable_to_resolve)
{
	struct row *row = add_time(add_entry(&snapshot, "app", 7), "empty", 0, 70);

	add_samples(&row->histogram, 1, 29);
	add_samples(&row->histogram, 54, 1);
	row->clock = CLK_TICKS;
	row->hz = 54000000;
	row->resolution = 1;
	show(report_details, false);
	assert_shown("empty 100 100.0% ~15.4ns ~0 ~18.5ns 1.00us 1.54us ticks\n");
	assert_shown("ticks: 54.0MHz; ~ is at or below its resolution, 18.5ns\n");
}
END_TEST

START_TEST(sleep_shows_and_unknown_is_never_zero)
{
	struct entry *entry = add_entry(&snapshot, "app", 7);

	add_time(entry, "blind", 1000, 10)->unwatched = 10;
	show(report_details, false);
	assert_shown("waiting and asleep is unknown");
	add_time(entry, "nap", 1000000, 10)->off_cpu =
		(struct off_cpu){ 10, 200001000, 1000, 200000000 };
	add_time(entry, "no_bpf", 1000, 10)->off_cpu =
		(struct off_cpu){ .switches = 2, .off_ns = 50 };
	show(report_details, false);
	assert_shown("cputicks 20.0ms asleep\n");
	assert_shown("nap 10 1.00us 200ms 100ns 20.0ms\nblind unknown unknown unknown\n"
		     "no_bpf 2 unknown unknown 50.0ns\n");
}
END_TEST

START_TEST(overhead_is_shown_and_comes_off_down_to_zero)
{
	struct row *row = add_time(add_entry(&snapshot, "app", 7), "x", 10, 3);

	add_samples(&row->histogram, 124, 1);
	use_cycles(row);
	row->overhead = 24;
	show(report_details, false);
	assert_shown("x 4 100.0% 38.5 10 124 124 154 cycles\n");
	assert_shown("an empty region reads 24\n");
	show(report_details, true);
	assert_shown("x 4 100.0% 25 ~0 100 100 100 cycles\n");
	assert_shown("an empty region reads 24 (subtracted)");
	show(report_csv, true);
	assert_shown(",x,time,cycles,cycles,,4,100,0,100,25.000,0,100,100,100,");
}
END_TEST

START_TEST(work_events_and_outliers_show)
{
	struct row *row = add_time(add_entry(&snapshot, "app", 7), "idct", 100, 9);

	add_samples(&row->histogram, 10000, 1);
	use_cycles(row);
	row->work = 4360;
	row->unit = strdup("byte");
	row->events[row->event_count++] =
		(struct event_total){ (uint32_t)event_find("instructions"), 16350, 5 };
	show(report_details, false);
	assert_shown("idct 4,360 2.50 cycles per byte\n");
	assert_shown("idct instructions 16,350 3270 5\n");
	assert_shown("trimmed mean deviation discarded\nidct 100 100 0 1\n");
	assert_absent("pool");
}
END_TEST

START_TEST(instructions_per_cycle_need_a_long_region_or_the_cycles_event)
{
	struct row *row = add_time(add_entry(&snapshot, "app", 7), "idct", 100, 1);

	use_cycles(row);
	row->events[row->event_count++] =
		(struct event_total){ (uint32_t)event_find("instructions"), 60000, 1 };
	ck_assert_double_lt(row_instructions_per_cycle(row), 0);
	add_samples(&row->histogram, 39900, 1);
	show(report_details, false);
	assert_shown(" 3.00 1\n");
	row->events[row->event_count++] =
		(struct event_total){ (uint32_t)event_find("cycles"), 30000, 1 };
	ck_assert_double_eq(row_instructions_per_cycle(row), 2);
}
END_TEST

START_TEST(every_figure_of_the_cacao_report)
{
	static const uint64_t values[] = { 50, 120, 130, 150, 180, 210, 290, 450, 460, 1000 };
	struct entry *entry = add_entry(&snapshot, "app", 7);
	struct row *row = add_time(entry, "call", 0, 0);

	row->histogram.layout = (struct layout){ 5, 100 };
	row->hz = 1000000;
	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		add_samples(&row->histogram, values[i], 1);
	row = add_time(entry, "overhead", 20, 3);
	row->hz = 1000000;
	row->is_overhead = true;
	show(report_cacao, false);

	/*
	 * Less 20, the bins' midpoints are 30, 130 four times, 230 twice, 430 twice, then 480 on.
	 */
	assert_shown("call: 10 calls, in cputicks, assuming an overhead of 20\n\n"
		     "value total if capped in ms\n"
		     "min 30 300 0.300\n"
		     "10% 30 300 0.300\n"
		     "median 130 1200 1.200\n"
		     "90% 430 2300 2.300\n"
		     "99% more than 480 >2350 >2.350\n"
		     "max 980 2840 2.840\n\n"
		     "below cumulative percent count\n"
		     "100 1 10.0% 1\n200 5 50.0% 4\n300 7 70.0% 2\n400 7 70.0% 0\n500 9 90.0% 2\n"
		     "overflow 10 100.0% 1\n\n");
	assert_shown("overhead: 3 calls, in cputicks, assuming an overhead of 0\n");
}
END_TEST

START_TEST(no_snapshot_makes_a_format_emit_controls_or_markup)
{
	report_writer *const writers[] = { report_table,   report_tree,	 report_folded,
					   report_details, report_cacao, report_histogram,
					   report_json,	   report_csv,	 report_hdr,
					   report_html };

	for (int i = 0; i < 100; i++)
		add_random_entry(&snapshot);
	for (size_t i = 0; i < 2 * ARRAY_SIZE(writers); i++) {
		report_writer *writer = writers[i / 2];

		show(writer, i % 2);
		ck_assert(!strstr(text, "\xc2\x9b") && !strstr(text, "\xed\xa0\x80"));
		ck_assert(writer != report_html || !strstr(text, "<i>"));
		for (const char *next = text; *next; next++)
			if ((unsigned char)*next < ' ' && *next != '\n' && *next != '\t')
				ck_abort_msg("format %zu wrote byte %d", i / 2, *next);
	}
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("reports", figures_round_into_the_next_unit, escaping_can_be_undone,
			the_table_ranks_within_each_clock_and_aligns_wide_names,
			shares_of_self_time_add_up_and_survive_a_glob,
			a_row_that_drops_may_have_skewed_says_so_on_its_line,
			no_samples_give_no_percentiles, a_slow_timer_is_marked_as_unable_to_resolve,
			sleep_shows_and_unknown_is_never_zero,
			overhead_is_shown_and_comes_off_down_to_zero, work_events_and_outliers_show,
			instructions_per_cycle_need_a_long_region_or_the_cycles_event,
			every_figure_of_the_cacao_report,
			no_snapshot_makes_a_format_emit_controls_or_markup);
}
