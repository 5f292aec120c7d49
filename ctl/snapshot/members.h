/* Reads an object's members by type, for the decoders. One that is missing or null is zero. */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "ctl/snapshot/decode.h"

/* `parent` may be NULL. NOLINTBEGIN(bugprone-macro-parentheses): `child` is declared here. */
#define FOR_EACH_CHILD(child, parent)                                     \
	for (const struct json_value *child = first_child(parent); child; \
	     child = next_child(parent, child))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline const struct json_value *first_child(const struct json_value *parent)
{
	return parent && parent->descendants ? parent + 1 : NULL;
}

static inline const struct json_value *next_child(const struct json_value *parent,
						  const struct json_value *child)
{
	const struct json_value *last = child + child->descendants;

	return last < parent + parent->descendants ? last + 1 : NULL;
}

static inline void complain(struct decoder *decoder, const char *key, const char *problem)
{
	char entry[32] = "", stat[32] = "";

	if (decoder->status)
		return;
	if (decoder->entry_number)
		snprintf(entry, sizeof(entry), " in entry %zu", decoder->entry_number);
	if (decoder->stat_number)
		snprintf(stat, sizeof(stat), ", stat %zu", decoder->stat_number);
	snprintf(decoder->complaint.text, sizeof(decoder->complaint.text),
		 "the snapshot is damaged%s%s: \"%s\" %s", entry, stat, key, problem);
	decoder->status = -EBADMSG;
}

static inline const struct json_value *typed(struct decoder *decoder,
					     const struct json_value *object, const char *key,
					     enum json_type type)
{
	const struct json_value *value = json_member(object, key);

	if (!value || value->type == type)
		return value;
	complain(decoder, key, "has the wrong type");
	return NULL;
}

static inline bool is_unsigned(const struct json_value *value)
{
	return value->type == JSON_INTEGER && !value->negative;
}

static inline uint64_t to_number(struct decoder *decoder, const struct json_value *value)
{
	if (!value || value->type == JSON_NULL)
		return 0;
	if (!is_unsigned(value))
		complain(decoder, value->key, "is not a whole number from 0 to 2^64");
	return value->number;
}

static inline uint64_t number(struct decoder *decoder, const struct json_value *object,
			      const char *key)
{
	return to_number(decoder, json_member(object, key));
}

static inline int64_t signed_number(struct decoder *decoder, const struct json_value *object,
				    const char *key)
{
	const struct json_value *value = typed(decoder, object, key, JSON_INTEGER);

	if (value && value->negative)
		return -(int64_t)min_u64(value->number - 1, INT64_MAX) - 1;
	return value ? (int64_t)min_u64(value->number, INT64_MAX) : 0;
}

static inline uint32_t number32(struct decoder *decoder, const struct json_value *object,
				const char *key)
{
	uint64_t result = number(decoder, object, key);

	if (result > UINT32_MAX)
		complain(decoder, key, "is too large");
	return (uint32_t)result;
}

static inline bool flag(struct decoder *decoder, const struct json_value *object, const char *key)
{
	const struct json_value *value = typed(decoder, object, key, JSON_BOOLEAN);

	return value && value->number;
}

static inline char *copy_string(struct decoder *decoder, const struct json_value *string,
				const char *key)
{
	if (!string || !string->text)
		return NULL;

	char *text = strdup(string->text);

	if (!text) {
		decoder->status = -ENOMEM;
		return NULL;
	}
	if (strlen(text) != string->number)
		complain(decoder, key, "has a NUL in it");
	text_unescape(text);
	return text;
}

static inline char *text(struct decoder *decoder, const struct json_value *object, const char *key)
{
	return copy_string(decoder, typed(decoder, object, key, JSON_STRING), key);
}

static inline char *name(struct decoder *decoder, const struct json_value *object)
{
	if (!json_member(object, "name"))
		complain(decoder, "name", "is missing");
	return text(decoder, object, "name");
}

/* The place of the member's text among `names`: 0 if there is no such member, -1 if unknown. */
static inline int find_choice(struct decoder *decoder, const struct json_value *object,
			      const char *key, const char *const *names, size_t count)
{
	const struct json_value *value = typed(decoder, object, key, JSON_STRING);

	return value ? name_find(names, count, value->text) : 0;
}

/* Whether the member is the second of two names. */
static inline bool is_second(struct decoder *decoder, const struct json_value *object,
			     const char *key, const char *first, const char *second)
{
	int place = find_choice(decoder, object, key, (const char *const[]){ first, second }, 2);

	if (place < 0)
		complain(decoder, key, "has a value that this version does not know");
	return place > 0;
}

/* Gives whether it was measured. A file written by hand may give only the parts of off_ns. */
static inline bool complete_off_cpu(const struct json_value *object, struct off_cpu *off_cpu)
{
	if (!json_member(object, "off_ns"))
		off_cpu->off_ns = saturating_add(off_cpu->wait_ns, off_cpu->sleep_ns);
	return json_member(object, "switches");
}

static inline struct off_cpu decode_off_cpu(struct decoder *decoder,
					    const struct json_value *object)
{
	return (struct off_cpu){ number(decoder, object, "switches"),
				 number(decoder, object, "off_ns"),
				 number(decoder, object, "wait_ns"),
				 number(decoder, object, "sleep_ns") };
}

static inline struct path_totals decode_path_totals(struct decoder *decoder,
						    const struct json_value *object)
{
	struct path_totals totals = {
		.count = number(decoder, object, "count"),
		.sum = number(decoder, object, "sum"),
		.self = number(decoder, object, "self"),
		.unwatched = number(decoder, object, "unwatched"),
		.off_cpu = decode_off_cpu(decoder, object),
	};

	if (!complete_off_cpu(object, &totals.off_cpu))
		totals.unwatched = max_u64(totals.unwatched, totals.count);
	return totals;
}
