#include "daemon/collector/admission.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/saturate.h"
#include "common/clock/timer.h"
#include "daemon/collector/files.h"
#include "daemon/collector/process.h"
#include "daemon/collector/service.h"
#include "daemon/collector/slicer.h"
#include "daemon/collector/sweep.h"
#include "daemon/log.h"
#include "daemon/procfs.h"

static bool serial_is_taken(const struct store *store, uint64_t serial)
{
	const struct record_list *running = &store->lists[RECORD_RUNNING];

	for (size_t i = 0; serial > SERIAL_MASK && i < running->count; i++)
		if (!((running->records[i]->origin.serial ^ serial) & SERIAL_MASK))
			return true;
	return false;
}

static uint64_t next_serial(struct store *store)
{
	while (serial_is_taken(store, ++store->last_serial))
		;
	return store->last_serial;
}

/* Gives a new process its id and its service, and lists it. */
static int enrol(struct collector *collector, struct record *process, bool has_ended)
{
	struct store *store = &collector->store;
	const struct usage *user = store_user(store, process->identity.uid);

	if (!user)
		return -ENOMEM;
	/* One that has ended is about to give up its segment, so the limits do not apply. */
	if (!has_ended && (user->records[RECORD_RUNNING] >= collector->settings->user_processes ||
			   store->all.records[RECORD_RUNNING] >= collector->processes_max))
		return -EUSERS;
	process->identity.processes = 1;
	process->origin.arrived_ns = clock_ns(CLOCK_REALTIME);
	process->origin.serial = next_serial(store);
	snprintf(process->identity.id, ENTRY_ID_SIZE, "%" PRIu32 "-%" PRIx64, process->identity.pid,
		 process->origin.serial);
	assign_service(collector, process, has_ended);
	return store_add(store, process);
}

/* A process that seemed to have ended was only changing segments, or was announced twice. */
static int revive(struct collector *collector, struct record *process)
{
	if (process->state == RECORD_RUNNING)
		return 0;
	if (slicer_resume(collector, process))
		return -ENOMEM;
	files_withdraw(collector, process);
	store_remove(&collector->store, process);
	process->state = RECORD_RUNNING;
	return store_add(&collector->store, process);
}

static void keep_or_end(struct collector *collector, struct record *process, bool has_ended)
{
	process->publication.is_current = false;
	store_recount(&collector->store, process);
	if (has_ended) {
		process_end(collector, process);
		return;
	}
	if (process->segment.fd >= 0)
		fd_store_add(process->origin.serial, process->segment.fd);
	journal_put(&collector->journal, process);
	if (!process->exit_watch)
		process_watch(collector, process);
	sweep_wake(collector);
	slicer_wake(collector);
}

static void replace_segment(struct collector *collector, struct record *process,
			    struct segment_file *segment, bool has_ended)
{
	segment_file_close(&process->segment);
	process->segment = *segment;
	*segment = NO_SEGMENT_FILE;
	buffer_clear(&process->reading);
	/* A crash here is harmless: the HELLO stays on the link until it has been dealt with. */
	fd_store_remove(process->origin.serial);
	keep_or_end(collector, process, has_ended);
}

static int identify(struct collector *collector, struct record *process)
{
	struct segment_identity declared;
	struct entry *identity = &process->identity;
	int error = segment_file_check(process->segment.fd);

	error = error ?: segment_file_identify(&process->segment, &declared);
	if (error)
		return error;
	process->origin.key = declared.id;
	process->origin.run_tag = declared.run_tag;
	if (!process->origin.pid_namespace && declared.pid == identity->pid)
		process->origin.pid_namespace = collector->pid_namespace;
	if (process->origin.pid_namespace != collector->pid_namespace)
		identity->ns_pid = declared.pid;
	identity->start_ns = declared.start_ns;
	identity->name = strdup(declared.name);
	return identity->name ? 0 : -ENOMEM;
}

static int take_segment(struct collector *collector, struct record *arrival)
{
	int error = identify(collector, arrival);

	if (error)
		return error;

	/* Only the process knows its key, so a match holds even if it has changed user. */
	struct record *known = store_find(&collector->store, arrival);
	bool has_ended = segment_file_has_ended(&arrival->segment);

	if (!known) {
		error = enrol(collector, arrival, has_ended);
		if (!error)
			keep_or_end(collector, arrival, has_ended);
		return error;
	}
	error = revive(collector, record_ref(known));
	if (!error)
		replace_segment(collector, known, &arrival->segment, has_ended);
	record_unref(known);
	return error;
}

void admit_segment(struct collector *collector, struct ucred peer, uint64_t pid_namespace, int fd)
{
	struct record *arrival = record_new();
	int error = -ENOMEM;

	if (arrival) {
		arrival->segment.fd = fd;
		arrival->identity.pid = (uint32_t)peer.pid;
		arrival->identity.uid = peer.uid;
		arrival->origin.pid_namespace = pid_namespace;
		error = take_segment(collector, arrival);
	} else {
		close(fd);
	}
	record_unref(arrival);
	if (refusal_for(error) != REFUSAL_COUNT)
		store_refuse(&collector->store, peer.uid, refusal_for(error));
	else if (error && error != -EALREADY)
		log_error(error, "cannot take the segment of process %d", peer.pid);
}

/* FNV-1a. */
static uint64_t hash_text(const char *text)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	while (*text)
		hash = (hash ^ (uint8_t)*text++) * UINT64_C(0x100000001b3);
	return hash;
}

static int enrol_submission(struct collector *collector, struct record *process,
			    const struct entry *entry)
{
	process->identity.uid = entry->uid;
	process->identity.ns_pid = entry->ns_pid;
	process->identity.start_ns = entry->start_ns;
	process->identity.name = strdup(entry->name);
	process->origin.submitted = true;
	process->origin.pid_namespace = entry->ns_pid ? 0 : collector->pid_namespace;
	return process->identity.name ? enrol(collector, process, !entry->running) : -ENOMEM;
}

int admit_submission(struct collector *collector, const struct entry *entry, uint64_t run_tag)
{
	struct entry figures = *entry;
	struct buffer packed = { 0 };
	struct record *process = record_new();

	if (!process)
		return -ENOMEM;
	process->identity.pid = entry->pid;
	process->origin.key = hash_text(entry->id);
	process->origin.run_tag = run_tag;
	figures.processes = 1;

	struct record *known = store_find(&collector->store, process);
	int error = entry->pid && entry->pid <= INT_MAX ? entry_pack(&figures, &packed) : -EINVAL;

	if (known) {
		record_unref(process);
		process = record_ref(known);
	}
	if (!error)
		error = known ? revive(collector, process)
			      : enrol_submission(collector, process, entry);
	if (error) {
		buffer_clear(&packed);
	} else {
		buffer_clear(&process->reading);
		process->reading = packed;
		keep_or_end(collector, process, !entry->running);
	}
	record_unref(process);
	return error;
}

static int order_stored(const void *a, const void *b)
{
	return compare_u64(((const struct stored_segment *)a)->serial,
			   ((const struct stored_segment *)b)->serial);
}

static void reclaim_segment(struct store *store, struct record *process,
			    const struct inheritance *inheritance)
{
	const struct stored_segment wanted = { (uint32_t)process->origin.serial & SERIAL_MASK, -1 };
	struct stored_segment *stored =
		bsearch(&wanted, inheritance->segments, inheritance->segment_count, sizeof(wanted),
			order_stored);

	if (!stored || stored->fd < 0 || segment_file_check(stored->fd) == -EMEDIUMTYPE)
		return;
	process->segment.fd = stored->fd;
	stored->fd = -1;
	if (segment_file_identify(&process->segment, &(struct segment_identity){ 0 }) != -ESTALE) {
		buffer_clear(&process->reading);
		return;
	}
	/* After an upgrade, the last daemon's reading is all that can be had of this process. */
	store_refuse(store, process->identity.uid, REFUSED_OLD_LIBRARY);
	fd_store_remove(process->origin.serial);
	segment_file_close(&process->segment);
}

void admit_survivors(struct collector *collector, const struct inheritance *inheritance)
{
	const struct record_list *running = &collector->store.lists[RECORD_RUNNING];

	qsort(inheritance->segments, inheritance->segment_count, sizeof(struct stored_segment),
	      order_stored);
	for (size_t i = 0; i < running->count; i++) {
		reclaim_segment(&collector->store, running->records[i], inheritance);
		store_recount(&collector->store, running->records[i]);
	}
	/* The others are counted already, or their HELLO is still on the link. */
	for (size_t i = 0; i < inheritance->segment_count; i++) {
		if (inheritance->segments[i].fd >= 0) {
			fd_store_remove(inheritance->segments[i].serial);
			close(inheritance->segments[i].fd);
		}
	}
}

void admit_watch_survivors(struct collector *collector)
{
	const struct record_list *running = &collector->store.lists[RECORD_RUNNING];

	/* Backwards, since each may leave the list. */
	for (size_t i = running->count; i--;) {
		struct record *process = running->records[i];

		if (process->exit_watch)
			continue;
		if (process->segment.fd < 0 &&
		    procfs_start_ns((pid_t)process->identity.pid) > process->origin.arrived_ns)
			process_end(collector, process); /* another process has its PID */
		else
			process_watch(collector, process);
	}
}
