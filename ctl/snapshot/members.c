#include "ctl/snapshot/members.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/base/text.h"

const struct json_value *json_member(const struct json_value *object, const char *key)
{
	FOR_EACH_CHILD(child, object)
		if (child->key && *child->key == *key && !strcmp(child->key, key))
			return child->type == JSON_NULL ? NULL : child;
	return NULL;
}

void decoder_complain(struct decoder *decoder, const char *key, const char *problem)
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

const struct json_value *member_of_type(struct decoder *decoder, const struct json_value *object,
					const char *key, enum json_type type)
{
	const struct json_value *value = json_member(object, key);

	if (!value || value->type == type)
		return value;
	decoder_complain(decoder, key, "has the wrong type");
	return NULL;
}

uint64_t value_number(struct decoder *decoder, const struct json_value *value)
{
	if (!value || value->type == JSON_NULL)
		return 0;
	if (!is_unsigned(value))
		decoder_complain(decoder, value->key, "is not a whole number from 0 to 2^64");
	return value->number;
}

uint64_t member_number(struct decoder *decoder, const struct json_value *object, const char *key)
{
	return value_number(decoder, json_member(object, key));
}

int64_t member_signed(struct decoder *decoder, const struct json_value *object, const char *key)
{
	const struct json_value *value = member_of_type(decoder, object, key, JSON_INTEGER);

	if (value && value->negative)
		return -(int64_t)min_u64(value->number - 1, INT64_MAX) - 1;
	return value ? (int64_t)min_u64(value->number, INT64_MAX) : 0;
}

uint32_t member_number32(struct decoder *decoder, const struct json_value *object, const char *key)
{
	uint64_t result = member_number(decoder, object, key);

	if (result > UINT32_MAX)
		decoder_complain(decoder, key, "is too large");
	return (uint32_t)result;
}

bool member_flag(struct decoder *decoder, const struct json_value *object, const char *key)
{
	const struct json_value *value = member_of_type(decoder, object, key, JSON_BOOLEAN);

	return value && value->number;
}

char *value_text(struct decoder *decoder, const struct json_value *string, const char *key)
{
	if (!string || !string->text)
		return NULL;

	char *text = strdup(string->text);

	if (!text) {
		decoder->status = -ENOMEM;
		return NULL;
	}
	if (strlen(text) != string->number)
		decoder_complain(decoder, key, "has a NUL in it");
	text_unescape(text);
	return text;
}

char *member_text(struct decoder *decoder, const struct json_value *object, const char *key)
{
	return value_text(decoder, member_of_type(decoder, object, key, JSON_STRING), key);
}

char *member_name(struct decoder *decoder, const struct json_value *object)
{
	if (!json_member(object, "name"))
		decoder_complain(decoder, "name", "is missing");
	return member_text(decoder, object, "name");
}

int member_choice(struct decoder *decoder, const struct json_value *object, const char *key,
		  const char *const *names, size_t count)
{
	const struct json_value *value = member_of_type(decoder, object, key, JSON_STRING);

	return value ? name_find(names, count, value->text) : 0;
}

bool member_is_second(struct decoder *decoder, const struct json_value *object, const char *key,
		      const char *first, const char *second)
{
	int place = member_choice(decoder, object, key, (const char *const[]){ first, second }, 2);

	if (place < 0)
		decoder_complain(decoder, key, "has a value that this version does not know");
	return place > 0;
}

bool complete_off_cpu(const struct json_value *object, struct off_cpu *off_cpu)
{
	if (!json_member(object, "off_ns"))
		off_cpu->off_ns = saturating_add(off_cpu->wait_ns, off_cpu->sleep_ns);
	return json_member(object, "switches");
}

struct off_cpu decode_off_cpu(struct decoder *decoder, const struct json_value *object)
{
	return (struct off_cpu){ member_number(decoder, object, "switches"),
				 member_number(decoder, object, "off_ns"),
				 member_number(decoder, object, "wait_ns"),
				 member_number(decoder, object, "sleep_ns") };
}

struct path_totals decode_path_totals(struct decoder *decoder, const struct json_value *object)
{
	struct path_totals totals = {
		.count = member_number(decoder, object, "count"),
		.sum = member_number(decoder, object, "sum"),
		.self = member_number(decoder, object, "self"),
		.unwatched = member_number(decoder, object, "unwatched"),
		.off_cpu = decode_off_cpu(decoder, object),
	};

	if (!complete_off_cpu(object, &totals.off_cpu))
		totals.unwatched = max_u64(totals.unwatched, totals.count);
	return totals;
}
