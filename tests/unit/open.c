/* Which open calls count as overdue, and how they are kept and shown. */
#include "common/report/open.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock/timer.h"
#include "common/model/overdue.h"
#include "tests/unit/made_up.h"

#define US UINT64_C(1000)
#define MS NS_PER_MS
#define SECONDS NS_PER_SECOND

static struct snapshot snapshot;

static struct entry *fresh_entry(void)
{
	snapshot_clear(&snapshot);
	return add_entry(&snapshot, "server", 1);
}

static void add_open(struct entry *entry, uint32_t tid, const char *name, uint64_t elapsed_ns)
{
	struct open_calls *open = &entry->open;
	struct open_call scope = {
		.thread.tid = tid,
		.is_outermost = !open->count || open->items[open->count - 1].thread.tid != tid,
		.elapsed_ns = elapsed_ns,
	};

	snprintf(scope.name, sizeof(scope.name), "%s", name);
	ck_assert_int_eq(open_calls_add(open, &scope), 0);
}

static bool is_overdue(struct entry *entry, uint64_t elapsed_ns)
{
	open_calls_clear(&entry->open);
	add_open(entry, 1, "call", elapsed_ns);
	ck_assert_int_eq(entry_judge_open(entry), 0);
	return open_call_is_overdue(entry->open.items);
}

START_TEST(a_stat_with_no_ended_call_is_never_overdue)
{
	struct entry *entry = fresh_entry();

	ck_assert(!is_overdue(entry, 1000 * SECONDS));
	add_time(entry, "another", US, 1000);
	add_time(entry, "call", US, 0);
	add_time(entry, "later", US, 1000);
	ck_assert(!is_overdue(entry, 1000 * SECONDS));
}
END_TEST

START_TEST(time_asleep_counts)
{
	struct entry *entry = fresh_entry();
	struct row *row = add_time(entry, "call", 10 * US, 1000);

	ck_assert(!is_overdue(entry, 100 * MS));
	ck_assert(is_overdue(entry, SECONDS));
	row->off_cpu = (struct off_cpu){ .switches = 1000, .off_ns = 1000 * SECONDS };
	ck_assert(!is_overdue(entry, 5 * SECONDS));
	ck_assert(is_overdue(entry, 11 * SECONDS));
	ck_assert_uint_eq(entry->open.items->usual_ns, SECONDS + 10 * US);

	/* One call in twenty sleeps for a second. */
	row->off_cpu = (struct off_cpu){ .switches = 50, .off_ns = 50 * SECONDS };
	ck_assert(!is_overdue(entry, 2 * SECONDS));

	/* One earlier hang does not hide the next. */
	row->off_cpu = (struct off_cpu){ .switches = 1, .off_ns = 10 * SECONDS };
	ck_assert(is_overdue(entry, 2 * SECONDS));
}
END_TEST

START_TEST(what_was_not_measured_gives_no_usual_time)
{
	struct entry *entry = fresh_entry();
	struct row *row = add_time(entry, "call", 10 * US, 100);

	row->unwatched = 100;
	entry->wall_ns = 102 * SECONDS;
	ck_assert(!is_overdue(entry, 2 * SECONDS));
	ck_assert_uint_eq(entry->open.items->usual_ns, 0);
	row->unwatched = row->hz = 0;
	row->clock = CLK_CYCLES;
	ck_assert(is_overdue(entry, 2 * SECONDS));
	ck_assert_uint_eq(entry->open.items->usual_ns, 0);
}
END_TEST

START_TEST(a_recursive_stat_goes_by_its_outer_calls)
{
	struct entry *entry = fresh_entry();
	struct row *row = add_time(entry, "call", US, 100000);

	add_samples(&row->histogram, 2 * SECONDS, 3);
	row->recursive = 100000 * US;
	ck_assert(!is_overdue(entry, 3 * SECONDS));
	ck_assert(is_overdue(entry, 21 * SECONDS));
}
END_TEST

/* 1% by the histogram, and as many again by Markov's inequality. */
START_TEST(few_of_a_stats_own_calls_would_be_overdue)
{
	enum {
		CALLS = 500
	};

	for (int trial = 0; trial < 100; trial++) {
		struct entry *entry = fresh_entry();
		struct row *row = add_time(entry, "call", 0, 0);
		uint64_t elapsed[CALLS], sleepers = random_below(CALLS), overdue = 0;
		uint64_t nap_ns = random_below(100 * SECONDS);

		for (size_t i = 0; i < CALLS; i++) {
			elapsed[i] = random_magnitude() % (100 * SECONDS);
			add_samples(&row->histogram, elapsed[i], 1);
			elapsed[i] += i < sleepers ? nap_ns : 0;
		}
		row->off_cpu =
			(struct off_cpu){ .switches = sleepers, .off_ns = sleepers * nap_ns };
		for (size_t i = 0; i < CALLS; i++)
			overdue += is_overdue(entry, elapsed[i]);
		ck_assert_uint_le(overdue, CALLS / 50);
	}
}
END_TEST

START_TEST(a_crowd_and_a_deep_stack_are_cut_short_but_for_details)
{
	struct entry *entry = fresh_entry();

	add_time(entry, "call", US, 1000);
	for (uint32_t tid = 1; tid <= 25; tid++)
		add_open(entry, tid, "call", tid * SECONDS);
	for (uint64_t depth = 1; depth < 40; depth++)
		add_open(entry, 25, format_join("inner", format_integer(depth).text).text, MS);
	ck_assert_int_eq(entry_judge_open(entry), 0);

	struct report_options options = { .epilogue = section_open };
	char *brief = render(report_table, &snapshot, options);

	options.details = true;

	char *full = render(report_details, &snapshot, options);

	ck_assert(strstr(brief, "25.0s") && !strstr(brief, " 5.00s"));
	ck_assert(strstr(brief, "More such threads: 5."));
	ck_assert(strstr(brief, "(29 more)") && strstr(brief, "inner39"));
	ck_assert(!strstr(brief, "inner32") && strstr(brief, "inner33"));
	ck_assert(strstr(full, " 5.00s") && strstr(full, "inner32") && !strstr(full, "more)"));
	free(brief);
	free(full);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("open", a_stat_with_no_ended_call_is_never_overdue, time_asleep_counts,
			what_was_not_measured_gives_no_usual_time,
			a_recursive_stat_goes_by_its_outer_calls,
			few_of_a_stats_own_calls_would_be_overdue,
			a_crowd_and_a_deep_stack_are_cut_short_but_for_details);
}
