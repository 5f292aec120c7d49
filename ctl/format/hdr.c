/*
 * An HdrHistogram interval log, version 1.3: a tagged line for each stat, in nanoseconds where
 * the tick rate is known. What such a log has no place for goes in comments.
 */
#include <errno.h>
#include <resolv.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "common/base/saturate.h"
#include "common/report/sections.h"

#define ENCODING_COOKIE 0x1c849313
#define COMPRESSION_COOKIE 0x1c849314
#define ENCODING_HEADER_SIZE 40
#define COMPRESSION_HEADER_SIZE 8
#define VARINT_SIZE_MAX 9
#define ONE_AS_DOUBLE UINT64_C(0x3ff0000000000000)

/* Three significant digits are 1,024 slots an octave, which add little to our bins' error. */
#define SIGNIFICANT_DIGITS 3
#define SLOT_BITS 10

/* HdrHistogram's readers keep values in signed 64-bit numbers. */
#define VALUE_MAX (UINT64_C(1) << 62)

struct log {
	struct table table; /* first, so that write_entry() can find the rest */
	const struct snapshot *snapshot;
	z_stream deflater;
};

static uint8_t *put_big_endian(uint8_t *next, uint64_t value, int size)
{
	while (size--)
		*next++ = (uint8_t)(value >> 8 * size);
	return next;
}

/* LEB128, but the ninth byte takes eight bits. */
static uint8_t *put_varint(uint8_t *next, uint64_t value)
{
	for (int i = 1; i < VARINT_SIZE_MAX && value > 0x7f; i++, value >>= 7)
		*next++ = (uint8_t)(value | 0x80);
	*next++ = (uint8_t)value;
	return next;
}

static uint64_t logged_value(const struct ranked *ranked, uint64_t raw_value)
{
	uint64_t value = ranked_less_overhead(ranked, raw_value);

	if (row_has_rate(ranked->row))
		value = saturating_round(row_ns(ranked->row, (double)value));
	return min_u64(value, VALUE_MAX);
}

static uint64_t slot_of(const struct ranked *ranked, size_t place)
{
	uint64_t value = logged_value(ranked, histogram_bin_value(&ranked->row->histogram, place));
	uint64_t shift = highest_bit(value | 1U << SLOT_BITS) - SLOT_BITS;

	return (shift << SLOT_BITS) + (value >> shift);
}

/* Counts are zigzag-encoded, and a negative one stands for that many empty slots. */
static uint8_t *put_counts(uint8_t *next, const struct ranked *ranked)
{
	const struct histogram *histogram = &ranked->row->histogram;
	uint64_t written = 0;

	for (size_t place = 0; place < histogram->bin_count;) {
		uint64_t slot = slot_of(ranked, place), count = histogram->bins[place++].count;

		while (place < histogram->bin_count && slot_of(ranked, place) == slot)
			count += histogram->bins[place++].count;
		if (slot > written)
			next = put_varint(next, (slot - written) * 2 - 1);
		next = put_varint(next, min_u64(count, INT64_MAX) * 2);
		written = slot + 1;
	}
	return next;
}

static size_t encode(uint8_t *encoded, const struct ranked *ranked)
{
	uint8_t *counts = encoded + ENCODING_HEADER_SIZE, *end = put_counts(counts, ranked);
	uint8_t *next = put_big_endian(encoded, ENCODING_COOKIE, 4);

	next = put_big_endian(next, (uint64_t)(end - counts), 4);
	next = put_big_endian(next, 0, 4); /* the index offset */
	next = put_big_endian(next, SIGNIFICANT_DIGITS, 4);
	next = put_big_endian(next, 1, 8); /* the lowest and highest values that it can hold */
	next = put_big_endian(next, max_u64(logged_value(ranked, ranked->row->histogram.max), 2),
			      8);
	put_big_endian(next, ONE_AS_DOUBLE, 8); /* the ratio of stored to real values */
	return (size_t)(end - encoded);
}

static bool print_histogram(struct log *log, const struct ranked *ranked)
{
	z_stream *deflater = &log->deflater;
	size_t encoded_room =
		ENCODING_HEADER_SIZE + ranked->row->histogram.bin_count * 2 * VARINT_SIZE_MAX;
	size_t packed_room = COMPRESSION_HEADER_SIZE + deflateBound(deflater, encoded_room);
	uint8_t *encoded = malloc(encoded_room + packed_room + 2 * packed_room);

	if (!encoded)
		return false;

	uint8_t *packed = encoded + encoded_room;
	char *base64 = (char *)packed + packed_room;

	deflateReset(deflater);
	deflater->next_in = encoded;
	deflater->avail_in = (uInt)encode(encoded, ranked);
	deflater->next_out = packed + COMPRESSION_HEADER_SIZE;
	deflater->avail_out = (uInt)(packed_room - COMPRESSION_HEADER_SIZE);

	bool done = deflate(deflater, Z_FINISH) == Z_STREAM_END;

	put_big_endian(put_big_endian(packed, COMPRESSION_COOKIE, 4), deflater->total_out, 4);
	done = done && b64_ntop(packed, COMPRESSION_HEADER_SIZE + deflater->total_out, base64,
				2 * packed_room) > 0;
	if (done)
		fprintf(log->table.out, "%s\n", base64);
	free(encoded);
	return done;
}

/* A tag can hold no comma or space, so its parts are percent-encoded. */
static void print_tag_part(FILE *out, const char *part, char ending)
{
	for (const unsigned char *next = (const unsigned char *)part; *next; next++) {
		if (*next > ' ' && *next < 0x7f && !strchr("%/,\"", *next))
			putc_unlocked(*next, out);
		else
			fprintf(out, "%%%02X", *next);
	}
	putc_unlocked(ending, out);
}

static bool print_interval(struct log *log, const struct entry *entry, const struct ranked *ranked)
{
	const struct snapshot *snapshot = log->snapshot;
	const struct row *row = ranked->row;
	FILE *out = log->table.out;
	uint64_t start_ns = snapshot->interval_ns
				    ? saturating_sub(snapshot->time_ns, snapshot->interval_ns)
				    : entry->start_ns;
	uint64_t length_ns = snapshot->interval_ns ?: entry->wall_ns;

	fputs("Tag=", out);
	print_tag_part(out, entry->name, '/');
	print_tag_part(out, entry->pid ? format_integer(entry->pid).text : "all", '/');
	print_tag_part(out, row->name, '/');
	print_tag_part(out, row->clock ? clock_names[row->clock] : kind_names[row->kind], '/');
	print_tag_part(out, row_has_rate(row) ? "ns" : row_sample_unit(row) ?: "", ',');
	fprintf(out, "%s,%s,%s,", format_decimal((double)start_ns / 1e9, 3).text,
		format_decimal((double)length_ns / 1e9, 3).text,
		format_decimal((double)logged_value(ranked, row->histogram.max) / 1e6, 6).text);
	return print_histogram(log, ranked);
}

static void write_entry(struct table *table, const struct ranking *ranking,
			const struct report_options *options)
{
	(void)options;
	section_summary(table, ranking);
	section_details(table, ranking);
	for (size_t i = 0; i < ranking->count; i++)
		if (ranking->rows[i].row->histogram.count &&
		    !print_interval((struct log *)table, ranking->entry, &ranking->rows[i]))
			table->out_of_memory = true;
}

int report_hdr(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	/* The space keeps a stat's name from being read as a directive, which starts "#[". */
	struct log log = { .table = { .out = out, .margin = "# " }, .snapshot = snapshot };

	/* The inputs are small, and with a small window the deflater is quick to reset. */
	if (deflateInit2(&log.deflater, Z_BEST_SPEED, Z_DEFLATED, 10, 3, Z_DEFAULT_STRATEGY) !=
	    Z_OK)
		return -ENOMEM;
	fputs("#[Histogram log format version 1.3]\n"
	      "#[BaseTime: 0.000 (seconds since epoch)]\n"
	      "\"StartTimestamp\",\"Interval_Length\",\"Interval_Max\","
	      "\"Interval_Compressed_Histogram\"\n",
	      out);

	int error = report_entries(&log.table, snapshot, options, write_entry);

	deflateEnd(&log.deflater);
	return error;
}
