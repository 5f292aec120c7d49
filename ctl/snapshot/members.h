/* Reads an object's members by type, for the decoders. One that is missing or null is zero. */
#pragma once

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

static inline bool is_unsigned(const struct json_value *value)
{
	return value->type == JSON_INTEGER && !value->negative;
}

/* Only the first complaint is kept. */
void decoder_complain(struct decoder *decoder, const char *key, const char *problem);

const struct json_value *member_of_type(struct decoder *decoder, const struct json_value *object,
					const char *key, enum json_type type);
uint64_t value_number(struct decoder *decoder, const struct json_value *value);
uint64_t member_number(struct decoder *decoder, const struct json_value *object, const char *key);
int64_t member_signed(struct decoder *decoder, const struct json_value *object, const char *key);
uint32_t member_number32(struct decoder *decoder, const struct json_value *object, const char *key);
bool member_flag(struct decoder *decoder, const struct json_value *object, const char *key);

/* The caller frees what these three give. */
char *value_text(struct decoder *decoder, const struct json_value *string, const char *key);
char *member_text(struct decoder *decoder, const struct json_value *object, const char *key);
char *member_name(struct decoder *decoder, const struct json_value *object);

/* The place of the member's text among `names`: 0 if there is no such member, -1 if unknown. */
int member_choice(struct decoder *decoder, const struct json_value *object, const char *key,
		  const char *const *names, size_t count);

/* Whether the member is the second of two names. */
bool member_is_second(struct decoder *decoder, const struct json_value *object, const char *key,
		      const char *first, const char *second);

/* Gives whether it was measured. A file written by hand may give only the parts of off_ns. */
bool complete_off_cpu(const struct json_value *object, struct off_cpu *off_cpu);

struct off_cpu decode_off_cpu(struct decoder *decoder, const struct json_value *object);
struct path_totals decode_path_totals(struct decoder *decoder, const struct json_value *object);
