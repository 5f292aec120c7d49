/* The loader's second half: from the members of a JSON object to the model, checking each. */
#pragma once

#include <json.h>

#include "ctl/snapshot/snapshot.h"

/* Keeps the first complaint, and lets decoding go on. */
struct decoder {
	int status;
	struct snapshot_error complaint;
	size_t entry_number, stat_number; /* from 1; 0 outside one */
};

/* A bin as the file gives it, before the layout is known. */
struct stored_bin {
	uint64_t low, high, count;
};

void decoder_complain(struct decoder *decoder, const char *key, const char *problem);

void decode_row(struct decoder *decoder, struct json_object *members, const struct stored_bin *bins,
		size_t bin_count, struct row *row);
void decode_entry(struct decoder *decoder, struct json_object *members, struct entry *entry);
void decode_snapshot(struct decoder *decoder, struct json_object *members,
		     struct snapshot *snapshot);
