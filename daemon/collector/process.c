#include "daemon/collector/process.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/saturate.h"
#include "common/clock/timer.h"
#include "common/model/slow_ration.h"
#include "common/segment/open_reader.h"
#include "daemon/collector/ending.h"
#include "daemon/collector/exited.h"
#include "daemon/collector/files.h"
#include "daemon/collector/slicer.h"
#include "daemon/collector/sweep.h"

/* A client can make segment_file_has_ended() block. One that does is watched by pidfd alone. */
#define PROBE_NS_MAX (NS_PER_SECOND / 10)
#define SLOW_PROBES_MAX 2

enum refusal refusal_for(int error)
{
	switch (-error) {
	case EMEDIUMTYPE:
		return REFUSED_UNSEALED;
	case EBADMSG:
	case ERANGE:
		return REFUSED_MALFORMED;
	case EPROTONOSUPPORT:
		return REFUSED_VERSION;
	case ESTALE:
		return REFUSED_OLD_LIBRARY;
	case EUSERS:
		return REFUSED_PROCESSES;
	case EDQUOT:
		return REFUSED_MEMORY;
	default:
		return REFUSAL_COUNT;
	}
}

/* A program that corrupts its memory may spoil its figures, yet still show where it crashed. */
static void salvage_open_calls(const struct collector *collector, const struct record *process,
			       struct entry *entry)
{
	if (segment_read_open(process->segment.view, &collector->facts, entry))
		open_calls_clear(&entry->open);
}

/* Gives whether that has its figures, rather than a note on why not. */
static bool pack_last_reading(struct collector *collector, struct record *process, int fault)
{
	struct entry entry = { 0 };
	struct buffer packed = { 0 };
	int error = fault
			    ?: process_read_lifetime(collector, process, WITH_OPEN | WITH_THREADS,
						     &entry);
	enum refusal refusal = refusal_for(error);

	if (error) {
		entry_clear(&entry);
		entry_copy(&entry, &process->identity);
	} else {
		process_read_slow_calls(collector, process, process->reset_ns,
					SLOW_BYTES_OF_PROCESS, &entry);
	}
	if (error == -EBADMSG && !fault && record_has_segment(process))
		salvage_open_calls(collector, process, &entry);
	if (refusal != REFUSAL_COUNT) {
		store_refuse(&collector->store, process->identity.uid, refusal);
		entry_add_note(&entry, "refused:%s", strchr(refusal_texts[refusal], ':') + 1);
	} else if (error) {
		entry_add_note(&entry, "its figures are lost: %s", strerror(-error));
	} else if (record_is_awaited(process)) {
		entry_add_note(&entry, "it never came back after cyclestatd restarted, so samples "
				       "may be missing");
	}
	ending_keep_open(process, &entry);
	entry_pack(&entry, &packed);
	entry_clear(&entry);
	buffer_clear(&process->reading);
	process->reading = packed;
	return !error;
}

/* With a fault, the program runs on, and its segment must stay as it is. */
static void retire(struct collector *collector, struct record *process, int fault)
{
	bool is_whole = pack_last_reading(collector, record_ref(process), fault);

	if (is_whole || process->ending.open.count)
		ending_settle(collector, process);
	files_withdraw(collector, process);
	store_remove(&collector->store, process);
	process->exit_watch = sd_event_source_disable_unref(process->exit_watch);

	struct segment_file segment = process->segment;

	process->segment = NO_SEGMENT_FILE;
	process->state = RECORD_EXITED;
	process->origin.ended_ns = clock_ns(CLOCK_REALTIME);
	process->publication = (struct publication){ .due_ns = clock_ns(CLOCK_MONOTONIC) };
	if (store_add(&collector->store, process) == 0)
		slicer_put_exited(collector, process, is_whole);

	/* Only now that the figures are in the journal may the other copy go. */
	if (segment.fd >= 0 && !fault)
		segment_file_mark_counted(&segment);
	if (segment.fd >= 0)
		fd_store_remove(process->origin.serial);
	segment_file_close(&segment);
	record_unref(process);
	exited_trim(collector);
	sweep_wake(collector);
}

void process_end(struct collector *collector, struct record *process)
{
	retire(collector, process, 0);
}

void process_check(struct collector *collector, struct record *process)
{
	if (!record_has_segment(process) || process->slow_probes >= SLOW_PROBES_MAX)
		return;

	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

	if (segment_file_has_ended(&process->segment)) {
		process_end(collector, process);
		return;
	}
	ending_note_life(process);
	if (clock_ns(CLOCK_MONOTONIC) - start_ns > PROBE_NS_MAX)
		process->slow_probes++;
}

static int on_process_exit(sd_event_source *source, int fd, uint32_t events, void *process)
{
	(void)source;
	(void)fd;
	(void)events;
	process_end(((struct record *)process)->collector, process);
	return 0;
}

void process_watch(struct collector *collector, struct record *process)
{
	pid_t pid = (pid_t)process->identity.pid;
	int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);

	/* Without a pidfd, as for a process outside the daemon's namespace, the sweep notices. */
	if (pidfd < 0) {
		if (errno == ESRCH || !record_has_segment(process))
			process_end(collector, process);
		return;
	}
	process->collector = collector;
	if (sd_event_add_io(collector->loop, &process->exit_watch, pidfd, EPOLLIN, on_process_exit,
			    process) < 0)
		close(pidfd);
	else
		sd_event_source_set_io_fd_own(process->exit_watch, true);
}

static int read_record(struct collector *collector, struct record *record, enum view view,
		       bool by_thread, struct entry *entry)
{
	*entry = (struct entry){ 0 };

	unsigned extras = WITH_OPEN | (by_thread ? WITH_THREADS : 0);
	bool is_recent_total = record->state == RECORD_TOTAL && view == VIEW_RECENT;
	int error = is_recent_total ? process_unpack(record, &record->recent, entry)
				    : process_read_lifetime(collector, record, extras, entry);

	if (record_has_segment(record) && refusal_for(error) != REFUSAL_COUNT) {
		process_check(collector, record); /* it may have crashed just now */
		if (record_has_segment(record))
			retire(collector, record, error);
		entry_clear(entry);
		error = process_read_lifetime(collector, record, extras, entry);
	}
	/* One process that cannot be read just now must not fail a report on all of them. */
	if (error == -EAGAIN) {
		entry_clear(entry);
		error = process_unpack_latest(record, entry)
				?: entry_add_note(entry,
						  "it records faster than it can be read, so these "
						  "figures are old or missing");
	}
	if (!error && view == VIEW_RECENT)
		error = entry_subtract_packed(entry, &record->baseline);
	if (!error && record_is_awaited(record))
		error = entry_add_note(entry, "it has not come back since cyclestatd restarted, so "
					      "these figures may be old");
	entry->running = record->state == RECORD_RUNNING;
	if (!by_thread)
		entry_drop_threads(entry);
	if (error)
		entry_clear(entry);
	return error;
}

int process_read(struct collector *collector, struct record *record, enum view view,
		 struct entry *entry)
{
	return read_record(collector, record, view, false, entry);
}

int process_read_by_thread(struct collector *collector, struct record *record, enum view view,
			   struct entry *entry)
{
	return read_record(collector, record, view, true, entry);
}

/* Reading may end the process, and then `kept` is left as it was. */
static int pack_now(struct collector *collector, struct record *process, struct buffer *kept)
{
	struct entry entry;
	struct buffer packed = { 0 };
	int error = process_read_by_thread(collector, process, VIEW_LIFETIME, &entry);

	if (!error && process->state == RECORD_RUNNING && kept == &process->reading)
		ending_keep_open(process, &entry);
	open_calls_clear(&entry.open);
	if (!error && process->state == RECORD_RUNNING && !(error = entry_pack(&entry, &packed))) {
		buffer_clear(kept);
		*kept = packed;
		store_recount(&collector->store, process);
		journal_put(&collector->journal, process);
	}
	entry_clear(&entry);
	return error;
}

void process_save(struct collector *collector, struct record *process)
{
	if (record_has_segment(process))
		pack_now(collector, process, &process->reading);
}

int process_reset(struct collector *collector, struct record *record)
{
	int error = 0;

	if (record->state == RECORD_TOTAL) {
		error = store_reset_total(&collector->store, record);
		record = store_find(&collector->store, record);
		if (record)
			journal_put(&collector->journal, record);
		return error;
	}
	if (record->state == RECORD_RUNNING) {
		record->reset_ns = clock_ns(CLOCK_REALTIME);
		error = pack_now(collector, record, &record->baseline);
		record->publication.is_current = false;
	}
	if (record->state == RECORD_EXITED && record->is_listed)
		exited_fold(collector, record, false);
	return error;
}
