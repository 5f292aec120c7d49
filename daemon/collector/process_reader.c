#include "daemon/collector/process_reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"
#include "common/clock/timer.h"
#include "common/model/overdue.h"
#include "common/model/slow_ration.h"
#include "common/segment/call_reader.h"
#include "common/segment/open_reader.h"
#include "daemon/collector/ending.h"

#define READ_ATTEMPTS 16
#define EXACT_ATTEMPTS 2

static int map(struct collector *collector, struct record *process, bool ahead)
{
	uint64_t others = process->user->bytes[RECORD_RUNNING] - process->counted_bytes;
	uint64_t limit = saturating_sub(collector->settings->user_segment_bytes, others);
	int error = segment_file_map(&process->segment, max_u64(limit, process->segment.view.size),
				     ahead);

	store_recount(&collector->store, process);
	return error;
}

static int read_segment(struct collector *collector, struct record *process, unsigned extras,
			struct entry *entry)
{
	int error = -ERANGE;

	for (int attempt = 0; error == -ERANGE && attempt < READ_ATTEMPTS; attempt++) {
		entry_clear(entry);
		error = map(collector, process, attempt >= EXACT_ATTEMPTS);
		error = error ?: entry_copy(entry, &process->identity);
		error = error ?: segment_read(process->segment.view, &collector->facts, entry);
		if (!error && extras & WITH_OPEN)
			error = segment_read_open(process->segment.view, &collector->facts, entry);
		if (!error && extras & WITH_THREADS)
			error = segment_read_threads(process->segment.view, &collector->facts,
						     entry);
	}
	if (!error && !entry->wall_ns)
		entry->wall_ns = saturating_sub(clock_ns(CLOCK_REALTIME), entry->start_ns);
	return error ?: entry_judge_open(entry);
}

/* The identity may have changed since the figures were packed. */
int process_unpack(const struct record *record, const struct buffer *packed, struct entry *entry)
{
	const struct entry *identity = &record->identity;
	int error = packed->size ? entry_unpack(entry, packed) : entry_copy(entry, identity);

	if (error)
		return error;
	free(entry->name);
	free(entry->service);
	entry->name = strdup(identity->name);
	entry->service = identity->service ? strdup(identity->service) : NULL;
	memcpy(entry->id, identity->id, sizeof(entry->id));
	entry->pid = identity->pid;
	entry->ns_pid = identity->ns_pid;
	entry->uid = identity->uid;
	return entry->name && !entry->service == !identity->service ? 0 : -ENOMEM;
}

/* After a crash, a running process's last cut may be all that is left of it. */
int process_unpack_latest(const struct record *record, struct entry *entry)
{
	return process_unpack(
		record, record->reading.size ? &record->reading : &record->cut.reading, entry);
}

int process_read_lifetime(struct collector *collector, struct record *record, unsigned extras,
			  struct entry *entry)
{
	if (record_has_segment(record))
		return read_segment(collector, record, extras, entry);

	int error = process_unpack_latest(record, entry);

	return !error && extras & WITH_OPEN ? ending_show(record, entry) : error;
}

int process_peek(struct collector *collector, struct record *record, struct entry *entry)
{
	int error = process_read_lifetime(collector, record, 0, entry);

	entry_drop_threads(entry);
	return error;
}

void process_read_slow_calls(struct collector *collector, struct record *record, uint64_t after_ns,
			     size_t bytes, struct entry *entry)
{
	int error = -ERANGE;

	if (!record_has_segment(record)) {
		entry_keep_slow_calls_after(entry, after_ns);
		entry_ration_slow_calls(entry, bytes, NULL, NULL);
		return;
	}
	for (int attempt = 0; error == -ERANGE && attempt < READ_ATTEMPTS; attempt++) {
		error = attempt ? map(collector, record, attempt >= EXACT_ATTEMPTS) : 0;
		error = error
				?: segment_read_calls(record->segment.view, &collector->facts,
						      after_ns, bytes, entry);
	}
}

bool process_has_changed(struct collector *collector, struct record *process, uint64_t *fingerprint)
{
	uint64_t before = *fingerprint;

	/* After an error, a full reading decides what becomes of it. */
	return record_has_segment(process) &&
	       (map(collector, process, false) ||
		segment_fingerprint(process->segment.view, fingerprint) || *fingerprint != before);
}

bool process_has_moved(const struct record *process, uint64_t *fingerprint)
{
	uint64_t before = *fingerprint;

	return record_has_segment(process) &&
	       (segment_open_fingerprint(process->segment.view, fingerprint) ||
		*fingerprint != before);
}
