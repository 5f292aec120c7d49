/* Programs come and go against tight limits, and what Prometheus is shown never falls. */
#include "daemon/collector/totals.h"

#include <stdlib.h>
#include <string.h>

#include "common/report/format.h"
#include "tests/unit/made_up.h"

#define PROGRAMS 6
#define STATS 40
#define LISTED_MAX 5
#define STEPS 250

/* For the totals that hold only a count of drops. */
#define SPARE_BYTES 2000

struct scrape {
	uint64_t counts[PROGRAMS][STATS]; /* 0 for a series that is absent */
	uint64_t processes[PROGRAMS];
	uint64_t samples, dropped;
};

static void count_entry(struct scrape *scrape, const struct entry *entry)
{
	size_t program = (size_t)(*entry->name - 'a');

	scrape->dropped += entry->dropped[DROP_LIMIT];
	if (program < PROGRAMS)
		scrape->processes[program] += entry->processes;
	for (size_t i = 0; i < entry->row_count; i++) {
		const struct row *row = &entry->rows[i];

		scrape->counts[program][strtoul(row->name, NULL, 10)] += row->histogram.count;
		scrape->samples += row->histogram.count;
	}
}

static struct scrape take_scrape(const struct store *store)
{
	struct scrape scrape = { 0 };
	struct record_list full = { 0 };
	int error = totals_list_full(store, &full);

	for (size_t state = RECORD_EXITED; state <= RECORD_TOTAL; state++) {
		for (size_t i = 0; i < store->lists[state].count; i++) {
			const struct record *record = store->lists[state].records[i];
			struct entry entry;

			error |= entry_unpack(&entry, &record->reading);
			if (state != RECORD_TOTAL)
				error |= totals_restrict(&full, record, &entry);
			free(entry.name);
			entry.name = strdup(record->identity.name);
			count_entry(&scrape, &entry);
			entry_clear(&entry);
		}
	}
	record_list_clear(&full);
	ck_assert_int_eq(error, 0);
	return scrape;
}

/* Gives how many samples it has. */
static uint64_t list_process(struct store *store, uint32_t pid)
{
	struct snapshot snapshot = { 0 };
	const char name[] = { (char)('a' + random_below(PROGRAMS)), '\0' };
	struct entry *entry = add_entry(&snapshot, name, pid);
	struct record *process = record_new();
	uint64_t samples = 0;

	entry->processes = 1;
	ck_assert(!entry_copy(&process->identity, entry));
	for (uint64_t stat = random_below(3); stat < STATS; stat += 1 + random_below(STATS)) {
		add_time(entry, format_integer(stat).text, 1 + random_below(100000), 1);
		samples++;
	}
	process->state = RECORD_EXITED;
	process->origin = (struct origin){ .pid_namespace = 1 + random_below(3), .ended_ns = pid };
	ck_assert(!entry_pack(entry, &process->reading) && !store_add(store, process));
	record_unref(process);
	snapshot_clear(&snapshot);
	return samples;
}

static void fold_any(struct store *store)
{
	const struct record_list *exited = &store->lists[RECORD_EXITED];
	struct record *process = record_ref(exited->records[random_below(exited->count)]);

	ck_assert_int_eq(store_fold(store, process, random_below(2)), 0);
	record_unref(process);
}

static bool has_fallen(const struct scrape *before, const struct scrape *after)
{
	for (size_t program = 0; program < PROGRAMS; program++) {
		if (after->processes[program] &&
		    after->processes[program] < before->processes[program])
			return true;
		for (size_t stat = 0; stat < STATS; stat++)
			if (after->counts[program][stat] &&
			    after->counts[program][stat] < before->counts[program][stat])
				return true;
	}
	return false;
}

/* Gives the last scrape. */
static struct scrape churn(uint64_t programs_max, uint64_t bytes_max)
{
	struct settings settings = { .user_programs = programs_max, .user_total_bytes = bytes_max };
	struct store store = { .settings = &settings };
	struct scrape before = { 0 };
	uint64_t samples = 0;

	for (uint32_t step = 1; step <= STEPS; step++) {
		if (random_below(LISTED_MAX) >= store.lists[RECORD_EXITED].count)
			samples += list_process(&store, step);
		else
			fold_any(&store);

		struct scrape after = take_scrape(&store);

		ck_assert_msg(!has_fallen(&before, &after), "a counter fell at step %u", step);
		ck_assert_uint_eq(after.samples + after.dropped, samples);
		ck_assert_uint_le(store.all.bytes[RECORD_TOTAL], 2 * bytes_max + SPARE_BYTES);
		ck_assert_uint_le(store.all.records[RECORD_TOTAL], programs_max + PROGRAMS + 1);
		before = after;
	}
	store_clear(&store);
	return before;
}

START_TEST(past_the_limit_on_programs_a_series_rises_or_ends)
{
	for (uint64_t programs = 1; programs < PROGRAMS; programs += 2)
		ck_assert_uint_gt(churn(programs, 1 << 20).dropped, 0);
}
END_TEST

START_TEST(so_it_does_past_the_limit_on_bytes)
{
	for (uint64_t bytes = 300; bytes < 10000; bytes *= 3) {
		ck_assert_uint_gt(churn(100, bytes).dropped, 0);
		ck_assert_uint_gt(churn(3, bytes).dropped, 0);
	}
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("totals", past_the_limit_on_programs_a_series_rises_or_ends,
			so_it_does_past_the_limit_on_bytes);
}
