/* Reads the slow calls of a segment, which may be changing or hostile. */
#pragma once

#include "common/segment/reader.h"

/*
 * Replaces the slow calls of the rows that segment_read() made by those that ended after that
 * time, as entry_ration_slow_calls() would leave them. Any other costs a look at its header. A call
 * that is malformed or being written is left out. Errors are segment_read()'s, and leave no call.
 */
int segment_read_calls(struct segment_view view, const struct clock_facts *facts, uint64_t after_ns,
		       size_t bytes_max, struct entry *entry);
