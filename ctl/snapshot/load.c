/* Parses a snapshot. Each stat and path is decoded as it ends, so only one is held as JSON. */
#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#include "common/base/buffer.h"
#include "common/base/saturate.h"
#include "common/report/format.h"
#include "ctl/snapshot/decode.h"

#define CHUNK_SIZE 65536
#define VALUE_MIB_MAX 1
#define DEPTH_MAX 32
#define UTF8_MARK "\xef\xbb\xbf"

/* The depths along .entries[].stats[] */
enum {
	DEPTH_ENTRIES = 1,
	DEPTH_ENTRY,
	DEPTH_STATS,
	DEPTH_STAT
};

struct loader {
	struct decoder decoder;
	struct snapshot *snapshot;
	struct entry entry; /* being read */

	struct json_value *values;
	size_t count, room;
	size_t open[DEPTH_MAX], depth; /* where the objects and arrays that have not ended are */
	char *key;		       /* of the next value */
	size_t values_seen;

	size_t line;
	enum {
		PARSED,
		MALFORMED,
		TRUNCATED
	} syntax;
};

/* yajl's callbacks give 0 to stop the parser. */
static int out_of_memory(struct loader *loader)
{
	loader->decoder.status = -ENOMEM;
	return 0;
}

static void drop_values(struct loader *loader, size_t first)
{
	for (size_t i = first; i < loader->count; i++) {
		if (loader->values[i].key || loader->values[i].text) {
			free(loader->values[i].key);
			free(loader->values[i].text);
		}
	}
	loader->count = first;
}

static bool is_in_array(const struct loader *loader, size_t depth, const char *key)
{
	const struct json_value *array = &loader->values[loader->open[depth]];

	return array->type == JSON_ARRAY && array->key && !strcmp(array->key, key);
}

static void end_entry(struct loader *loader, const struct json_value *object)
{
	struct entry *kept = snapshot_add_entry(loader->snapshot);

	if (!kept) {
		out_of_memory(loader);
		return;
	}
	*kept = loader->entry;
	loader->entry = (struct entry){ 0 };
	loader->decoder.stat_number = 0;
	decode_entry(&loader->decoder, object, kept);
}

/* After a complaint the parsing goes on: a later "version" may explain it. */
static int end_value(struct loader *loader, size_t place)
{
	struct decoder *decoder = &loader->decoder;
	bool is_stat = loader->depth == DEPTH_STAT && is_in_array(loader, DEPTH_STATS, "stats");
	bool is_path = loader->depth == DEPTH_STAT && is_in_array(loader, DEPTH_STATS, "paths");

	if (!(is_stat || is_path || loader->depth == DEPTH_ENTRY) ||
	    !is_in_array(loader, DEPTH_ENTRIES, "entries"))
		return 1;
	decoder->entry_number = loader->snapshot->entry_count + 1;
	decoder->stat_number = is_stat ? decoder->stat_number + 1 : 0;
	if (!decoder->status && is_stat)
		decode_stat(decoder, &loader->values[place], &loader->entry);
	else if (!decoder->status && is_path)
		decode_path(decoder, &loader->values[place], &loader->entry);
	else if (!decoder->status)
		end_entry(loader, &loader->values[place]);
	decoder->entry_number = 0;
	drop_values(loader, place);
	return decoder->status != -ENOMEM;
}

/* Inlined, so that the value is built in place: a large snapshot has tens of millions. */
__attribute__((always_inline)) static inline int add_value(struct loader *loader,
							   struct json_value value)
{
	if (loader->count == loader->room) {
		void *values =
			array_extend(loader->values, loader->count, &loader->room, sizeof(value));

		if (!values) {
			free(value.text);
			return out_of_memory(loader);
		}
		loader->values = values;
	}

	size_t place = loader->count++;

	value.key = loader->key;
	loader->key = NULL;
	loader->values[place] = value;
	loader->values_seen++;
	if (!loader->depth && value.type != JSON_OBJECT)
		return 0;
	if (value.type < JSON_ARRAY)
		return loader->depth > DEPTH_STAT || end_value(loader, place);
	if (loader->depth == DEPTH_MAX)
		return 0;
	loader->open[loader->depth++] = place;
	return 1;
}

static int on_null(void *loader)
{
	return add_value(loader, (struct json_value){ .type = JSON_NULL });
}

static int on_boolean(void *loader, int truth)
{
	return add_value(loader, (struct json_value){ .type = JSON_BOOLEAN, .number = truth != 0 });
}

/* Tools such as jq write large integers as floating-point, and round the largest up to 2^64. */
static int add_real(struct loader *loader, const char *text, size_t length)
{
	char *copy = strndup(text, length);
	locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
	double real = copy && plain ? strtod_l(copy, NULL, plain) : NAN, size = fabs(real);
	struct json_value value = { .type = JSON_REAL, .negative = real < 0 };

	free(copy);
	if (plain)
		freelocale(plain);
	if (size <= 0x1p64 && size == floor(size)) {
		value.type = JSON_INTEGER;
		value.number = size < 0x1p64 ? (uint64_t)size : UINT64_MAX;
	}
	return isnan(real) ? out_of_memory(loader) : add_value(loader, value);
}

/* Whether the text is a point and zeros, as some tools write after every number. */
static bool is_zero_fraction(const char *text, size_t length)
{
	while (length > 1 && text[length - 1] == '0')
		length--;
	return length == 1 && *text == '.';
}

/* yajl's own integers stop at 2^63. */
static int on_number(void *loader, const char *text, size_t length)
{
	bool negative = *text == '-';
	uint64_t number = 0;

	for (size_t i = negative; i < length; i++) {
		unsigned digit = (unsigned)(text[i] - '0');

		if (digit > 9 && is_zero_fraction(text + i, length - i))
			break;
		if (digit > 9 || (i >= UINT64_DIGITS - 1 && number > (UINT64_MAX - digit) / 10))
			return add_real(loader, text, length);
		number = number * 10 + digit;
	}
	return add_value(loader, (struct json_value){ .type = JSON_INTEGER,
						      .negative = negative && number,
						      .number = number });
}

static int on_string(void *loader, const unsigned char *text, size_t length)
{
	struct json_value value = { .type = JSON_STRING,
				    .number = length,
				    .text = strndup((const char *)text, length) };

	return value.text ? add_value(loader, value) : out_of_memory(loader);
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
	struct loader *loader = context;

	loader->key = strndup((const char *)text, length);
	return loader->key || out_of_memory(loader);
}

static int on_object(void *loader)
{
	return add_value(loader, (struct json_value){ .type = JSON_OBJECT });
}

static int on_array(void *loader)
{
	return add_value(loader, (struct json_value){ .type = JSON_ARRAY });
}

static size_t close_innermost(struct loader *loader)
{
	size_t place = loader->open[--loader->depth];

	loader->values[place].descendants = loader->count - place - 1;
	return place;
}

static int on_end(void *context)
{
	struct loader *loader = context;
	size_t place = close_innermost(loader);

	return loader->depth > DEPTH_STAT || end_value(loader, place);
}

static const yajl_callbacks callbacks = {
	.yajl_null = on_null,
	.yajl_boolean = on_boolean,
	.yajl_number = on_number,
	.yajl_string = on_string,
	.yajl_start_map = on_object,
	.yajl_map_key = on_key,
	.yajl_end_map = on_end,
	.yajl_start_array = on_array,
	.yajl_end_array = on_end,
};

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

static void parse_chunk(struct loader *loader, yajl_handle parser, const char *text, size_t size)
{
	if (yajl_parse(parser, (const unsigned char *)text, size) != yajl_status_ok) {
		loader->syntax = MALFORMED;
		size = (size_t)min_u64(size, yajl_get_bytes_consumed(parser));
	}
	for (const char *at = text; (at = memchr(at, '\n', (size_t)(text + size - at))); at++)
		loader->line++;
}

static int parse_file(struct loader *loader, yajl_handle parser, FILE *file,
		      struct snapshot_error *error)
{
	char chunk[CHUNK_SIZE];
	size_t size = fread(chunk, 1, sizeof(chunk), file), chunks_without_value = 0;
	size_t start = size >= 3 && !memcmp(chunk, UTF8_MARK, 3) ? 3 : 0;

	if (size >= 2 && (!memcmp(chunk, "\xff\xfe", 2) || !memcmp(chunk, "\xfe\xff", 2) ||
			  !chunk[0] != !chunk[1]))
		return refuse(error, EBADMSG,
			      "not a cyclestat snapshot, or one saved as UTF-16: "
			      "convert that to UTF-8");
	for (; size && !loader->syntax; size = fread(chunk, 1, sizeof(chunk), file), start = 0) {
		size_t seen = loader->values_seen;

		parse_chunk(loader, parser, chunk + start, size - start);
		/* yajl scans an unfinished string again with each chunk, in quadratic time. */
		chunks_without_value = seen == loader->values_seen ? chunks_without_value + 1 : 0;
		if (chunks_without_value * CHUNK_SIZE > VALUE_MIB_MAX << 20)
			return refuse(error, EBADMSG, "line %zu has a value of more than %d MiB",
				      loader->line, VALUE_MIB_MAX);
	}
	if (ferror(file))
		return refuse_errno(error, errno);
	if (!loader->syntax && yajl_complete_parse(parser) != yajl_status_ok)
		loader->syntax = TRUNCATED;
	return loader->decoder.status == -ENOMEM ? refuse_errno(error, ENOMEM) : 0;
}

/* Of all that may be wrong, names what the user can best act on. */
static int finish(struct loader *loader, struct snapshot_error *error)
{
	const struct json_value *root = loader->values;
	bool ended = !loader->depth;

	if (!loader->count && loader->syntax == TRUNCATED)
		return refuse(error, EBADMSG, "the file is empty: truncated, or not a snapshot");
	if (!loader->count || root->type != JSON_OBJECT)
		return refuse(error, EBADMSG,
			      "not a cyclestat snapshot: `--format json` and `-o` write those");
	while (loader->depth)
		close_innermost(loader);

	const struct json_value *format = json_member(root, "format");
	const struct json_value *version = json_member(root, "version");

	if (format ? strcmp(format->text ?: "", "cyclestat") != 0 : ended)
		return refuse(error, EBADMSG, "not a cyclestat snapshot, but other JSON");
	if (format && version && version->type == JSON_INTEGER && !version->negative &&
	    version->number > SNAPSHOT_VERSION)
		return refuse(error, EPROTONOSUPPORT,
			      "the snapshot is from a newer version of cyclestat (format %" PRIu64
			      ", and this one reads %d): upgrade to read it",
			      version->number, SNAPSHOT_VERSION);
	if (loader->syntax && ended)
		return refuse(error, EBADMSG, "more text follows the snapshot, in line %zu",
			      loader->line);
	if (loader->syntax == TRUNCATED)
		return refuse(error, EBADMSG, "the snapshot is truncated: it stops in line %zu",
			      loader->line);
	if (loader->syntax)
		return refuse(error, EBADMSG, "%s: line %zu is not valid JSON",
			      format ? "the snapshot is damaged" : "not a cyclestat snapshot",
			      loader->line);
	decode_snapshot(&loader->decoder, root, loader->snapshot);
	*error = loader->decoder.complaint;
	return loader->decoder.status;
}

/* Closes the file, which is NULL if it could not be opened. */
static int load_file(FILE *file, struct snapshot *snapshot, struct snapshot_error *error)
{
	if (!file)
		return refuse_errno(error, errno);

	struct loader loader = { .snapshot = snapshot, .line = 1 };
	yajl_handle parser = yajl_alloc(&callbacks, NULL, &loader);

	/* Names may hold any bytes. */
	yajl_config(parser, yajl_dont_validate_strings, 1);

	int status = parse_file(&loader, parser, file, error) ?: finish(&loader, error);

	yajl_free(parser);
	drop_values(&loader, 0);
	free(loader.values);
	free(loader.key);
	entry_clear(&loader.entry);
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
