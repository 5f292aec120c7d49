/* Days of history, on a made-up clock. */
#include "daemon/collector/history.h"

#include "common/clock/timer.h"
#include "daemon/collector/prune.h"
#include "daemon/collector/slice_calls.h"
#include "tests/unit/made_up.h"

#define SLICE (10 * NS_PER_SECOND)
#define HOUR (360 * SLICE)
#define BEGINNING (480000 * HOUR)
#define PLENTY (UINT64_C(1) << 30)

struct simulation {
	struct settings settings;
	struct store store;
	uint64_t now_ns;
	size_t slow_calls; /* of a kilobyte each, in every slice */
};

static void begin(struct simulation *simulation, uint64_t user_bytes, uint64_t all_bytes)
{
	*simulation = (struct simulation){
		.settings = { .history_slice_ns = SLICE,
			      .history_seconds = 48 * HOUR / NS_PER_SECOND,
			      .user_history_bytes = user_bytes,
			      .history_bytes = all_bytes },
		.store = { .settings = &simulation->settings, .history_began_ns = BEGINNING },
		.now_ns = BEGINNING,
	};
}

/* Adds a sample to each of so many stats, in the last `length` slices. */
static void record(struct simulation *simulation, uid_t uid, const char *program, uint64_t stats,
		   uint64_t length)
{
	struct store *store = &simulation->store;
	struct snapshot snapshot = { 0 };
	struct entry *entry = add_entry(&snapshot, program, 0);
	struct slice *slice = slice_new();

	entry->uid = uid;
	for (uint64_t i = 0; i < stats; i++)
		add_time(entry, format_integer(i).text, 1 + random_below(16), 1);
	for (size_t i = 0; i < simulation->slow_calls; i++) {
		struct slow_call *call = slow_call_new((uint8_t[1024]){ 0 }, 1024);

		call->time_ns = simulation->now_ns - i;
		call->elapsed_ns = 1 + random_below(1000);
		ck_assert(!slow_calls_add(&entry->rows->slow, call));
	}
	ck_assert(!slice_calls_take(entry, &slice->calls, &(uint64_t){ 0 }));
	ck_assert(!entry_pack(entry, &slice->figures));
	slice->size_when_compact = slice->figures.size;
	slice->period = (struct period){ simulation->now_ns - length * SLICE, simulation->now_ns };
	ck_assert(!history_add(store, &(struct record){ .identity = *entry }, slice));
	history_trim(store, store_user(store, uid), simulation->now_ns);
	slice_unref(slice);
	snapshot_clear(&snapshot);
}

static uint64_t samples_in(const struct slice *slice)
{
	struct snapshot parts = { 0 };
	uint64_t count = 0;

	ck_assert(!entries_unpack(&parts, slice->figures.bytes, slice->figures.size));
	for (size_t i = 0; i < parts.entry_count; i++)
		for (size_t row = 0; row < parts.entries[i].row_count; row++)
			count += parts.entries[i].rows[row].histogram.count;
	snapshot_clear(&parts);
	return count;
}

static uint64_t samples_within(const struct record *series, struct period period)
{
	uint64_t count = 0, last_end_ns = 0;

	for (size_t i = 0; i < series->slices.count; i++) {
		struct period own = series->slices.slices[i]->period;

		ck_assert_uint_ge(own.start_ns, last_end_ns);
		last_end_ns = own.end_ns;
		if (own.start_ns >= period.start_ns && own.end_ns <= period.end_ns)
			count += samples_in(series->slices.slices[i]);
	}
	return count;
}

START_TEST(the_last_hour_is_fine_and_two_days_are_kept)
{
	struct simulation simulation;
	struct store *store = &simulation.store;

	begin(&simulation, PLENTY, PLENTY);
	for (uint64_t i = 1; i <= 50 * HOUR / SLICE; i++) {
		simulation.now_ns += SLICE;
		record(&simulation, 0, "server", 1, 1);
		if (i % 60 == 0)
			history_age(store, simulation.now_ns);
	}

	const struct record *series = store->series.records[0];
	const struct slice_list *list = &series->slices;
	struct period all =
		history_cover(store, &store->series, (struct period){ 0, simulation.now_ns }, 0);

	ck_assert_uint_eq(list->count - slice_list_place(list, simulation.now_ns - HOUR), 360);
	ck_assert_uint_eq(list->count, 360 + 4 * 60 + 25 * 12 + 18 * 2);
	ck_assert_uint_eq(all.end_ns - all.start_ns, 48 * HOUR);
	ck_assert_uint_eq(samples_within(series, all), 48 * HOUR / SLICE);
	history_age(store, simulation.now_ns + 48 * HOUR);
	ck_assert(!store->series.count && !store->all.history_bytes);
	store_clear(store);
}
END_TEST

/* Each program records a sample a slice, but is sometimes read late. */
START_TEST(any_window_holds_exactly_what_it_says_that_it_covers)
{
	static const char *const programs[] = { "a", "b", "c" };

	for (int trial = 0; trial < 12; trial++) {
		struct simulation simulation;
		struct store *store = &simulation.store;
		uint64_t user_bytes = 6000 + random_below(UINT64_C(1000) << trial),
			 unread[3] = { 0 };

		begin(&simulation, user_bytes, user_bytes * 3 / 2);
		for (int left = 600; left--;) {
			simulation.now_ns += SLICE;
			for (uid_t i = 0; i < ARRAY_SIZE(programs); i++) {
				if (++unread[i] < 5 && left && !random_below(20))
					continue;
				record(&simulation, i % 2, programs[i], unread[i], unread[i]);
				unread[i] = 0;
				ck_assert(store_user(store, i % 2)->history_bytes <= user_bytes &&
					  store->all.history_bytes <= user_bytes * 3 / 2);
			}
			history_age(store, simulation.now_ns);
		}
		for (int i = 0; i < 20; i++) {
			struct period asked = { BEGINNING + random_below(600 * SLICE),
						simulation.now_ns };

			asked.end_ns -= random_below(asked.end_ns - asked.start_ns);

			struct period covered = history_cover(store, &store->series, asked, 0);

			if (!store->all.refused[REFUSED_HISTORY])
				ck_assert(covered.start_ns <= asked.start_ns &&
					  covered.end_ns >= asked.end_ns);
			for (size_t p = 0; p < store->series.count; p++)
				ck_assert_uint_eq(samples_within(store->series.records[p], covered),
						  (covered.end_ns - covered.start_ns) / SLICE);
		}
		store_clear(store);
	}
}
END_TEST

START_TEST(a_large_program_is_thinned_oldest_first_and_spares_the_others)
{
	struct simulation simulation;
	const struct record_list *series = &simulation.store.series;

	begin(&simulation, 400 << 10, 440 << 10);
	for (int i = 0; i < 120; i++) {
		simulation.now_ns += SLICE;
		record(&simulation, 1, "large", 200, 1);
		record(&simulation, 1, "small", 1, 1);
		record(&simulation, 2, "small", 10, 1);
	}

	const struct slice_list *large = &series->records[0]->slices;
	struct period oldest = large->slices[0]->period,
		      newest = large->slices[large->count - 1]->period;

	ck_assert_uint_gt(oldest.end_ns - oldest.start_ns, SLICE);
	ck_assert_uint_eq(newest.end_ns - newest.start_ns, SLICE);
	ck_assert_uint_eq(samples_within(series->records[0], (struct period){ 0, UINT64_MAX }),
			  24000);
	ck_assert_uint_eq(series->records[1]->slices.count, 120);
	ck_assert_uint_eq(series->records[2]->slices.count, 120);
	store_clear(&simulation.store);
}
END_TEST

START_TEST(no_window_claims_the_time_of_a_program_that_was_dropped_whole)
{
	struct simulation simulation;
	struct store *store = &simulation.store;

	begin(&simulation, 16 * sizeof(struct record), PLENTY);
	while (!store->all.refused[REFUSED_HISTORY]) {
		simulation.now_ns += SLICE;
		record(&simulation, 0, format_integer(simulation.now_ns).text, 1, 1);
	}

	struct period covered =
		history_cover(store, &store->series, (struct period){ 0, simulation.now_ns }, 0);
	uint64_t samples = 0;

	for (size_t i = 0; i < store->series.count; i++)
		samples += samples_within(store->series.records[i], covered);
	ck_assert_uint_gt(samples, 0);
	ck_assert_uint_eq(samples, (covered.end_ns - covered.start_ns) / SLICE);
	store_clear(store);
}
END_TEST

START_TEST(a_slice_has_only_the_rows_and_paths_that_changed)
{
	struct snapshot snapshot = { 0 };
	struct entry *entry = add_entry(&snapshot, "server", 1), earlier;

	add_time(entry, "idle", 5, 1);
	add_time(entry, "busy", 5, 1);
	add_path(entry, NO_PATH, "idle", 1, 5, 5);

	uint32_t open = add_path(entry, NO_PATH, "open", 0, 0, 0);

	ck_assert(!entry_copy(&earlier, entry));
	add_samples(&entry->rows[1].histogram, 7, 1);
	add_path(entry, open, "busy", 1, 7, 7);
	ck_assert(!entry_subtract(entry, &earlier) && !entry_prune(entry));
	ck_assert(entry->row_count == 1 && entry->rows[0].histogram.sum == 7);
	ck_assert_uint_eq(entry->paths.count, 2);
	ck_assert_str_eq(entry->paths.items[0].stat, "open");
	ck_assert(entry->paths.items[1].parent == 0 && entry->paths.items[1].totals.self == 7);
	entry_clear(&earlier);
	snapshot_clear(&snapshot);
}
END_TEST

START_TEST(slow_calls_give_way_before_slices_are_joined)
{
	struct simulation simulation;

	begin(&simulation, 1 << 20, PLENTY);
	simulation.slow_calls = 30;
	for (uint64_t i = 0; i < HOUR / SLICE; i++) {
		simulation.now_ns += SLICE;
		record(&simulation, 0, "server", 1, 1);
		ck_assert_uint_le(simulation.store.all.history_bytes, 1 << 20);
	}

	const struct slice_list *list = &simulation.store.series.records[0]->slices;

	ck_assert_uint_eq(list->count, HOUR / SLICE);
	for (size_t i = 0; i < list->count; i++)
		ck_assert_msg(list->slices[i]->calls.size > 1024, "slice %zu has no slow call", i);
	store_clear(&simulation.store);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("history", slow_calls_give_way_before_slices_are_joined,
			the_last_hour_is_fine_and_two_days_are_kept,
			any_window_holds_exactly_what_it_says_that_it_covers,
			a_large_program_is_thinned_oldest_first_and_spares_the_others,
			no_window_claims_the_time_of_a_program_that_was_dropped_whole,
			a_slice_has_only_the_rows_and_paths_that_changed);
}
