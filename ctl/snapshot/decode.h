/* The loader's second half: from JSON values to the model, checking each. */
#pragma once

#include "ctl/snapshot/snapshot.h"

enum json_type {
	JSON_NULL,
	JSON_BOOLEAN,
	JSON_INTEGER, /* within 2^64 of 0, however it is written */
	JSON_REAL,
	JSON_STRING,
	JSON_ARRAY,
	JSON_OBJECT,
};

/* Values lie in one array in the file's order, so each is followed by all that it contains. */
struct json_value {
	enum json_type type;
	bool negative;
	uint64_t number; /* an integer's magnitude, a boolean's truth or a string's length */
	char *key;	 /* NULL outside an object */
	char *text;
	size_t descendants;
};

/* Keeps the first complaint, and lets decoding go on. */
struct decoder {
	int status;
	struct snapshot_error complaint;
	size_t entry_number, stat_number; /* from 1; 0 outside one */
	bool skips_paths; /* of this entry, since one has a clock that only a later release knows */
};

/* NULL if the member is missing or null, or if the object is NULL. */
const struct json_value *json_member(const struct json_value *object, const char *key);

/* Adds a row to the entry, unless its kind or clock is one that only a later release knows. */
void decode_stat(struct decoder *decoder, const struct json_value *object, struct entry *entry);

/* `calls` may be NULL. Its strings are changed, so it can be decoded only once. */
void decode_slow_calls(struct decoder *decoder, const struct json_value *calls, struct row *row);

/* Adds the next of the entry's paths. */
void decode_path(struct decoder *decoder, const struct json_value *object, struct entry *entry);

/* These leave the stats, the paths and the entries to the caller. */
void decode_entry(struct decoder *decoder, const struct json_value *object, struct entry *entry);
void decode_snapshot(struct decoder *decoder, const struct json_value *object,
		     struct snapshot *snapshot);
