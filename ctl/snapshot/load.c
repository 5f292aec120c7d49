/* Walks a snapshot's three levels of arrays, so that only one stat at a time is held as JSON. */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/snapshot/decode.h"
#include "ctl/snapshot/json_stream.h"

#define STORED_BINS_MAX (LINEAR_BINS_MAX + 1)

struct loader {
	struct json_stream stream;
	struct decoder decoder;
	struct snapshot *snapshot;
	struct entry *entry;
	struct stored_bin *bins; /* of the stat being read */
	size_t bin_count, bin_room;
};

typedef void element_reader(struct loader *loader);

static void skip_value(struct loader *loader)
{
	json_object_put(json_stream_value(&loader->stream));
}

/* After a complaint the walk goes on: a later "version" may explain it. */
static void read_array(struct loader *loader, const char *key, element_reader *read_element)
{
	if (!json_stream_enter(&loader->stream, '[')) {
		decoder_complain(&loader->decoder, key, "is not an array");
		skip_value(loader);
		return;
	}
	for (size_t i = 0; json_stream_more(&loader->stream, i, ']'); i++)
		read_element(loader);
}

/* Gives the object's members, with null in place of the array that it passes to read_element. */
static struct json_object *read_object(struct loader *loader, const char *array_key,
				       element_reader *read_element)
{
	struct json_stream *stream = &loader->stream;
	struct json_object *members = json_object_new_object();

	if (!members) {
		loader->decoder.status = -ENOMEM;
		skip_value(loader);
		return NULL;
	}
	if (!json_stream_enter(stream, '{')) {
		decoder_complain(&loader->decoder, array_key, "is missing: this is not an object");
		skip_value(loader);
		return members;
	}
	for (size_t i = 0; json_stream_more(stream, i, '}'); i++) {
		struct json_object *key = json_stream_key(stream), *value = NULL;

		if (!key)
			break;
		if (strcmp(json_object_get_string(key), array_key) != 0)
			value = json_stream_value(stream);
		else
			read_array(loader, array_key, read_element);
		if (json_object_object_add(members, json_object_get_string(key), value)) {
			loader->decoder.status = -ENOMEM;
			json_object_put(value);
		}
		json_object_put(key);
	}
	return members;
}

static void keep_bin(struct loader *loader, struct stored_bin bin)
{
	if (loader->bin_count == loader->bin_room) {
		size_t room = 2 * loader->bin_room + 256;
		struct stored_bin *bins = reallocarray(loader->bins, room, sizeof(*bins));

		if (!bins) {
			loader->decoder.status = -ENOMEM;
			return;
		}
		loader->bins = bins;
		loader->bin_room = room;
	}
	loader->bins[loader->bin_count++] = bin;
}

static void read_bin(struct loader *loader)
{
	struct json_stream *stream = &loader->stream;
	bool valid = loader->bin_count < STORED_BINS_MAX;
	uint64_t numbers[3] = { 0 };
	size_t count = 0;

	if (json_stream_enter(stream, '['))
		for (; json_stream_more(stream, count, ']'); count++)
			valid &= json_stream_unsigned(stream, &numbers[count < 3 ? count : 0]);
	else
		skip_value(loader);
	if (valid && count == 3)
		keep_bin(loader, (struct stored_bin){ numbers[0], numbers[1], numbers[2] });
	else
		decoder_complain(&loader->decoder, "bins", "is not a list of [low, high, count]");
}

static void read_stat(struct loader *loader)
{
	struct decoder *decoder = &loader->decoder;

	loader->bin_count = 0;
	decoder->stat_number = loader->entry->row_count + 1;

	struct json_object *members = read_object(loader, "bins", read_bin);

	if (!decoder->status) {
		struct row *row = entry_add_row(loader->entry);

		if (row)
			decode_row(decoder, members, loader->bins, loader->bin_count, row);
		else
			decoder->status = -ENOMEM;
	}
	decoder->stat_number = 0;
	json_object_put(members);
}

static void read_entry(struct loader *loader)
{
	struct decoder *decoder = &loader->decoder;
	struct entry entry = { 0 }, *kept = NULL;

	loader->entry = &entry;
	decoder->entry_number = loader->snapshot->entry_count + 1;

	struct json_object *members = read_object(loader, "stats", read_stat);

	decode_entry(decoder, members, &entry);
	if (!decoder->status && !(kept = snapshot_add_entry(loader->snapshot)))
		decoder->status = -ENOMEM;
	if (kept)
		*kept = entry;
	else
		entry_clear(&entry);
	loader->entry = NULL;
	decoder->entry_number = 0;
	json_object_put(members);
}

__attribute__((format(printf, 3, 4))) static int refuse(struct snapshot_error *error, int number,
							const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
	return -number;
}

static int refuse_errno(struct snapshot_error *error, int number)
{
	return refuse(error, number, "%s", strerror(number));
}

/* Of all that may be wrong, names what the user can best act on. */
static int judge(struct loader *loader, struct json_object *members, struct snapshot_error *error)
{
	struct json_stream *stream = &loader->stream;
	const char *format = json_object_get_string(json_object_object_get(members, "format"));
	bool more_follows = json_stream_peek(stream) != EOF;
	uint64_t version = 0;

	if (stream->fault == JSON_SYSTEM_ERROR)
		return refuse_errno(error, stream->system_error);
	if (loader->decoder.status == -ENOMEM)
		return refuse_errno(error, ENOMEM);
	if (format ? strcmp(format, "cyclestat") != 0 : !stream->fault)
		return refuse(error, EBADMSG, "not a cyclestat snapshot, but other JSON");
	if (!json_to_unsigned(json_object_object_get(members, "version"), &version))
		version = 0;
	if (format && version > SNAPSHOT_VERSION)
		return refuse(error, EPROTONOSUPPORT,
			      "the snapshot is from a newer version of cyclestat (format %" PRIu64
			      ", and this one reads %d): upgrade to read it",
			      version, SNAPSHOT_VERSION);
	if (stream->fault == JSON_TRUNCATED)
		return refuse(error, EBADMSG, "the snapshot is truncated: it stops in line %zu",
			      json_stream_line(stream));
	if (stream->fault)
		return refuse(error, EBADMSG, "%s: line %zu is not valid JSON",
			      format ? "the snapshot is damaged" : "not a cyclestat snapshot",
			      json_stream_line(stream));
	if (more_follows)
		return refuse(error, EBADMSG, "more text follows the snapshot, in line %zu",
			      json_stream_line(stream));
	if (!version)
		decoder_complain(&loader->decoder, "version", "is not a number from 1");
	if (!json_object_object_get_ex(members, "entries", NULL))
		decoder_complain(&loader->decoder, "entries", "is missing");
	*error = loader->decoder.complaint;
	return loader->decoder.status;
}

static int read_snapshot(struct loader *loader, struct snapshot_error *error)
{
	struct json_stream *stream = &loader->stream;
	int first = json_stream_peek(stream);

	if (stream->fault == JSON_SYSTEM_ERROR)
		return refuse_errno(error, stream->system_error);
	if (first == EOF && !stream->fault)
		return refuse(error, EBADMSG, "the file is empty: truncated, or not a snapshot");
	if (first != '{')
		return refuse(error, EBADMSG,
			      "not a cyclestat snapshot: `--format json` and `-o` write those");

	struct json_object *members = read_object(loader, "entries", read_entry);

	decode_snapshot(&loader->decoder, members, loader->snapshot);

	int status = judge(loader, members, error);

	json_object_put(members);
	return status;
}

/* Closes the file, which is NULL if it could not be opened. */
static int load_file(FILE *file, struct snapshot *snapshot, struct snapshot_error *error)
{
	if (!file)
		return refuse_errno(error, errno);

	struct loader loader = { .snapshot = snapshot };

	json_stream_open(&loader.stream, file);

	int status = read_snapshot(&loader, error);

	json_stream_close(&loader.stream);
	free(loader.bins);
	if (file != stdin)
		fclose(file);
	if (status)
		snapshot_clear(snapshot);
	return status;
}

int snapshot_parse(const char *text, size_t size, struct snapshot *snapshot,
		   struct snapshot_error *error)
{
	return load_file(fmemopen((void *)text, size, "r"), snapshot, error);
}

int snapshot_load(const char *path, struct snapshot *snapshot, struct snapshot_error *error)
{
	return load_file(strcmp(path, "-") ? fopen(path, "re") : stdin, snapshot, error);
}
