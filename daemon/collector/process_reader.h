/*
 * Reads a record, from its segment or from what is kept of it. Unlike those of process.h, these
 * never end a process. Those that return int give 0 or a negative errno.
 */
#pragma once

#include "daemon/collector/collector.h"

/* What a reading has beside the figures. */
enum extras {
	WITH_OPEN = 1,
	WITH_THREADS = 2,
};

static inline bool record_has_segment(const struct record *record)
{
	return record->segment.fd >= 0;
}

/* Each fills an empty entry: with its lifetime, a packed reading, or the latest such. */
int process_read_lifetime(struct collector *collector, struct record *record, unsigned extras,
			  struct entry *entry);
int process_unpack(const struct record *record, const struct buffer *packed, struct entry *entry);
int process_unpack_latest(const struct record *record, struct entry *entry);

/* Says whether a running process may have recorded since the call that left `fingerprint`. */
bool process_has_changed(struct collector *collector, struct record *process,
			 uint64_t *fingerprint);

/* The same for entering or leaving a scope. Call it after process_has_changed(). */
bool process_has_moved(const struct record *process, uint64_t *fingerprint);

/* Its lifetime's figures, in an empty entry. */
int process_peek(struct collector *collector, struct record *record, struct entry *entry);

/*
 * Completes a reading of that record with the slow calls that ended after that time, in at most so
 * many bytes. Those that cannot be read are left out.
 */
void process_read_slow_calls(struct collector *collector, struct record *record, uint64_t after_ns,
			     size_t bytes, struct entry *entry);
