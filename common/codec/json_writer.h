/* Writes JSON as it goes, so that a document of any size takes no memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Set `out`, and `indented` for a line to each value. Zero the rest. */
struct json_writer {
	FILE *out;
	bool indented;
	int depth;
	bool needs_comma;
	bool out_of_memory;
};

/* Each adds a value. Its key must need no escaping, and is NULL in an array or at the top. */
void json_raw(struct json_writer *writer, const char *key, const char *json);
void json_number(struct json_writer *writer, const char *key, uint64_t value);
void json_number_or_null(struct json_writer *writer, const char *key, uint64_t value, bool known);

/* Null unless it is finite. */
void json_decimal(struct json_writer *writer, const char *key, double value, int places);

/* Takes any bytes, and writes them as text_escape_bytes() does. NULL is null. */
void json_string(struct json_writer *writer, const char *key, const char *name);

/* The bracket of an object or an array, with any white space that is wanted around it. */
void json_begin(struct json_writer *writer, const char *key, const char *opening);
void json_end(struct json_writer *writer, const char *closing);

/* Ends the line. 0, or a negative errno if anything was lost. */
int json_finish(struct json_writer *writer);
