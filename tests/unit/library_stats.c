/* How stats are named and found, and what they make of many threads. */
#include <string.h>

#include "tests/unit/library.h"

#define THREADS 4
#define STATS 4096

static struct cyclestat *numbered(int number)
{
	char name[32];

	snprintf(name, sizeof(name), "stat %d", number);
	return cyclestat_get(name);
}

START_TEST(a_stat_is_its_name_kind_and_layout)
{
	char name[] = "same";
	struct cyclestat *stats[] = {
		cyclestat_get(name),
		cyclestat_get("Same"),
		cyclestat_get_linear(name, 10, 1),
		cyclestat_get_linear(name, 10, 2),
		cyclestat_get_linear(name, 11, 1),
		cyclestat_get_values(name, "bytes"),
		cyclestat_get_values(name, "rows"),
		cyclestat_get_counter(name),
		cyclestat_get_pool(name),
	};

	for (size_t i = 0; i < sizeof(stats) / sizeof(*stats); i++)
		for (size_t j = 0; j < i; j++)
			ck_assert_ptr_ne(stats[i], stats[j]);
	name[0] = 'n';
	ck_assert_ptr_eq(cyclestat_get("same"), stats[0]);
	ck_assert_ptr_eq(cyclestat_get_linear("same", 10, 2), stats[3]);
}
END_TEST

START_TEST(long_names_that_differ_at_the_end_stay_apart)
{
	static char name[100000];

	for (size_t length = 250; length < sizeof(name); length += length < 260 ? 1 : length) {
		memset(name, 'x', length);
		for (const char *last = "ab"; *last; last++) {
			name[length] = *last;
			cyclestat_record(cyclestat_get(name), 1);
			assert_counts(cyclestat_get(name), 1, 0);
		}
	}
}
END_TEST

START_TEST(a_table_is_made_from_names)
{
	static const char *const names[] = { "ADD", "MUL", "ADD" };
	struct cyclestat *stats[4] = { 0 };

	cyclestat_get_table(stats, "op.", names, 3);
	ck_assert_ptr_eq(stats[0], cyclestat_get("op.ADD"));
	ck_assert_ptr_eq(stats[1], cyclestat_get("op.MUL"));
	ck_assert_ptr_eq(stats[2], stats[0]);
	ck_assert_ptr_null(stats[3]);
}
END_TEST

START_TEST(a_table_with_long_names_agrees_with_get)
{
	char prefix[201] = { 0 }, name[201] = { 0 }, joined[401];
	struct cyclestat *stat;

	memset(prefix, 'p', 200);
	memset(name, 'n', 200);
	snprintf(joined, sizeof(joined), "%s%s", prefix, name);
	cyclestat_get_table(&stat, prefix, (const char *const[]){ name }, 1);
	ck_assert_ptr_eq(stat, cyclestat_get(joined));
}
END_TEST

static void *record_in_every_stat(void *unused)
{
	for (int i = 0; i < STATS; i++)
		cyclestat_record(numbered(i), (uint64_t)i);
	return unused;
}

START_TEST(threads_that_race_to_name_stats_share_them)
{
	in_threads(THREADS, record_in_every_stat, NULL);
	for (int i = 0; i < STATS; i++) {
		struct cyclestat_figures figures = figures_of(numbered(i));

		ck_assert_uint_eq(figures.count, THREADS);
		ck_assert_uint_eq(figures.total, (uint64_t)i * THREADS);
	}
}
END_TEST

static void *record_and_count(void *unused)
{
	struct cyclestat *stat = cyclestat_get("shared"),
			 *counter = cyclestat_get_counter("shared");

	for (uint64_t i = 0; i < 100000; i++) {
		cyclestat_record(stat, i);
		cyclestat_count(counter, 3);
	}
	return unused;
}

START_TEST(threads_add_up_and_restart_together)
{
	for (int trial = 0; trial < 2; trial++) {
		ck_assert_int_eq(cyclestat_restart(cyclestat_get("shared")), 0);
		in_threads(THREADS, record_and_count, NULL);
		assert_counts(cyclestat_get("shared"), THREADS * 100000, 0);
		ck_assert_uint_eq(figures_of(cyclestat_get("shared")).total,
				  THREADS * UINT64_C(99999) * 50000);
	}
	ck_assert_uint_eq(figures_of(cyclestat_get_counter("shared")).total, 2 * THREADS * 300000);
}
END_TEST

static void *record_sevens(void *stat)
{
	for (int i = 0; i < 2000000; i++)
		cyclestat_record(stat, 7);
	return NULL;
}

START_TEST(a_reading_beside_a_writer_is_coherent)
{
	struct cyclestat *stat = cyclestat_get("sevens");
	pthread_t writer;

	ck_assert_int_eq(pthread_create(&writer, NULL, record_sevens, stat), 0);
	for (uint64_t seen = 0; seen < 2000000;) {
		struct cyclestat_figures figures = figures_of(stat);

		ck_assert_uint_ge(figures.count, seen);
		ck_assert_uint_eq(figures.total, figures.count * 7);
		seen = figures.count;
	}
	pthread_join(writer, NULL);
}
END_TEST

static void *take_a_thousand(void *pool)
{
	for (int i = 0; i < 1000; i++)
		cyclestat_allocated(pool, 64);
	return NULL;
}

START_TEST(one_thread_frees_what_others_took)
{
	struct cyclestat *pool = cyclestat_get_pool("messages");

	for (int round = 0; round < 3; round++) {
		in_threads(THREADS, take_a_thousand, pool);
		ck_assert_int_eq(figures_of(pool).net_bytes, THREADS * 64000);
		for (int i = 0; i < THREADS * 1000; i++)
			cyclestat_freed(pool, 64);
	}
	ck_assert_int_eq(figures_of(pool).net_bytes, 0);
	ck_assert_uint_eq(figures_of(pool).peak_bytes, THREADS * 64000);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("library stats", a_stat_is_its_name_kind_and_layout,
			long_names_that_differ_at_the_end_stay_apart, a_table_is_made_from_names,
			a_table_with_long_names_agrees_with_get,
			threads_that_race_to_name_stats_share_them,
			threads_add_up_and_restart_together, a_reading_beside_a_writer_is_coherent,
			one_thread_frees_what_others_took);
}
