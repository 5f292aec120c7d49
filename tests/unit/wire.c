/* The compact form of entries. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/model/fields.h"
#include "ctl/client.h"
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
		row->events[i].type = (uint32_t)(event_type_count - 1 - i);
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

static void add_random_note(struct entry *entry)
{
	struct note note = { (uint32_t)random_magnitude(), (uint32_t)random_magnitude(),
			     (uint32_t)random_magnitude(), random_text() };

	ck_assert(!entry_copy_note(entry, &note));
	free(note.text);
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
		add_random_note(entry);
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
	for (size_t i = 0; i < a->event_count; i++) {
		ASSERT_SAME(a, b, events[i].type);
		ASSERT_SAME(a, b, events[i].total);
		ASSERT_SAME(a, b, events[i].samples);
	}
	/* Both began as zeroes, padding included. */
	memcpy(&copy, b, sizeof(copy));
	memcpy(copy.events, a->events, sizeof(copy.events));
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
	for (size_t i = 0; i < a->note_count; i++) {
		ck_assert_mem_eq(&a->notes[i], &b->notes[i], offsetof(struct note, cause) + 4);
		ck_assert_str_eq(a->notes[i].text, b->notes[i].text);
	}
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
	static const uint8_t expected[] = { 10, 0, 0, 0, 2, 4, 0xac, 2, 10, 5, 2, 'h', 'i', 0 };
	struct buffer out = { 0 };
	struct wire wire = frame_begin(&out, 2);

	wire_u64(&wire, 1, &(uint64_t){ 300 });
	wire_open(&wire, 2, true);
	wire_text(&wire, 1, &(char *){ "hi" });
	wire_text(&wire, 2, &(char *){ NULL });
	wire_u64(&wire, 3, &(uint64_t){ 0 });
	wire_close(&wire, 2);
	ck_assert(!frame_end(&wire));
	ck_assert_uint_eq(frame_size(out.bytes, out.size), sizeof(expected));
	ck_assert_mem_eq(out.bytes, expected, sizeof(expected));
	buffer_clear(&out);
}
END_TEST

START_TEST(the_tags_of_the_table_ascend)
{
	for (size_t i = 1; i < row_field_count; i++)
		ck_assert_uint_lt(row_fields[i - 1].tag, row_fields[i].tag);
}
END_TEST

START_TEST(a_field_out_of_order_is_refused)
{
	/* An entry's name, and then its PID. */
	uint8_t bytes[] = { 6, 0x15, 1, 'x', 8, 7, 0 };
	struct entry entry;

	ck_assert_int_eq(entry_unpack(&entry, &(struct buffer){ bytes, sizeof(bytes), 0 }),
			 -EBADMSG);
}
END_TEST

#define LATER_TAG 1000
#define LATER_DROPS 5

/* The keys of the records that end_as_later() treats apart. */
enum {
	KEY_ENTRY = 1 << 2 | 2,
	KEY_ROW_DROPS = 6 << 2 | 2,
	KEY_THREAD_TIME = 11 << 2 | 2,
	KEY_ENTRY_DROPS = 12 << 2 | 2,
	KEY_ROW = 14 << 2 | 2,
};

/* Appends fields of every form to a record, a row of a new kind to an entry, an event to a row. */
static void end_as_later(struct wire *out, uint64_t key)
{
	if (key == KEY_ENTRY && wire_open(out, 14, true)) {
		wire_text(out, 1, &(char *){ "new kind" });
		wire_u32(out, 3, &(uint32_t){ KIND_COUNT });
		wire_close(out, 14);
	} else if (key == KEY_ROW && wire_open(out, 9, true)) {
		wire_u32(out, 1, &(uint32_t){ LATER_TAG });
		wire_close(out, 9);
	}
	wire_u64(out, LATER_TAG, &(uint64_t){ LATER_DROPS });
	if (key == KEY_ROW_DROPS || key == KEY_THREAD_TIME || key == KEY_ENTRY_DROPS)
		return; /* lists hold only numbers */
	wire_put_bytes(out, LATER_TAG + 1, "\0\2", 2);
	for (int i = 0; i < 2 && wire_open(out, LATER_TAG + 2, true); i++) {
		wire_list(out, 1, (uint64_t[]){ 1, 2 }, 2);
		wire_close(out, LATER_TAG + 2);
	}
}

/* Writes the entry as a later release might. */
static void put_as_later(struct wire *out, const struct entry *entry)
{
	struct buffer packed = { 0 };
	uint64_t open[8] = { 0 };
	size_t depth = 0;

	ck_assert(!entry_pack(entry, &packed));
	for (struct wire in = wire_reader(packed.bytes, packed.size); in.next < in.end;) {
		const uint8_t *start = in.next;
		uint64_t key = varint_take(&in);

		if (!key) {
			end_as_later(out, open[depth--]);
		} else if (key % 4 == 2) {
			open[++depth] = key;
		} else {
			uint64_t number = varint_take(&in);

			in.next += key % 4 ? number : 0;
		}
		ck_assert(buffer_append(out->out, start, (size_t)(in.next - start)));
	}
	buffer_clear(&packed);
}

static void count_later_drops(uint64_t dropped[DROP_COUNT])
{
	dropped[DROP_UNKNOWN] = saturating_add(dropped[DROP_UNKNOWN], LATER_DROPS);
}

/* Plays the daemon for one request, in a child. */
static void serve_once(const struct buffer *reply)
{
	const struct sockaddr_un address = { AF_UNIX, "ipc/socket" };
	int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	char ignored = 0;

	ck_assert(!bind(listener, (const void *)&address, sizeof(address)) && !listen(listener, 1));
	if (!fork()) {
		int fd = accept(listener, NULL, NULL);

		send(fd, reply->bytes, reply->size, 0);
		while (recv(fd, &ignored, 1, 0) > 0)
			;
		_exit(0);
	}
	close(listener);
}

START_TEST(a_reply_of_a_later_release_gives_the_same_figures)
{
	char directory[] = "/tmp/cyclestat-wire-XXXXXX";

	ck_assert(mkdtemp(directory) && !chdir(directory) && !mkdir("ipc", 0700));
	for (int round = 0; round < 20; round++) {
		struct snapshot snapshot = { 0 };
		struct buffer reply = { 0 };
		struct entry entry;

		fill_entry(&entry);
		/* The first frame's type is unknown. */
		for (uint32_t type = REPLY_STATUS + 1; type >= REPLY_END; type--) {
			struct wire out = frame_begin(&reply, type);

			if (type == REPLY_ENTRY)
				put_as_later(&out, &entry);
			end_as_later(&out, 0);
			ck_assert(!frame_end(&out));
		}
		serve_once(&reply);
		ck_assert_int_eq(client_fetch(directory, &(struct query){ 0 }, &snapshot), 0);
		ck_assert(wait(NULL) > 0 && !unlink("ipc/socket") && snapshot.entry_count == 1);
		count_later_drops(entry.dropped);
		for (size_t i = 0; i < entry.row_count; i++)
			count_later_drops(entry.rows[i].dropped);
		assert_same_entries(&entry, snapshot.entries);
		entry_clear(&entry);
		snapshot_clear(&snapshot);
		buffer_clear(&reply);
	}
	ck_assert(!rmdir("ipc") && !rmdir(directory));
}
END_TEST

Suite *test_suite(void)
{
	return SUITE_OF("wire", entries_come_back_as_they_went,
			an_entry_cut_short_anywhere_is_refused, a_frame_has_the_documented_bytes,
			the_tags_of_the_table_ascend, a_field_out_of_order_is_refused,
			a_reply_of_a_later_release_gives_the_same_figures);
}
