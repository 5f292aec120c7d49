/* Paths in the model, and the reports that show them. */
#include <stdlib.h>
#include <string.h>

#include "common/codec/wire.h"
#include "common/model/query.h"
#include "common/report/tree.h"
#include "tests/unit/made_up.h"

static struct snapshot snapshot;
static char *text;

#define assert_shown(part) ck_assert_msg(strstr(text, part), "no \"%s\" in:\n%s", part, text)
#define assert_absent(part) ck_assert_msg(!strstr(text, part), "\"%s\" in:\n%s", part, text)

/* Each run of spaces becomes one, unless it starts a line. */
static void show(report_writer *writer)
{
	free(text);
	text = render(writer, &snapshot, (struct report_options){ 0 });

	char *end = text;
	bool indenting = true;

	for (const char *next = text; *next; next++) {
		indenting = *next == '\n' || (indenting && *next == ' ');
		if (indenting || *next != ' ' || end[-1] != ' ')
			*end++ = *next;
	}
	*end = '\0';
}

/* A path, with its calls also in its stat's row. */
static uint32_t add_calls(struct entry *entry, uint32_t parent, const char *stat, uint64_t count,
			  uint64_t each, uint64_t self)
{
	struct row *row = add_time(entry, stat, each, count);

	row->has_self = true;
	row->self = self;
	ck_assert_int_eq(entry_merge(entry, &(struct entry){ 0 }), 0);
	return add_path(entry, parent, stat, count, count * each, self);
}

static struct entry *add_server(void)
{
	struct entry *entry = add_entry(&snapshot, "server", 7);
	uint32_t request = add_calls(entry, NO_PATH, "request", 10, 90, 100);
	uint32_t parse = add_calls(entry, request, "parse", 10, 20, 150);
	uint32_t db = add_calls(entry, request, "db", 10, 60, 200);

	add_calls(entry, parse, "copy", 5, 10, 50);
	add_calls(entry, db, "copy", 10, 40, 400);
	entry->thread_time[CLK_CPUTICKS] = 1000;
	return entry;
}

/* Few names, so that two trees have many paths in common. Gives the sum of the self times. */
static uint64_t grow_tree(struct entry *entry, size_t calls)
{
	uint64_t all = 0;

	while (calls--) {
		uint32_t parent = (uint32_t)random_below(entry->paths.count + 1) - 1;
		uint64_t self = random_below(1000);

		add_path(entry, parent, format_integer(random_below(4)).text, 1, self, self);
		all += self;
	}
	return all;
}

static uint64_t sum_of_selves(const struct paths *paths)
{
	uint64_t all = 0;

	for (size_t i = 0; i < paths->count; i++)
		all += paths->items[i].totals.self;
	return all;
}

START_TEST(subtracting_undoes_merging)
{
	size_t in_common = 0;

	for (int round = 0; round < 100; round++) {
		struct entry first = { 0 }, second = { 0 }, both;
		uint64_t all = grow_tree(&first, 200) + grow_tree(&second, 200);

		ck_assert_int_eq(entry_copy(&both, &first), 0);
		ck_assert_int_eq(entry_merge(&both, &second), 0);
		ck_assert_uint_eq(sum_of_selves(&both.paths), all);
		in_common += first.paths.count + second.paths.count - both.paths.count;
		ck_assert_int_eq(entry_subtract(&both, &second), 0);
		ck_assert_uint_eq(sum_of_selves(&both.paths), sum_of_selves(&first.paths));
		for (size_t i = 0; i < first.paths.count; i++)
			ck_assert_mem_eq(both.paths.items[i].numbers, first.paths.items[i].numbers,
					 sizeof(struct path_totals));
		entry_clear(&first);
		entry_clear(&second);
		entry_clear(&both);
	}
	ck_assert_uint_gt(in_common, 100);
}
END_TEST

START_TEST(a_tree_is_depth_first_and_its_roots_hold_all_the_time)
{
	struct entry *entry = add_entry(&snapshot, "app", 7);
	uint64_t all = grow_tree(entry, 100000), in_roots = 0;
	struct ranking ranking;
	struct tree tree;

	ck_assert(!ranking_make(&ranking, entry, false) &&
		  !tree_make(&tree, &ranking, &entry->paths));
	ck_assert_uint_eq(tree.count, entry->paths.count);
	for (uint32_t i = 0; i < tree.count; i++) {
		const struct branch *branch = &tree.branches[i];
		uint32_t above = i - 1;

		for (; above != branch->parent; above = tree.branches[above].parent)
			if (above == NO_PATH || (tree.branches[above].parent == branch->parent &&
						 tree.branches[above].total < branch->total))
				ck_abort_msg("branch %u is out of order", i);
		in_roots += branch->depth ? 0 : branch->total;
	}
	ck_assert_uint_eq(in_roots, all);
	free(tree.branches);
	free(ranking.rows);
}
END_TEST

START_TEST(the_default_report_nests_and_marks_borrowed_figures)
{
	struct entry *entry = add_server();

	add_time(entry, "unused", 0, 0);
	show(report_table);
	assert_shown("stat count total self mean p50 p99 max clock\n"
		     "request 10 900ns 10.0% 90.0ns 90.0ns 90.0ns 90.0ns cputicks\n"
		     "  db 10 600ns 20.0% 60.0ns 60.0ns 60.0ns 60.0ns cputicks\n"
		     "    copy 10 400ns 40.0% 40.0ns *40.0ns *40.0ns *40.0ns cputicks\n"
		     "  parse 10 200ns 15.0% 20.0ns 20.0ns 20.0ns 20.0ns cputicks\n"
		     "    copy 5 50.0ns 5.0% 10.0ns *40.0ns *40.0ns *40.0ns cputicks\n"
		     "(in no scope) 100ns 10.0% cputicks\n\n");
	assert_shown("no samples: 1.");
	assert_absent("unused");
}
END_TEST

START_TEST(the_tail_folds_but_not_what_sleeps_or_lost_samples)
{
	struct entry *entry = add_entry(&snapshot, "app", 7);
	uint32_t top = add_calls(entry, NO_PATH, "main", 1, 1000000, 799998);

	for (uint64_t i = 0; i < 200; i++)
		add_calls(entry, top, format_join("f", format_integer(i).text).text, 1, 1000, 1000);

	uint32_t nap = add_calls(entry, top, "nap", 1, 1, 1);

	add_calls(entry, top, "lossy", 1, 1, 1);
	entry->paths.items[nap].totals.off_cpu = (struct off_cpu){ 1, 50000000, 0, 50000000 };
	for (struct row *row = entry->rows; row < entry->rows + entry->row_count; row++) {
		row->dropped[DROP_LIMIT] = !strcmp(row->name, "lossy");
		if (!strcmp(row->name, "nap"))
			row->off_cpu = entry->paths.items[nap].totals.off_cpu;
	}
	show(report_table);
	assert_shown("  nap 1 1.00ns 0.0% ~1.00ns 50.0ms asleep ");
	assert_shown("cputicks, 1 dropped\n");
	assert_shown("\nMost self time: main 80.0%\n");
	assert_shown("\nmain 1 1.00ms 80.0% ");
	assert_shown("\n(191 smaller) 191us 19.1% cputicks\n");
}
END_TEST

/* Thirty tasks, each of which reaches its work through a chain of callers. One of those sleeps. */
static void add_profile(void)
{
	struct entry *entry = add_entry(&snapshot, "app", 7);
	uint32_t top = add_calls(entry, NO_PATH, "main", 1, 465000, 0);

	for (uint64_t task = 1; task <= 30; task++) {
		uint32_t path = top;

		for (uint64_t depth = 1; depth <= 9; depth++) {
			char name[64];

			sprintf(name, "libprofiled.so.1+0x%u", (unsigned)(100 * task + depth));
			path = add_calls(entry, path, name, 1, 1000 * task,
					 depth < 9 ? 0 : 1000 * task);
			if (task == 30 && depth <= 4)
				entry->paths.items[path].totals.off_cpu =
					(struct off_cpu){ 1, 900000, 0, 900000 };
		}
	}
}

START_TEST(a_whole_programs_profile_fits_a_terminal)
{
	size_t lines = 0;

	add_profile();
	text = render(report_table, &snapshot, (struct report_options){ 0 });
	for (const char *line = text; *line; line = strchr(line, '\n') + 1, lines++)
		ck_assert_uint_le(strcspn(line, "\n"), 100);
	ck_assert_uint_le(lines, 32);
	show(report_table);
	assert_shown("\nstat, on cputicks count total self mean ");
	assert_shown("\n  libprofiled.so.1+0x3001 1 30.0us 0.0% ");
	assert_shown("\n   ^libprofiled.so.1+0x3004 1 30.0us 0.0% ");
	assert_shown("\n      libprofiled.so.1+0x3005 1 30.0us 0.0% ");
	assert_shown("\n       ^libprofiled.so.1+0x3009 1 30.0us 6.5% ");
	assert_shown("\n   ^libprofiled.so.1+0x2909 1 29.0us 6.2% ");
	assert_absent("0x2905");
}
END_TEST

START_TEST(a_path_that_only_waited_for_a_cpu_folds)
{
	struct entry *entry = add_entry(&snapshot, "app", 7);
	uint32_t top = add_calls(entry, NO_PATH, "main", 1, 1000000, 979999);

	for (uint64_t i = 0; i < 20; i++)
		add_calls(entry, top, format_join("f", format_integer(i).text).text, 1, 1000, 1000);

	uint32_t preempted = add_calls(entry, top, "preempted", 1, 1, 1);

	entry->paths.items[preempted].totals.off_cpu = (struct off_cpu){ 1, 4000000, 4000000, 0 };
	show(report_table);
	assert_absent("preempted");
}
END_TEST

START_TEST(a_recursive_scope_counts_its_sleep_once)
{
	struct entry *entry = add_entry(&snapshot, "app", 7);
	struct row *row = add_time(entry, "walk", 1000, 10);
	uint32_t path = add_path(entry, NO_PATH, "walk", 10, 1000, 1000);

	row->has_self = true;
	row->self = 1000;
	row->recursive = 9000;
	row->off_cpu = (struct off_cpu){ 10, 50000000, 0, 50000000 };
	entry->paths.items[path].totals.off_cpu = (struct off_cpu){ 1, 5000000, 0, 5000000 };
	show(report_details);
	assert_shown("asleep/call\nwalk 1 0 5.00ms 0 5.00ms\n");
}
END_TEST

START_TEST(a_recursive_scope_counts_its_time_once)
{
	struct entry *entry = add_entry(&snapshot, "app", 7);
	struct row *row = add_time(entry, "fib", 1170000, 1000);

	row->has_self = true;
	row->self = 57000000;
	row->recursive = row->histogram.sum - row->self;
	add_path(entry, NO_PATH, "fib", 1000, row->self, row->self);
	show(report_table);
	assert_shown("fib 1,000 57.0ms 100.0% 1.17ms ");
	show(report_details);
	assert_shown("1.17ms 57.0ms cputicks\n");
}
END_TEST

START_TEST(a_glob_keeps_the_callers_and_every_share)
{
	add_server();
	ck_assert_int_eq(query_apply(&(struct query){ .stat_glob = "parse" }, &snapshot), 0);
	show(report_folded);
	ck_assert_str_eq(text, "request 100\nrequest;(other) 600\n"
			       "request;parse 150\nrequest;parse;(other) 50\n");
	show(report_table);
	assert_shown("\nparse 10 200ns 15.0% ");
	assert_shown("\n(other stats) 750ns 75.0% cputicks\n(in no scope) 100ns 10.0% ");
}
END_TEST

START_TEST(folded_stacks_keep_clocks_and_programs_apart)
{
	struct entry *entry = add_entry(&snapshot, "a;b", 7);

	add_path(entry, NO_PATH, "x", 1, 5, 5);
	entry = add_entry(&snapshot, "c", 8);
	paths_add(&entry->paths, &(struct path){ NO_PATH, CLK_CYCLES, "x", .totals.self = 9 });
	show(report_folded);
	ck_assert_str_eq(text, "cputicks;a\\x3bb;x 5\ncycles;c;x 9\n");
}
END_TEST

static void add_thread_calls(struct entry *process, const char *thread, uint64_t count)
{
	add_calls(process, NO_PATH, "job", count, 10, 10 * count);
	add_calls(entry_thread(process, thread), NO_PATH, "job", count, 10, 10 * count);
}

START_TEST(parts_by_thread_cross_the_wire_subtract_and_split)
{
	struct entry *entry = add_entry(&snapshot, "pool", 7), earlier;
	struct buffer packed = { 0 };

	add_thread_calls(entry, "worker-10", 100);
	ck_assert(!entry_pack(entry, &packed) && !entry_unpack(&earlier, &packed));
	add_thread_calls(entry, "worker-10", 3);
	add_thread_calls(entry, "worker-9", 50);
	ck_assert_int_eq(entry_subtract(entry, &earlier), 0);
	ck_assert_int_eq(query_apply(&(struct query){ .by_thread = true }, &snapshot), 0);
	show(report_folded);
	ck_assert_str_eq(text, "worker-9;job 500\nworker-10;job 30\n");
	show(report_table);
	assert_shown("pool: pid 7, uid 0, threads named 'worker-10', running\n\n"
		     "stat count total self mean p50 p99 max clock\njob 3 30.0ns ");
	entry_clear(&earlier);
	buffer_clear(&packed);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF(
		"paths", subtracting_undoes_merging,
		a_tree_is_depth_first_and_its_roots_hold_all_the_time,
		the_default_report_nests_and_marks_borrowed_figures,
		the_tail_folds_but_not_what_sleeps_or_lost_samples,
		a_whole_programs_profile_fits_a_terminal, a_path_that_only_waited_for_a_cpu_folds,
		a_recursive_scope_counts_its_sleep_once, a_recursive_scope_counts_its_time_once,
		a_glob_keeps_the_callers_and_every_share,
		folded_stacks_keep_clocks_and_programs_apart,
		parts_by_thread_cross_the_wire_subtract_and_split);
}
