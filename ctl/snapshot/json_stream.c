#include "ctl/snapshot/json_stream.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "common/base/saturate.h"

static void fail(struct json_stream *stream, enum json_fault fault)
{
	if (stream->fault)
		return;
	stream->fault = fault;
	stream->system_error = errno;
	stream->end = stream->next;
}

size_t json_stream_line(const struct json_stream *stream)
{
	size_t line = stream->lines_before + 1;
	const char *at = stream->text;

	for (; (at = memchr(at, '\n', (size_t)(stream->next - at))); at++)
		line++;
	return line;
}

static size_t read_utf16(struct json_stream *stream)
{
	char *from = stream->utf16, *to = stream->text;
	size_t room = JSON_CHUNK_SIZE, left = stream->unconverted;

	left += fread(from + left, 1, sizeof(stream->utf16) - left, stream->file);
	if (iconv(stream->converter, &from, &left, &to, &room) == (size_t)-1 && errno == EILSEQ &&
	    to == stream->text)
		fail(stream, JSON_MALFORMED);
	memmove(stream->utf16, from, left);
	stream->unconverted = left;
	return (size_t)(to - stream->text);
}

static void set_text(struct json_stream *stream, size_t size)
{
	stream->text[size] = '\0';
	stream->next = stream->text;
	stream->end = stream->text + size;
	if (ferror(stream->file))
		fail(stream, JSON_SYSTEM_ERROR);
}

/* Gives whether there is text to read. */
static bool refill(struct json_stream *stream)
{
	if (stream->next == stream->end && !stream->fault) {
		stream->lines_before = json_stream_line(stream) - 1;
		set_text(stream, stream->is_utf16
					 ? read_utf16(stream)
					 : fread(stream->text, 1, JSON_CHUNK_SIZE, stream->file));
	}
	return stream->next != stream->end;
}

/* JSON starts with a byte order mark or with ASCII, and either shows the encoding. */
static const char *utf16_encoding(const char *start)
{
	if (!memcmp(start, "\xff\xfe", 2) || (start[0] && !start[1]))
		return "UTF-16LE";
	if (!memcmp(start, "\xfe\xff", 2) || (!start[0] && start[1]))
		return "UTF-16BE";
	return NULL;
}

void json_stream_open(struct json_stream *stream, FILE *file)
{
	*stream = (struct json_stream){ .file = file, .tokener = json_tokener_new() };

	size_t size = fread(stream->text, 1, sizeof(stream->utf16), file);
	const char *encoding = size >= 2 ? utf16_encoding(stream->text) : NULL;

	set_text(stream, size);
	if (encoding) {
		stream->converter = iconv_open("UTF-8", encoding);
		stream->is_utf16 = stream->converter != (iconv_t)-1;
	}
	if (!stream->tokener || (encoding && !stream->is_utf16)) {
		fail(stream, JSON_SYSTEM_ERROR);
	} else if (encoding) {
		memcpy(stream->utf16, stream->text, size);
		stream->unconverted = size;
		set_text(stream, read_utf16(stream));
	}
	if (!stream->fault && !strncmp(stream->next, "\xef\xbb\xbf", 3))
		stream->next += 3;
}

void json_stream_close(struct json_stream *stream)
{
	if (stream->tokener)
		json_tokener_free(stream->tokener);
	if (stream->is_utf16)
		iconv_close(stream->converter);
}

__attribute__((noinline)) static int skip_space(struct json_stream *stream)
{
	for (; stream->next != stream->end || refill(stream); stream->next++) {
		unsigned char next = (unsigned char)*stream->next;

		if (next > ' ' || (next != ' ' && next != '\n' && next != '\r' && next != '\t'))
			return next;
	}
	return EOF;
}

int json_stream_peek(struct json_stream *stream)
{
	if (stream->next != stream->end && (unsigned char)*stream->next > ' ')
		return (unsigned char)*stream->next;
	return skip_space(stream);
}

bool json_stream_enter(struct json_stream *stream, char opening)
{
	if (json_stream_peek(stream) != opening)
		return false;
	stream->next++;
	return true;
}

static bool expect(struct json_stream *stream, char punctuation)
{
	if (json_stream_enter(stream, punctuation))
		return true;
	fail(stream, json_stream_peek(stream) == EOF ? JSON_TRUNCATED : JSON_MALFORMED);
	return false;
}

bool json_stream_more(struct json_stream *stream, size_t index, char closing)
{
	if (json_stream_enter(stream, closing))
		return false;
	return index ? expect(stream, ',') : !stream->fault;
}

/* Takes a number that is only digits, and that ends within the text at hand. */
static bool take_digits(struct json_stream *stream, uint64_t *number)
{
	const char *end = stream->next;
	uint64_t digits = 0;

	while (end < stream->end && *end >= '0' && *end <= '9' && end - stream->next < 19)
		digits = digits * 10 + (uint64_t)(*end++ - '0');
	if (end == stream->next || end == stream->end || (*end != ',' && *end != ']' && *end > ' '))
		return false;
	stream->next = end;
	*number = digits;
	return true;
}

/* Each call of json-c's parser sets up a locale, which costs far more than these plain values. */
static bool take_plain_value(struct json_stream *stream, struct json_object **value)
{
	int first = json_stream_peek(stream);
	size_t length = first == '"' ? strcspn(stream->next + 1, "\"\\") : 0;
	uint64_t number;

	if (first == 'n' && !strncmp(stream->next, "null", 4)) {
		stream->next += 4;
		*value = NULL;
		return true;
	}
	if (first == '"' && stream->next[1 + length] == '"') {
		*value = json_object_new_string_len(stream->next + 1, (int)length);
		stream->next += length + 2;
	} else if (take_digits(stream, &number)) {
		*value = json_object_new_uint64(number);
	} else {
		return false;
	}
	if (!*value)
		fail(stream, JSON_SYSTEM_ERROR);
	return true;
}

struct json_object *json_stream_value(struct json_stream *stream)
{
	struct json_object *plain;

	if (take_plain_value(stream, &plain))
		return plain;
	if (!stream->fault)
		json_tokener_reset(stream->tokener);
	while (refill(stream)) {
		struct json_object *value = json_tokener_parse_ex(
			stream->tokener, stream->next, (int)(stream->end - stream->next));
		enum json_tokener_error error = json_tokener_get_error(stream->tokener);

		stream->next += min_u64(json_tokener_get_parse_end(stream->tokener),
					(uint64_t)(stream->end - stream->next));
		if (error == json_tokener_success)
			return value;
		if (error != json_tokener_continue || stream->next != stream->end)
			fail(stream, JSON_MALFORMED);
	}
	fail(stream, JSON_TRUNCATED);
	return NULL;
}

struct json_object *json_stream_key(struct json_stream *stream)
{
	struct json_object *key = json_stream_value(stream);

	if (!json_object_is_type(key, json_type_string))
		fail(stream, JSON_MALFORMED);
	if (expect(stream, ':'))
		return key;
	json_object_put(key);
	return NULL;
}

bool json_to_unsigned(const struct json_object *value, uint64_t *number)
{
	if (json_object_is_type(value, json_type_int)) {
		*number = json_object_get_uint64(value);
		return json_object_get_int64(value) >= 0;
	}
	if (!json_object_is_type(value, json_type_double))
		return false;

	double real = json_object_get_double(value);

	*number = real >= 0x1p52 && real < 0x1p64 ? (uint64_t)real : saturating_round(real);
	return real >= 0 && real <= 0x1p64 && real == floor(real);
}

bool json_stream_unsigned(struct json_stream *stream, uint64_t *number)
{
	json_stream_peek(stream);
	if (take_digits(stream, number))
		return true;

	struct json_object *value = json_stream_value(stream);
	bool valid = json_to_unsigned(value, number);

	json_object_put(value);
	return valid;
}
