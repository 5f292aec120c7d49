/* Copying, merging, folding, querying and windows. */
#include <stdlib.h>
#include <string.h>

#include "common/model/query.h"
#include "common/report/format.h"
#include "ctl/window.h"
#include "tests/unit/made_up.h"

static struct snapshot snapshot, later, window;

static void clear_all(void)
{
	snapshot_clear(&snapshot);
	snapshot_clear(&later);
	snapshot_clear(&window);
}

static uint64_t first_count(const struct snapshot *of, size_t entry)
{
	ck_assert_uint_gt(of->entries[entry].row_count, 0);
	return of->entries[entry].rows[0].histogram.count;
}

START_TEST(a_copy_is_equal_and_owns_its_memory)
{
	for (int round = 0; round < 50; round++) {
		struct entry copy, copy_of_copy;

		add_random_entry(&snapshot);
		ck_assert_int_eq(entry_copy(&copy, snapshot.entries), 0);
		ck_assert_int_eq(entry_copy(&copy_of_copy, &copy), 0);
		entry_clear(&copy);
		assert_same_entry(&copy_of_copy, snapshot.entries);
		entry_clear(&copy_of_copy);
		clear_all();
	}
}
END_TEST

START_TEST(only_rows_of_one_stat_and_clock_merge)
{
	struct entry *into = add_entry(&snapshot, "a", 1), *from = add_entry(&later, "a", 2);

	add_time(into, "x", 10, 5);
	add_time(from, "x", 10, 1)->hz = GIGAHERTZ + GIGAHERTZ / 1001;
	add_time(from, "x", 10, 1)->hz = GIGAHERTZ + GIGAHERTZ / 400;
	add_time(from, "x", 10, 1)->hz = 0;
	add_time(from, "x", 10, 1)->clock = CLK_TICKS;
	add_time(from, "x", 10, 1)->unit = strdup("byte");
	add_time(from, "x", 10, 0)->histogram.layout = (struct layout){ 4, 4 };
	add_time(from, "y", 10, 1);
	ck_assert_int_eq(entry_merge(into, from), 0);
	ck_assert_uint_eq(into->row_count, 7);
	ck_assert_uint_eq(into->rows[1].histogram.count, 6);
	ck_assert_uint_eq(into->rows[1].hz, GIGAHERTZ);
	ck_assert_uint_eq(into->pid, 1);
	ck_assert_uint_eq(into->processes, 2);
	clear_all();
}
END_TEST

START_TEST(a_stat_that_one_process_never_used_adds_no_row)
{
	struct entry *into = add_entry(&snapshot, "a", 1), *from = add_entry(&later, "a", 2);
	struct row *unused = add_time(into, "x", 0, 0);

	unused->clock = CLK_NONE;
	unused->hz = 0;
	add_time(from, "x", 10, 3);
	ck_assert_int_eq(entry_merge(into, from), 0);
	ck_assert_uint_eq(into->row_count, 1);
	ck_assert_uint_eq(first_count(&snapshot, 0), 3);
	clear_all();
}
END_TEST

START_TEST(merging_adds_totals_keeps_records_and_saturates)
{
	struct entry *into = add_entry(&snapshot, "a", 1), *from = add_entry(&later, "a", 2);
	struct row *a = add_time(into, "x", 10, 2), *b = add_time(from, "x", 99, 1);

	a->work = UINT64_MAX - 1, b->work = 5;
	a->off_cpu.sleep_ns = 7, b->off_cpu.sleep_ns = 8;
	a->pool = (struct pool_totals){ .net_bytes = INT64_MIN + 1, .peak_bytes = 30 };
	b->pool = (struct pool_totals){ .net_bytes = -5, .peak_bytes = 20 };
	a->slowest = (struct slowest){ .value = 10, .time_ns = 2, .tid = 1 };
	b->slowest = (struct slowest){ .value = 99, .time_ns = 1, .tid = 2 };
	a->events[a->event_count++] = (struct event_total){ 3, 10, 2 };
	b->events[b->event_count++] = (struct event_total){ 0, 1, 1 };
	b->events[b->event_count++] = (struct event_total){ 3, 5, 1 };
	ck_assert(!entry_add_note(into, "both") && !entry_add_note(from, "both"));
	ck_assert_int_eq(entry_merge(into, from), 0);
	a = into->rows;
	ck_assert(a->work == UINT64_MAX && a->off_cpu.sleep_ns == 15);
	ck_assert(a->pool.net_bytes == INT64_MIN && a->pool.peak_bytes == 30);
	ck_assert_uint_eq(a->slowest.tid, 2);
	ck_assert(a->event_count == 2 && a->events[0].total == 15 && a->events[0].samples == 3);
	ck_assert_uint_eq(into->note_count, 1);
	clear_all();
}
END_TEST

START_TEST(thousands_of_rows_merge_and_subtract_by_name)
{
	const uint64_t count = 8192;
	struct entry *into = add_entry(&snapshot, "a", 1), *from = add_entry(&later, "a", 2);

	for (uint64_t i = 0; i < count; i++) {
		add_time(into, format_integer(i).text, i, 1);
		add_time(from, format_integer(count - 1 - i).text, 7, 2);
	}
	ck_assert_int_eq(entry_merge(into, from), 0);
	ck_assert_uint_eq(into->row_count, count);
	ck_assert_int_eq(entry_subtract(into, from), 0);
	for (size_t i = 0; i < count; i++) {
		const struct row *row = &into->rows[i];

		if (row->histogram.count != 1 ||
		    strcmp(row->name, format_integer(row->histogram.max).text) != 0)
			ck_abort_msg("%s is wrong", row->name);
	}
	clear_all();
}
END_TEST

START_TEST(a_process_is_subtracted_at_any_rate_but_a_total_is_not)
{
	for (uint64_t processes = 1; processes <= 2; processes++) {
		struct entry *before = add_entry(&snapshot, "a", 1),
			     *now = add_entry(&later, "a", 1);

		now->processes = processes;
		add_time(before, "x", 10, 2)->hz = GIGAHERTZ + GIGAHERTZ / 100;
		add_time(now, "x", 10, 5);
		ck_assert_int_eq(entry_subtract(now, before), 0);
		ck_assert_uint_eq(first_count(&later, 0), processes == 1 ? 3 : 5);
		clear_all();
	}
}
END_TEST

START_TEST(folding_keeps_users_services_and_runs_apart)
{
	for (uint32_t pid = 1; pid <= 80; pid++) {
		struct entry *entry = add_entry(&snapshot, pid & 1 ? "odd" : "even", pid);

		entry->uid = pid & 2;
		entry->service = pid & 4 ? strdup("web") : NULL;
		entry->run = pid & 8;
		entry->running = pid > 64;
		add_time(entry, "x", pid, 2);
	}
	ck_assert_int_eq(snapshot_fold_by_program(&snapshot), 0);
	ck_assert_uint_eq(snapshot.entry_count, 16);
	for (size_t i = 0; i < 16; i++) {
		const struct entry *total = &snapshot.entries[i];

		ck_assert(!total->pid && total->running && total->processes == 5);
		ck_assert(total->row_count == 1 && first_count(&snapshot, i) == 10);
	}
	clear_all();
}
END_TEST

START_TEST(a_query_takes_pids_ids_names_and_globs)
{
	char *targets[] = { "12", "30-0", "named", "0" };
	struct query query = { targets, ARRAY_SIZE(targets), .stat_glob = "op*" };

	for (uint32_t pid = 0; pid <= 120; pid++) {
		struct entry *entry = add_entry(&snapshot, pid == 50 ? "named" : "other", pid);

		add_time(entry, "main", 70, 1);
		add_time(entry, "operator[]", 30, 1);
	}
	ck_assert_int_eq(query_apply(&query, &snapshot), 0);
	ck_assert_uint_eq(snapshot.entry_count, 3);
	ck_assert_uint_eq(snapshot.entries[0].pid + snapshot.entries[1].pid, 12 + 30);
	ck_assert_uint_eq(snapshot.entries[2].row_count, 1);
	ck_assert_uint_eq(snapshot.entries[2].omitted_total[CLK_CPUTICKS], 70);
	ck_assert(query_matches_stat("operator[]", "operator[]"));
	clear_all();
}
END_TEST

static struct entry *add_worker(struct snapshot *to, uint32_t pid, uint64_t count, bool running)
{
	struct entry *entry = add_entry(to, "worker", pid);

	entry->running = running;
	add_time(entry, "x", 100, count);
	return entry;
}

START_TEST(a_window_holds_only_what_was_recorded_in_it)
{
	snapshot.time_ns = 100 * GIGAHERTZ;
	add_worker(&snapshot, 1, 10, true);
	add_worker(&later, 1, 13, true);

	add_worker(&later, 2, 4, false)->start_ns = 101 * GIGAHERTZ; /* came and went */

	add_worker(&snapshot, 3, 50, true);
	add_worker(&later, 3, 5, true); /* was reset */

	add_worker(&snapshot, 0, 1000, false);
	add_worker(&snapshot, 4, 200, true);
	add_worker(&later, 0, 1206, false); /* took in the process above */

	add_worker(&later, 5, 9999, true)->start_ns = GIGAHERTZ; /* has only now been seen */

	add_worker(&snapshot, 6, 70, false);
	add_worker(&later, 6, 70, false);

	ck_assert_int_eq(window_between(&snapshot, &later, &window), 0);
	ck_assert_uint_eq(window.entry_count, 5);
	ck_assert_uint_eq(first_count(&window, 0), 6); /* totals come first */
	for (size_t i = 0; i < 3; i++)
		ck_assert_uint_eq(first_count(&window, 1 + i), 3 + i);
	ck_assert(!window.entries[4].row_count && window.entries[4].note_count);
	clear_all();
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF(
		"model", a_copy_is_equal_and_owns_its_memory, only_rows_of_one_stat_and_clock_merge,
		a_stat_that_one_process_never_used_adds_no_row,
		merging_adds_totals_keeps_records_and_saturates,
		thousands_of_rows_merge_and_subtract_by_name,
		a_process_is_subtracted_at_any_rate_but_a_total_is_not,
		folding_keeps_users_services_and_runs_apart, a_query_takes_pids_ids_names_and_globs,
		a_window_holds_only_what_was_recorded_in_it);
}
