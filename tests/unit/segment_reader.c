/* The reader, against the library's own writer: stopped anywhere, and scribbled on. */
#include <cyclestat.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "libclient/arena.h"
#include "libclient/readout.h"
#include "tests/harness.h"

#define COPY_SIZE (64 << 10)
#define COPIES 300

static const struct clock_facts no_facts;
static _Alignas(SEGMENT_ALIGNMENT) char copies[COPIES][COPY_SIZE];
static volatile sig_atomic_t copy_count;

static uint64_t nth_value(uint64_t n)
{
	return (n * 2654435761U % 100000) + 1;
}

static void copy_segment(int signal)
{
	(void)signal;
	if (copy_count < COPIES)
		memcpy(copies[copy_count++], arena_header(), arena_header()->used);
}

static int read_copy(int copy, struct entry *entry)
{
	return segment_read((struct segment_view){ copies[copy], COPY_SIZE }, &no_facts, entry);
}

static void expect_same(const struct histogram *found, const struct histogram *expected)
{
	ck_assert_uint_eq(found->sum, expected->sum);
	ck_assert_mem_eq(&found->squares, &expected->squares, sizeof(found->squares));
	ck_assert_uint_eq(found->min, expected->min);
	ck_assert_uint_eq(found->max, expected->max);
	ck_assert_uint_eq(found->bin_count, expected->bin_count);
	for (size_t i = 0; i < found->bin_count; i++)
		if (found->bins[i].count != expected->bins[i].count)
			ck_abort_msg("bin %zu differs", i);
}

/* A signal stops the writer at any instruction, just as kill -9 would. */
START_TEST(a_writer_stopped_anywhere_has_exactly_its_first_samples)
{
	struct cyclestat *stat = cyclestat_get_values("values", NULL);
	struct histogram expected = { 0 };

	cyclestat_record(stat, nth_value(0));
	ck_assert(signal(SIGALRM, copy_segment) != SIG_ERR);
	for (uint64_t n = 1, armed = 0; copy_count < COPIES; n++) {
		if (armed == (uint64_t)copy_count && ++armed)
			setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 30 }, NULL);
		cyclestat_record(stat, nth_value(n));
	}
	for (int copy = 0; copy < COPIES; copy++) {
		struct entry entry = { 0 };

		ck_assert_int_eq(read_copy(copy, &entry), 0);
		ck_assert_uint_ge(entry.rows[0].histogram.count, expected.count);
		while (expected.count < entry.rows[0].histogram.count)
			histogram_record(&expected, nth_value(expected.count));
		expect_same(&entry.rows[0].histogram, &expected);
		entry_clear(&entry);
	}
	histogram_clear(&expected);
}
END_TEST

static uint64_t nth_with_outliers(uint64_t n)
{
	return n % 5003 == 5002 ? (UINT64_C(1) << 33) + n : nth_value(n);
}

#define BUSY_SAMPLES 3000000
#define READINGS_MAX 300

static void *record_busily(void *stat)
{
	for (uint64_t n = 1; n < BUSY_SAMPLES; n++)
		cyclestat_record(stat, nth_with_outliers(n));
	return NULL;
}

static void read_beside_a_writer(struct cyclestat *stat)
{
	static struct entry readings[READINGS_MAX];
	size_t count = 0;
	pthread_t writer;

	cyclestat_record(stat, nth_with_outliers(0));
	ck_assert_int_eq(pthread_create(&writer, NULL, record_busily, stat), 0);
	for (uint64_t seen = 0; count < READINGS_MAX && seen < BUSY_SAMPLES;) {
		ck_assert_int_eq(readout(stat, &readings[count]), 0);
		ck_assert_uint_ge(readings[count].rows->histogram.count, seen);
		if (readings[count].rows->histogram.count > seen)
			seen = readings[count++].rows->histogram.count;
	}
	ck_assert_int_eq(pthread_join(writer, NULL), 0);

	struct histogram expected = { .layout = readings->rows->histogram.layout };

	for (size_t i = 0; i < count; i++) {
		while (expected.count < readings[i].rows->histogram.count)
			histogram_record(&expected, nth_with_outliers(expected.count));
		expect_same(&readings[i].rows->histogram, &expected);
		entry_clear(&readings[i]);
	}
	histogram_clear(&expected);
}

START_TEST(a_busy_writer_has_exactly_its_first_samples_at_every_reading)
{
	read_beside_a_writer(cyclestat_get("log"));
	read_beside_a_writer(cyclestat_get_linear("linear", 5000, 20));
}
END_TEST

static void record_one_of_each(void)
{
	for (uint64_t n = 0; n < 100; n++) {
		CYCLESTAT_SCOPE("scope");
		cyclestat_record(cyclestat_get_linear("linear", 100, 1000), nth_value(n));
		cyclestat_record(cyclestat_get_values("values", "bytes"), nth_value(n));
		cyclestat_count(cyclestat_get_counter("counter"), n);
		cyclestat_allocated(cyclestat_get_pool("pool"), n);
	}
	copy_segment(0);
}

static void expect_sound(const struct histogram *histogram)
{
	uint64_t count = 0;

	for (size_t i = 0; i < histogram->bin_count; i++) {
		ck_assert_uint_lt(histogram->bins[i].index, layout_bin_count(histogram->layout));
		count += histogram->bins[i].count;
	}
	ck_assert_uint_eq(count, histogram->count);
	ck_assert_uint_le(histogram->min, histogram->max);
}

START_TEST(a_scribbled_segment_is_refused_or_gives_sound_histograms)
{
	int refused = 0;

	record_one_of_each();
	for (int round = 0; round < 1000; round++) {
		uint32_t used = arena_header()->used;
		struct entry entry = { 0 };

		memcpy(copies[1], copies[0], used);
		for (int i = 0; i < 3; i++) {
			uint32_t word = (uint32_t)random_magnitude() << (random_below(2) ? 6 : 0);

			memcpy(&copies[1][random_below(used / 4) * 4], &word, sizeof(word));
		}
		if (read_copy(1, &entry))
			refused++;
		else
			for (size_t i = 0; i < entry.row_count; i++)
				expect_sound(&entry.rows[i].histogram);
		entry_clear(&entry);
	}
	ck_assert_int_gt(refused, 0);
	ck_assert_int_lt(refused, 1000);
}
END_TEST

static void expect_refusal(int error)
{
	struct entry entry = { 0 };
	uint64_t fingerprint;

	ck_assert_int_eq(read_copy(0, &entry), error);
	ck_assert_int_eq(
		segment_fingerprint((struct segment_view){ copies[0], COPY_SIZE }, &fingerprint),
		error);
	entry_clear(&entry);
}

START_TEST(loops_strays_and_other_versions_are_refused)
{
	struct segment_header *header = (void *)copies[0];

	record_one_of_each();

	struct segment_stat *newest = (void *)&copies[0][header->stats];

	newest->record.next = header->stats;
	expect_refusal(-EBADMSG);
	newest->record.next = header->used;
	expect_refusal(-EBADMSG);
	newest->record.next = COPY_SIZE;
	header->used = 2 * COPY_SIZE;
	expect_refusal(-ERANGE);
	header->version++;
	expect_refusal(-EPROTONOSUPPORT);
}
END_TEST

/* Copies a record to the end of copies[1], with eight unknown bytes between its fields and tail. */
static uint32_t lengthen(uint32_t offset, size_t tail_size)
{
	struct segment_header *header = (void *)copies[1];
	const struct segment_record *old = (void *)&copies[1][offset];
	uint32_t moved = header->used;
	struct segment_record *record = memcpy(&copies[1][moved], old, old->size);

	memcpy(memset((char *)record + old->size, 0xff, 8) + 8, (const char *)old + old->size,
	       tail_size);
	record->size += 8;
	header->used += 1280;
	return moved;
}

static void push_unknown(uint32_t *head, size_t size)
{
	struct segment_header *header = (void *)copies[1];

	*(struct segment_record *)memset(&copies[1][header->used], 0, size) =
		(struct segment_record){ *head, (uint16_t)size, 99 };
	*head = header->used;
	header->used += 1024;
}

static void add_what_a_later_release_might(void)
{
	struct segment_header *header = memcpy(copies[1], copies[0], COPY_SIZE);

	for (uint32_t *link = &header->stats; *link;) {
		struct segment_stat *stat = (void *)&copies[1][ *link = lengthen(*link, 64)];
		struct segment_shard *shard =
			(void *)&copies[1][stat->shards = lengthen(stat->shards, 512)];

		push_unknown(&shard->extensions, 24);
		shard->dropped[SEGMENT_DROP_REASONS - 1] = 3;
		if (stat->record.type == KIND_TIME)
			push_unknown(&stat->shards, sizeof(*shard));
		link = &stat->record.next;
	}
	header->threads = lengthen(header->threads, 0);
	push_unknown(&header->threads, sizeof(struct segment_thread));
	push_unknown(&header->stats, sizeof(struct segment_stat));
	ck_assert_uint_le(header->used, COPY_SIZE);
}

START_TEST(unknown_fields_records_and_drop_reasons_change_no_figure)
{
	struct entry plain = { 0 }, later = { 0 };

	record_one_of_each();
	add_what_a_later_release_might();
	ck_assert_int_eq(read_copy(0, &plain), 0);
	ck_assert_int_eq(read_copy(1, &later), 0);
	ck_assert_uint_eq(later.row_count, 5);
	ck_assert_mem_eq(later.thread_time, plain.thread_time, sizeof(plain.thread_time));
	for (size_t i = 0; i < later.row_count; i++) {
		const struct row *row = &later.rows[i], *expected = &plain.rows[i];

		ck_assert_str_eq(row->name, expected->name);
		expect_same(&row->histogram, &expected->histogram);
		ck_assert_uint_eq(row->self, expected->self);
		ck_assert_uint_eq(row->counter, expected->counter);
		ck_assert_mem_eq(&row->pool, &expected->pool, sizeof(row->pool));
		ck_assert_uint_eq(row->dropped[DROP_UNKNOWN], 3);
	}
	entry_clear(&plain);
	entry_clear(&later);
}
END_TEST

static void expect_new_fingerprint(void)
{
	static uint64_t last;
	uint64_t now, again;

	ck_assert_int_eq(segment_fingerprint(arena_view(), &now), 0);
	ck_assert_int_eq(segment_fingerprint(arena_view(), &again), 0);
	ck_assert_uint_ne(now, last);
	ck_assert_uint_eq(now, again);
	last = now;
}

START_TEST(whatever_is_recorded_changes_the_fingerprint)
{
	record_one_of_each();
	expect_new_fingerprint();
	cyclestat_record(cyclestat_get("scope"), 0);
	expect_new_fingerprint();
	cyclestat_count(cyclestat_get_counter("counter"), UINT32_MAX);
	expect_new_fingerprint();
	cyclestat_freed(cyclestat_get_pool("pool"), 0);
	expect_new_fingerprint();
	cyclestat_count(cyclestat_get("scope"), 1);
	expect_new_fingerprint();
	cyclestat_record(NULL, 1);
	expect_new_fingerprint();
	cyclestat_get("unused");
	expect_new_fingerprint();
}
END_TEST

Suite *test_suite(void)
{
	setenv("CYCLESTAT_DIR", "/nonexistent", true);
	return SUITE_OF("segment reader", a_writer_stopped_anywhere_has_exactly_its_first_samples,
			a_busy_writer_has_exactly_its_first_samples_at_every_reading,
			a_scribbled_segment_is_refused_or_gives_sound_histograms,
			loops_strays_and_other_versions_are_refused,
			unknown_fields_records_and_drop_reasons_change_no_figure,
			whatever_is_recorded_changes_the_fingerprint);
}
