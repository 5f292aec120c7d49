/* Writing snapshots and reading them back, as they were and as other tools leave them. */
#include "ctl/snapshot/snapshot.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_tree.h>

#include "tests/unit/made_up.h"

#define WITH_STAT(members)                                                                        \
	"{\"format\": \"cyclestat\", \"version\": 1, \"entries\": [{\"name\": \"p\", \"stats\": " \
	"[{\"name\": \"s\", " members "}]}]}"
#define ONE_SAMPLE "\"count\": 1, \"sum\": 5, \"min\": 5, \"max\": 5, "

static char *random_json(struct snapshot *snapshot, uint64_t entry_count)
{
	*snapshot = (struct snapshot){ .by_program = random_below(2),
				       .time_ns = random_magnitude(),
				       .interval_ns = random_magnitude() };
	while (entry_count--)
		add_random_entry(snapshot);
	return render(report_json, snapshot, (struct report_options){ .subtract_overhead = true });
}

static struct snapshot parse(const char *text, size_t size)
{
	struct snapshot snapshot = { 0 };
	struct snapshot_error error;

	if (snapshot_parse(text, size, &snapshot, &error))
		ck_abort_msg("%s", error.text);
	return snapshot;
}

static void assert_reads_as(const char *text, size_t size, const struct snapshot *expected)
{
	struct snapshot loaded = parse(text, size);

	ck_assert(loaded.by_program == expected->by_program && loaded.time_ns == expected->time_ns);
	ck_assert_uint_eq(loaded.interval_ns, expected->interval_ns);
	ck_assert_uint_eq(loaded.entry_count, expected->entry_count);
	for (size_t i = 0; i < loaded.entry_count; i++)
		assert_same_entry(&loaded.entries[i], &expected->entries[i]);
	snapshot_clear(&loaded);
}

static void assert_refused(const char *text, size_t size, const char *cause)
{
	struct snapshot snapshot = { 0 };
	struct snapshot_error error = { "it loaded" };

	if (!snapshot_parse(text, size, &snapshot, &error) || !strstr(error.text, cause) ||
	    snapshot.entry_count)
		ck_abort_msg("%.*s: not \"%s\" but \"%s\"", (int)size, text, cause, error.text);
}

START_TEST(everything_comes_back_from_well_formed_json)
{
	for (int round = 0; round < 100; round++) {
		struct snapshot snapshot;
		char *text = random_json(&snapshot, random_below(round % 10 ? 4 : 60));
		/* Unlike the loader, this insists on UTF-8. */
		yajl_val tree = yajl_tree_parse(text, NULL, 0);

		ck_assert_ptr_nonnull(tree);
		assert_reads_as(text, strlen(text), &snapshot);
		yajl_tree_free(tree);
		snapshot_clear(&snapshot);
		free(text);
	}
}
END_TEST

START_TEST(an_endless_string_is_refused)
{
	size_t size = 2 << 20;
	char *text = memset(malloc(size), 'a', size);

	text[0] = '{';
	text[1] = '"';
	assert_refused(text, size, "more than 1 MiB");
	free(text);
}
END_TEST

START_TEST(rounded_numbers_load)
{
	const char *text = WITH_STAT(
		"\"count\": 2.0, \"sum\": 1.8446744073709552e+19, \"sum_overflowed\": true,"
		"\"min\": 1e3, \"max\": 18446744073709552000, \"bins\": [[1000, 1007, 1],"
		"[18302628885633696000, 18446744073709552000, 1]]");
	struct snapshot snapshot = parse(text, strlen(text));
	const struct histogram *histogram = &snapshot.entries->rows->histogram;

	ck_assert(histogram->count == 2 && histogram->min == 1000 && histogram->max == UINT64_MAX);
	ck_assert_uint_eq(histogram->bins[1].index, LOG_BIN_COUNT - 1);
	ck_assert(!row_is_watched(snapshot.entries->rows));
	snapshot_clear(&snapshot);
}
END_TEST

START_TEST(a_cut_anywhere_is_called_truncation)
{
	struct snapshot snapshot;
	char *text = random_json(&snapshot, 2);
	size_t length = strlen(text) - 1;

	for (size_t size = 0; size < length; size += 1 + (size_t)random_below(length / 500 + 1))
		assert_refused(text, size, "truncated");
	snapshot_clear(&snapshot);
	free(text);
}
END_TEST

START_TEST(each_kind_of_bad_file_gets_its_message)
{
	static const char *const cases[][2] = {
		{ "stat  count\n", "not a cyclestat snapshot" },
		{ "[1, 2]", "not a cyclestat snapshot" },
		{ "{\"entries\": [3]}", "not a cyclestat snapshot" },
		{ "{\"format\": \"other\", \"version\": 7}", "not a cyclestat snapshot" },
		{ "{\"format\": \"cyclestat\", \"version\": 2, \"entries\": []}", "newer version" },
		{ "{\"entries\": [{\"stats\": [{\"bins\": \"AA\"}]}], \"format\": \"cyclestat\","
		  "\"version\": 2}",
		  "newer version" },
		{ "{\"format\": \"cyclestat\", \"entries\": []}", "\"version\"" },
		{ "{\"format\": \"cyclestat\", \"version\": 1}", "\"entries\" is missing" },
		{ "{\"format\": \"cyclestat\",\n\n\"version\": 1 \"entries\": []}", "line 3" },
		{ WITH_STAT("\"count\": 0") "\n{}", "more text follows" },
		{ WITH_STAT("\"count\": 1"), "entry 1, stat 1: \"count\" is not the sum" },
		{ WITH_STAT("\"count\": -1"), "\"count\" is not a whole number" },
		{ WITH_STAT("\"hz\": \"3\""), "\"hz\" is not a whole number" },
		{ WITH_STAT("\"clock\": 3"), "\"clock\" has the wrong type" },
		{ WITH_STAT("\"slowest\": {\"tid\": 4294967296}"), "\"tid\" is too large" },
		{ WITH_STAT("\"work\": 1e20"), "\"work\" is not a whole number" },
		{ WITH_STAT("\"work\": 1.5"), "\"work\" is not a whole number" },
		{ WITH_STAT("\"count\": 0}, 7, {\"count\": 0"), "stat 2: \"name\" is missing" },
		{ "\xff\xfe{", "UTF-16" },
		{ WITH_STAT("\"x\": [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[["), "not valid JSON" },
		{ WITH_STAT("\"work_unit\": \"a\\u0000b\""), "NUL" },
		{ WITH_STAT("\"layout\": {\"type\": \"linear\", \"nbins\": 4}"), "\"layout\"" },
		{ WITH_STAT(ONE_SAMPLE "\"bins\": [[5, 5]]"), "[low, high, count]" },
		{ WITH_STAT(ONE_SAMPLE "\"bins\": [[5, 6, 1]]"), "bounds" },
		{ WITH_STAT(ONE_SAMPLE "\"bins\": [[6, 6, 1]]"), "\"min\" disagrees" },
		{ WITH_STAT(ONE_SAMPLE "\"bins\": [[5, 5, 1], [4, 4, 1]]"), "out of order" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_refused(cases[i][0], strlen(cases[i][0]), cases[i][1]);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("snapshot", everything_comes_back_from_well_formed_json,
			an_endless_string_is_refused, rounded_numbers_load,
			a_cut_anywhere_is_called_truncation,
			each_kind_of_bad_file_gets_its_message);
}
