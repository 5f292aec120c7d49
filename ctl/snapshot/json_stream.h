/*
 * Walks JSON of any size in little memory. The caller steps through the objects and arrays that
 * are large, and gets the other values whole, as json-c objects.
 */
#pragma once

#include <iconv.h>
#include <json.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define JSON_CHUNK_SIZE 32768

enum json_fault {
	JSON_FINE,
	JSON_TRUNCATED,
	JSON_MALFORMED,
	JSON_SYSTEM_ERROR,
};

/* After a fault, the stream seems to have ended. */
struct json_stream {
	enum json_fault fault;
	int system_error;

	FILE *file;
	struct json_tokener *tokener;
	const char *next, *end; /* in text[] */
	size_t lines_before;	/* text[] */
	bool is_utf16;
	iconv_t converter;
	size_t unconverted;
	char utf16[JSON_CHUNK_SIZE / 2];
	char text[JSON_CHUNK_SIZE + 1];
};

/* Takes UTF-8 or UTF-16, with or without a byte order mark. Close it even after a fault. */
void json_stream_open(struct json_stream *stream, FILE *file);
void json_stream_close(struct json_stream *stream);

size_t json_stream_line(const struct json_stream *stream);

/* The next character that is not white space, or EOF. */
int json_stream_peek(struct json_stream *stream);

/* Steps into an object or array, if `opening` comes next. */
bool json_stream_enter(struct json_stream *stream, char opening);

/* Whether there is an element of that index; if not, steps out over `closing`. */
bool json_stream_more(struct json_stream *stream, size_t index, char closing);

/* The caller releases these. NULL is null, or a fault. */
struct json_object *json_stream_key(struct json_stream *stream);
struct json_object *json_stream_value(struct json_stream *stream);

/* Steps over any value, and gives whether json_to_unsigned() takes it. */
bool json_stream_unsigned(struct json_stream *stream, uint64_t *number);

/* Takes whole numbers from 0 to 2^64, also where a tool has made them floating-point. */
bool json_to_unsigned(const struct json_object *value, uint64_t *number);
