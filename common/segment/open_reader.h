/* The scopes that are open in a segment. Errors are those of common/segment/reader.h. */
#pragma once

#include "common/segment/reader.h"

/* Adds them to an entry with none, with the time that they have been open by now. */
int segment_read_open(struct segment_view view, const struct clock_facts *facts,
		      struct entry *entry);

/* A number that changes when a scope is entered or left, which records nothing by itself. */
int segment_open_fingerprint(struct segment_view view, uint64_t *fingerprint);

/* Whether the program has called exit(). */
bool segment_has_exited(struct segment_view view);
