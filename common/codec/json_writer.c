#include "common/codec/json_writer.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/report/table.h"

#define INDENT 2

static void break_line(const struct json_writer *writer)
{
	if (writer->indented)
		fprintf(writer->out, "\n%*s", INDENT * writer->depth, "");
}

void json_raw(struct json_writer *writer, const char *key, const char *json)
{
	if (writer->needs_comma)
		fputs_unlocked(key && !writer->indented ? ", " : ",", writer->out);
	if (writer->depth)
		break_line(writer);
	if (key) {
		putc_unlocked('"', writer->out);
		fputs_unlocked(key, writer->out);
		fputs_unlocked("\": ", writer->out);
	}
	fputs_unlocked(json, writer->out);
	writer->needs_comma = true;
}

void json_number(struct json_writer *writer, const char *key, uint64_t value)
{
	json_raw(writer, key, format_integer(value).text);
}

void json_number_or_null(struct json_writer *writer, const char *key, uint64_t value, bool known)
{
	json_raw(writer, key, known ? format_integer(value).text : "null");
}

void json_decimal(struct json_writer *writer, const char *key, double value, int places)
{
	json_raw(writer, key, isfinite(value) ? format_decimal(value, places).text : "null");
}

static void put_character(FILE *out, unsigned char character)
{
	static const char special[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
	const char *found = strchr(special, character);

	if (found)
		fprintf(out, "\\%c", letters[found - special]);
	else if (character < ' ')
		fprintf(out, "\\u%04x", character);
	else
		putc_unlocked(character, out);
}

void json_string(struct json_writer *writer, const char *key, const char *name)
{
	char *text = name ? text_escape_bytes(name) : NULL;

	if (!text) {
		writer->out_of_memory |= name != NULL;
		json_raw(writer, key, "null");
		return;
	}
	json_raw(writer, key, "\"");
	for (const char *next = text; *next; next++)
		put_character(writer->out, (unsigned char)*next);
	putc_unlocked('"', writer->out);
	free(text);
}

void json_begin(struct json_writer *writer, const char *key, const char *opening)
{
	json_raw(writer, key, opening);
	writer->depth++;
	writer->needs_comma = false;
}

void json_end(struct json_writer *writer, const char *closing)
{
	writer->depth--;
	break_line(writer);
	fputs_unlocked(closing, writer->out);
	writer->needs_comma = true;
}

int json_finish(struct json_writer *writer)
{
	putc_unlocked('\n', writer->out);
	return writer->out_of_memory ? -ENOMEM : stream_finish(writer->out);
}
