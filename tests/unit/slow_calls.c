/* Which slow calls are kept, and what is said of them. */
#include <stdlib.h>
#include <string.h>

#include "common/clock/timer.h"
#include "common/model/slow_ration.h"
#include "ctl/slow/choice.h"
#include "ctl/slow/render.h"
#include "tests/unit/made_up.h"

#define CALLS 500

static struct slow_call *add_call(struct row *row, uint64_t time_ns, uint64_t elapsed_ns,
				  uint64_t value)
{
	struct slow_call *call = slow_call_new((uint8_t[100]){ 0 }, 100);

	call->time_ns = time_ns;
	call->elapsed_ns = elapsed_ns;
	call->value = value;
	ck_assert(!slow_calls_add(&row->slow, call));
	return call;
}

static bool has_call(const struct row *row, uint64_t time_ns)
{
	for (size_t i = 0; i < row->slow.count; i++)
		if (row->slow.items[i]->time_ns == time_ns)
			return true;
	return false;
}

static size_t count_above(const uint64_t *numbers, uint64_t number)
{
	size_t count = 0;

	for (size_t i = 0; i < CALLS; i++)
		count += numbers[i] > number;
	return count;
}

START_TEST(the_longest_and_the_latest_outlast_any_merging)
{
	uint64_t elapsed[CALLS], values[CALLS];
	struct snapshot snapshot = { 0 };

	for (int i = 0; i < 4; i++)
		add_time(add_entry(&snapshot, "shop", 1), "request", 1, 1);
	for (uint64_t i = 0; i < CALLS; i++) {
		elapsed[i] = random_u64();
		values[i] = random_u64();
		add_call(snapshot.entries[random_below(4)].rows, (i + 1) * NS_PER_SECOND,
			 elapsed[i], values[i]);
	}
	ck_assert(!entry_merge(&snapshot.entries[0], &snapshot.entries[1]));
	ck_assert(!snapshot_fold_by_program(&snapshot));

	const struct row *row = snapshot.entries->rows;

	ck_assert_uint_eq(row->slow.count, SLOW_CALLS_MAX);
	for (size_t i = 1; i < row->slow.count; i++)
		ck_assert_uint_gt(row->slow.items[i - 1]->elapsed_ns,
				  row->slow.items[i]->elapsed_ns);
	for (uint64_t i = 0; i < CALLS; i++)
		if (count_above(elapsed, elapsed[i]) < SLOW_CALLS_BY_ELAPSED ||
		    count_above(values, values[i]) < SLOW_CALLS_BY_VALUE || i == CALLS - 1)
			ck_assert(has_call(row, (i + 1) * NS_PER_SECOND));
	snapshot_clear(&snapshot);
}
END_TEST

START_TEST(an_old_flood_leaves_room_for_the_worst_recent_calls)
{
	const uint64_t today = 86400 * NS_PER_SECOND;
	struct snapshot snapshot = { 0 };
	struct entry *entry = add_entry(&snapshot, "shop", 1), earlier;
	struct row *row = add_time(entry, "request", 1, 1);

	for (uint64_t i = 1; i <= CALLS; i++)
		add_call(row, i, NS_PER_SECOND + i, NS_PER_SECOND);
	ck_assert(!entry_copy(&earlier, entry));
	for (uint64_t i = 1; i <= CALLS; i++)
		add_call(row, today + i * NS_PER_SECOND, i == 200 ? 9000 : 1 + random_below(1000),
			 1);
	ck_assert(has_call(row, today + 200 * NS_PER_SECOND) && has_call(row, CALLS));
	ck_assert(!entry_subtract(entry, &earlier));
	ck_assert_uint_eq(row->slow.items[0]->elapsed_ns, 9000);
	entry_clear(&earlier);
	snapshot_clear(&snapshot);
}
END_TEST

START_TEST(rows_take_turns_at_the_bytes)
{
	struct snapshot snapshot = { 0 };
	struct entry *entry = add_entry(&snapshot, "shop", 1);

	add_time(entry, "long", 1, 1);
	add_time(entry, "brief", 1, 1);
	for (uint64_t i = 1; i <= 20; i++) {
		add_call(&entry->rows[0], i, 1000 + i, 1);
		add_call(&entry->rows[1], i, i, 1);
	}
	ck_assert(!entry_ration_slow_calls(entry, 700, NULL, NULL));
	ck_assert_uint_eq(entry->rows[0].slow.count, 3);
	ck_assert_uint_eq(entry->rows[1].slow.count, 2);
	ck_assert_uint_eq(entry->rows[1].slow.items[1]->elapsed_ns, 19);
	snapshot_clear(&snapshot);
}
END_TEST

START_TEST(a_call_that_is_most_of_another_is_not_listed_again)
{
	struct snapshot snapshot = { 0 };
	struct entry *entry = add_entry(&snapshot, "shop", 1);
	struct choice all = { 0 }, inner = { 0 };

	add_time(entry, "request", 1, 1);
	add_time(entry, "db", 1, 1);
	add_call(&entry->rows[0], 5000, 1000, 1);
	add_call(&entry->rows[1], 4990, 900, 1);
	add_call(&entry->rows[1], 3990, 800, 1);
	ck_assert(!choose_calls(&all, &snapshot, NULL) && !choose_calls(&inner, &snapshot, "d*"));
	ck_assert(all.count == 2 && all.calls[1].call->elapsed_ns == 800);
	ck_assert(inner.count == 2 && inner.calls[0].call->elapsed_ns == 900);
	free(all.calls);
	free(inner.calls);
	snapshot_clear(&snapshot);
}
END_TEST

static void expect_nested(const struct call_tree *tree)
{
	for (size_t i = 0; i < tree->scope_count; i++) {
		uint64_t free_ns = tree->scopes[i].start_ns;

		for (size_t child = i + 1; child < call_tree_skip(tree, i);
		     child = call_tree_skip(tree, child)) {
			ck_assert_uint_ge(tree->scopes[child].start_ns, free_ns);
			free_ns = tree->scopes[child].start_ns + tree->scopes[child].elapsed_ns;
		}
		ck_assert_uint_le(free_ns, tree->scopes[i].start_ns + tree->scopes[i].elapsed_ns);
	}
}

START_TEST(whatever_unpacks_nests_and_renders)
{
	FILE *nowhere = fopen("/dev/null", "we");
	struct snapshot snapshot = { 0 };
	struct entry *entry = add_entry(&snapshot, "shop", 1);
	const struct row *row = add_time(entry, "request", 1, 1);

	for (int i = 0; i < 3000; i++) {
		struct slow_call *call = random_slow_call(CLK_CPUTICKS);
		struct call_tree tree;

		if (i % 2)
			call->packed[random_below(call->size)] = (uint8_t)random_magnitude();

		int error = call_tree_unpack(&tree, call);

		ck_assert(!error || i % 2);
		expect_nested(&tree);
		ck_assert_int_eq(
			slow_call_render(nowhere, entry, row, call, &(struct report_options){ 0 }),
			error);
		call_tree_clear(&tree);
		free(call);
	}
	fclose(nowhere);
	snapshot_clear(&snapshot);
}
END_TEST

/* Of 1,000 usual requests of 30 us, each with a `db` of 10 us; and one more, with these inside. */
static void expect_verdict(const char *verdict, struct call_scope inner, uint64_t times,
			   struct off_cpu usual_off)
{
	struct snapshot snapshot = { 0 };
	struct entry *entry = add_entry(&snapshot, "shop", 1);
	struct call_tree tree = { 0 };
	struct usual_call usual;
	struct explanation explanation;
	bool is_db = !strcmp(inner.name, "db");

	add_time(entry, "db", 10000, 1000);
	add_time(entry, "request", 30000, 1001);
	add_path(entry, NO_PATH, "request", 1001, 30030000, 0);
	add_path(entry, 0, "db", 1000, 10000000, 0);
	entry->paths.items[1].totals.off_cpu = usual_off;
	add_path(entry, 0, inner.name, times, times * inner.value, 0);
	*call_tree_add_scope(&tree) =
		(struct call_scope){ .clock = CLK_CPUTICKS,
				     .watched = true,
				     .elapsed_ns = 20000 + times * inner.elapsed_ns,
				     .off_cpu = inner.off_cpu };
	inner.depth = 1;
	inner.clock = CLK_CPUTICKS;
	inner.watched = true;
	while (times--)
		*call_tree_add_scope(&tree) = inner;
	if (is_db)
		paths_add(&entry->paths,
			  &(struct path){ 0, CLK_CPUTICKS, "db", .totals.off_cpu = inner.off_cpu });
	ck_assert(!slow_calls_add(&entry->rows[1].slow, call_tree_pack(&tree)));
	ck_assert(!usual_call_make(&usual, entry, &entry->rows[1]));
	ck_assert(!explain_call(&explanation, &usual, entry->rows[1].slow.items[0]));
	ck_assert_str_eq(explanation.verdict, verdict);
	explanation_clear(&explanation);
	usual_call_clear(&usual);
	call_tree_clear(&tree);
	snapshot_clear(&snapshot);
}

static struct call_scope db_with(uint64_t run_ns, uint64_t off_ns, uint64_t wait_ns,
				 uint64_t sleep_ns)
{
	return (struct call_scope){ .name = "db",
				    .value = run_ns,
				    .elapsed_ns = run_ns + off_ns,
				    .off_cpu = { off_ns != 0, off_ns, wait_ns, sleep_ns },
				    .syscall = sleep_ns ? "futex" : NULL };
}

START_TEST(the_verdict_names_the_culprit_and_what_it_did)
{
	const uint64_t ms = NS_PER_MS;
	const struct off_cpu never = { 0 }, always = { 1000, 2000 * ms, 0, 2000 * ms };

	expect_verdict("db: 50.0ms asleep in futex, usually 10.0us",
		       db_with(10000, 50 * ms, 0, 50 * ms), 1, never);
	expect_verdict("db: 50.0ms asleep in futex, usually 2.01ms",
		       db_with(10000, 50 * ms, 0, 50 * ms), 1, always);
	expect_verdict("db: 11.0ms with 9.00ms running, usually 2.01ms",
		       db_with(9 * ms, 2 * ms, 0, 2 * ms), 1, always);
	expect_verdict("db: 30.0ms waiting for a CPU and 20.0ms running, usually 10.0us",
		       db_with(20 * ms, 30 * ms, 30 * ms, 0), 1, never);
	expect_verdict("db: 49.0ms off the CPU, usually 10.0us", db_with(10000, 50 * ms, ms, 0), 1,
		       never);
	expect_verdict("db: 2,000 calls in 20.0ms, usually 1", db_with(10000, 0, 0, 0), 2000,
		       never);
	expect_verdict(
		"flush: 7.00ms running, usually not called",
		(struct call_scope){ .name = "flush", .value = 7 * ms, .elapsed_ns = 7 * ms }, 1,
		never);
}
END_TEST

/* Its one `db` took the lock 3,001 times, of which the ring kept 100. */
START_TEST(what_outran_the_ring_is_blamed_and_is_not_taken_for_usual)
{
	struct snapshot snapshot = { 0 };
	struct entry *entry = add_entry(&snapshot, "shop", 1);
	struct row *row = add_time(entry, "request", 30000, 1000);
	struct call_tree tree = { .left_out = 2901 };
	struct usual_call usual;
	struct explanation explanation;

	add_path(entry, NO_PATH, "request", 1000, 30000000, 0);
	add_path(entry, 0, "db", 1000, 4000000, 0);
	add_path(entry, 1, "lock", 4000, 4000000, 0);
	add_path(entry, 1, "commit", 1000, 1000, 0);
	*call_tree_add_scope(&tree) =
		(struct call_scope){ NULL, 0, CLK_CPUTICKS, .elapsed_ns = 3100000 };
	*call_tree_add_scope(&tree) =
		(struct call_scope){ "db", 1, CLK_CPUTICKS, .elapsed_ns = 3050000 };
	for (int i = 0; i < 100; i++)
		*call_tree_add_scope(&tree) =
			(struct call_scope){ "lock", 2, CLK_CPUTICKS, .elapsed_ns = 1000 };
	*call_tree_add_scope(&tree) =
		(struct call_scope){ "commit", 2, CLK_CPUTICKS, .elapsed_ns = 1 };
	ck_assert(!slow_calls_add(&row->slow, call_tree_pack(&tree)));
	ck_assert(!usual_call_make(&usual, entry, row));
	ck_assert(!explain_call(&explanation, &usual, row->slow.items[0]));
	ck_assert_str_eq(explanation.verdict, "lock: at least 100 calls in 100us, usually 1");
	ck_assert_double_eq(explanation.parts[3].usual_count, 1);
	explanation_clear(&explanation);
	usual_call_clear(&usual);
	call_tree_clear(&tree);
	snapshot_clear(&snapshot);
}
END_TEST

/* Its `copy` has too few of that stat's calls to go by the median. */
START_TEST(a_usual_mean_leaves_the_slow_call_out)
{
	struct snapshot snapshot = { 0 };
	struct entry *entry = add_entry(&snapshot, "shop", 1);
	struct call_tree tree = { 0 };
	struct usual_call usual;
	struct explanation explanation;

	add_time(entry, "copy", 5, 1000);

	struct row *row = add_time(entry, "request", 3000, 11);

	add_path(entry, NO_PATH, "request", 11, 9033000, 0);
	add_path(entry, 0, "copy", 11, 9020000, 0);
	*call_tree_add_scope(&tree) =
		(struct call_scope){ NULL, 0, CLK_CPUTICKS, .elapsed_ns = 9003000 };
	*call_tree_add_scope(&tree) =
		(struct call_scope){ "copy", 1, CLK_CPUTICKS, .elapsed_ns = 9000000 };
	ck_assert(!slow_calls_add(&row->slow, call_tree_pack(&tree)));
	ck_assert(!usual_call_make(&usual, entry, row));
	ck_assert(!explain_call(&explanation, &usual, row->slow.items[0]));
	ck_assert_str_eq(explanation.verdict, "copy: 9.00ms, usually 2.00us");
	explanation_clear(&explanation);
	usual_call_clear(&usual);
	call_tree_clear(&tree);
	snapshot_clear(&snapshot);
}
END_TEST

/* The scopes are a chain, of which the last has nearly all of the time. */
static void expect_innermost_blamed(const char *chain)
{
	struct snapshot snapshot = { 0 };
	struct entry *entry = add_entry(&snapshot, "shop", 1);
	struct row *row = add_time(entry, "a", 3000, 1000);
	struct call_tree tree = { 0 };
	struct usual_call usual;
	struct explanation explanation;
	static const char *const names[] = { "a", "b", "c", "d" };
	uint32_t depth = 0;

	for (; chain[depth]; depth++)
		*call_tree_add_scope(&tree) =
			(struct call_scope){ names[chain[depth] - 'a'], depth, CLK_CPUTICKS,
					     .elapsed_ns = 9000000 - 1000 * depth };
	ck_assert(!slow_calls_add(&row->slow, call_tree_pack(&tree)));
	ck_assert(!usual_call_make(&usual, entry, row));
	ck_assert(!explain_call(&explanation, &usual, row->slow.items[0]));
	ck_assert_msg(*explanation.verdict == chain[depth - 1], "%s: %s", chain,
		      explanation.verdict);
	explanation_clear(&explanation);
	usual_call_clear(&usual);
	call_tree_clear(&tree);
	snapshot_clear(&snapshot);
}

START_TEST(recursion_does_not_shift_the_blame)
{
	for (int i = 0; i < 2000; i++) {
		char chain[12] = "a";

		for (uint64_t depth = 1 + random_below(sizeof(chain) - 2); depth; depth--)
			chain[depth] = (char)('a' + random_below(4));
		expect_innermost_blamed(chain);
	}
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF(
		"slow calls", a_usual_mean_leaves_the_slow_call_out,
		the_longest_and_the_latest_outlast_any_merging,
		an_old_flood_leaves_room_for_the_worst_recent_calls, rows_take_turns_at_the_bytes,
		a_call_that_is_most_of_another_is_not_listed_again,
		whatever_unpacks_nests_and_renders, the_verdict_names_the_culprit_and_what_it_did,
		what_outran_the_ring_is_blamed_and_is_not_taken_for_usual,
		recursion_does_not_shift_the_blame);
}
