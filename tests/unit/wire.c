/* The compact form of entries. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/codec/wire.h"
#include "tests/harness.h"

static char *random_text(void)
{
	size_t length = (size_t)random_below(20);
	char *text = calloc(length + 1, 1);

	ck_assert_ptr_nonnull(text);
	for (size_t i = 0; i < length; i++)
		text[i] = (char)(1 + random_below(255));
	return text;
}

/* For what consists of 64-bit numbers alone. */
static void randomise(void *numbers, size_t size)
{
	for (size_t i = 0; i < size / sizeof(uint64_t); i++)
		((uint64_t *)numbers)[i] = random_below(3) ? random_magnitude() : 0;
}

static void fill_time(struct row *row)
{
	row->has_self = random_below(2);
	row->is_overhead = random_below(2);
	/* Every member in between, so that one which the wire lacks fails the test. */
	randomise(&row->self, offsetof(struct row, slowest) - offsetof(struct row, self));
	row->event_count = (size_t)random_below(EVENTS_MAX + 1);
	for (size_t i = 0; i < row->event_count; i++) {
		row->events[i].type = (uint32_t)random_below(event_type_count);
		row->events[i].total = random_magnitude();
		row->events[i].samples = random_magnitude();
	}
}

static void fill_samples(struct row *row)
{
	if (random_below(2)) {
		row->histogram.layout.nbins = (uint32_t)(1 + random_below(LINEAR_BINS_MAX));
		row->histogram.layout.divisor = 1 + random_below(1000);
	}
	for (uint64_t i = random_below(50); i--;)
		ck_assert(
			!histogram_add(&row->histogram, random_magnitude(), 1 + random_below(999)));
	row->histogram.extremes_binned = random_below(2);
	row->slowest.value = random_magnitude();
	row->slowest.time_ns = random_u64();
	row->slowest.tid = (uint32_t)random_u64();
	row->slowest.watched = random_below(2);
	randomise(&row->slowest.off_cpu, sizeof(row->slowest.off_cpu));
}

static void fill_row(struct row *row)
{
	row->name = random_text();
	row->unit = random_below(2) ? random_text() : NULL;
	row->kind = (enum stat_kind)random_below(KIND_COUNT);
	row->clock = (enum clock_id)random_below(CLK_COUNT);
	row->hz = random_magnitude();
	randomise(row->dropped, sizeof(row->dropped));
	if (row->kind == KIND_COUNTER)
		row->counter = random_magnitude();
	else if (row->kind == KIND_POOL)
		randomise(&row->pool, sizeof(row->pool));
	else
		fill_samples(row);
	if (row->kind == KIND_TIME)
		fill_time(row);
}

static void fill_entry(struct entry *entry)
{
	memset(entry, 0, sizeof(*entry));
	snprintf(entry->id, sizeof(entry->id), "%u", (unsigned)random_magnitude());
	entry->pid = (uint32_t)random_magnitude();
	entry->ns_pid = (uint32_t)random_magnitude();
	entry->uid = (uint32_t)random_magnitude();
	entry->name = random_text();
	entry->service = random_below(2) ? random_text() : NULL;
	entry->running = random_below(2);
	entry->processes = random_magnitude();
	entry->start_ns = random_u64();
	entry->wall_ns = random_magnitude();
	randomise(entry->thread_time, sizeof(entry->thread_time));
	randomise(entry->dropped, sizeof(entry->dropped));
	for (uint64_t i = random_below(ENTRY_NOTES_MAX + 1); i--;)
		entry->notes[entry->note_count++].text = random_text();
	for (uint64_t i = random_below(6); i--;)
		fill_row(entry_add_row(entry));
}

#define ASSERT_SAME(a, b, member) ck_assert_mem_eq(&(a)->member, &(b)->member, sizeof((a)->member))

static void assert_same_rows(const struct row *a, const struct row *b)
{
	struct row copy;

	ck_assert_str_eq(a->name, b->name);
	ck_assert_pstr_eq(a->unit, b->unit);
	ck_assert_uint_eq(a->histogram.bin_count, b->histogram.bin_count);
	for (size_t i = 0; i < a->histogram.bin_count; i++) {
		ck_assert_uint_eq(a->histogram.bins[i].index, b->histogram.bins[i].index);
		ck_assert_uint_eq(a->histogram.bins[i].count, b->histogram.bins[i].count);
	}
	/* Both began as zeroes, padding included. */
	memcpy(&copy, b, sizeof(copy));
	copy.name = a->name;
	copy.unit = a->unit;
	copy.histogram.bins = a->histogram.bins;
	ck_assert_mem_eq(a, &copy, sizeof(copy));
}

static void assert_same_entries(const struct entry *a, const struct entry *b)
{
	ck_assert_str_eq(a->id, b->id);
	ck_assert_str_eq(a->name, b->name);
	ck_assert_pstr_eq(a->service, b->service);
	ck_assert(a->pid == b->pid && a->ns_pid == b->ns_pid && a->uid == b->uid);
	ck_assert(a->running == b->running && a->processes == b->processes);
	ck_assert(a->start_ns == b->start_ns && a->wall_ns == b->wall_ns);
	ASSERT_SAME(a, b, thread_time);
	ASSERT_SAME(a, b, dropped);
	ck_assert_uint_eq(a->note_count, b->note_count);
	for (size_t i = 0; i < a->note_count; i++)
		ck_assert_str_eq(a->notes[i].text, b->notes[i].text);
	ck_assert_uint_eq(a->row_count, b->row_count);
	for (size_t i = 0; i < a->row_count; i++)
		assert_same_rows(&a->rows[i], &b->rows[i]);
}

START_TEST(entries_come_back_as_they_went)
{
	for (int round = 0; round < 200; round++) {
		struct buffer packed = { 0 };
		struct entry entry, copy;

		fill_entry(&entry);
		ck_assert(!entry_pack(&entry, &packed) && !entry_unpack(&copy, &packed));
		assert_same_entries(&entry, &copy);
		entry_clear(&entry);
		entry_clear(&copy);
		buffer_clear(&packed);
	}
}
END_TEST

START_TEST(an_entry_cut_short_anywhere_is_refused)
{
	for (int round = 0; round < 10; round++) {
		struct buffer packed = { 0 };
		struct entry entry;

		fill_entry(&entry);
		ck_assert(!entry_pack(&entry, &packed));
		entry_clear(&entry);
		while (packed.size--)
			ck_assert_int_eq(entry_unpack(&entry, &packed), -EBADMSG);
		buffer_clear(&packed);
	}
}
END_TEST

START_TEST(a_frame_has_the_documented_bytes)
{
	static const uint8_t expected[] = { 7, 0, 0, 0, 2, 0xac, 0x02, 3, 'h', 'i', 0 };
	struct buffer out = { 0 };
	struct wire wire = frame_begin(&out, 2);

	wire_u64(&wire, &(uint64_t){ 300 });
	wire_text(&wire, &(char *){ "hi" });
	wire_text(&wire, &(char *){ NULL });
	ck_assert(!frame_end(&wire));
	ck_assert_uint_eq(frame_size(out.bytes, out.size), sizeof(expected));
	ck_assert_mem_eq(out.bytes, expected, sizeof(expected));
	buffer_clear(&out);
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("wire", entries_come_back_as_they_went,
			an_entry_cut_short_anywhere_is_refused, a_frame_has_the_documented_bytes);
}
