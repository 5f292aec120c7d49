#include "daemon/collector/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/saturate.h"
#include "daemon/collector/history.h"
#include "daemon/collector/journal_change.h"
#include "daemon/directory.h"
#include "daemon/log.h"

#define JOURNAL_NAME "journal"
#define JOURNAL_DRAFT "journal.new"

/* New fields and types of change need no new version, since readers skip them. */
#define JOURNAL_VERSION 2

/* The changes may outgrow the copy before them by this much. */
#define JOURNAL_SLACK (256U << 10)

/* It follows the fields of a record, which have room to grow. */
#define SLICE_TAG 100

static void wire_change(struct wire *wire, struct journal_change *change)
{
	if (change->type == CHANGE_BEGIN) {
		wire_u64(wire, 1, &change->timer_hz);
		wire_u64(wire, 2, &change->last_serial);
		wire_u64(wire, 3, &change->history_began_ns);
	} else if (change->type == CHANGE_PUT || change->type == CHANGE_SERIES) {
		wire_record(wire, change->record);
		wire_slice(wire, SLICE_TAG, change->slice);
	} else if (change->type == CHANGE_FOLD) {
		wire_u32(wire, 1, &change->pid);
		wire_u64(wire, 2, &change->key);
		wire_bool(wire, 3, &change->recent);
	} else if (change->type == CHANGE_FORGET_RUN) {
		wire_u64(wire, 1, &change->run_tag);
		wire_u32(wire, 2, &change->uid);
	} else if (change->type == CHANGE_IDLE) {
		wire_u32(wire, 1, &change->pid);
		wire_u64(wire, 2, &change->key);
		wire_u64(wire, 3, &change->cut_until_ns);
	}
	wire_finish(wire);
}

static int apply_history(struct store *store, const struct journal_change *change)
{
	if (change->slice->period.end_ns)
		return history_add(store, change->record, change->slice);
	if (change->type != CHANGE_SERIES)
		return 0;

	struct record *series = history_series(store, change->record);

	if (series)
		series->dropped_until_ns = change->record->dropped_until_ns;
	return series ? 0 : -ENOMEM;
}

static int apply(struct journal *journal, const struct journal_change *change)
{
	struct store *store = journal->store;
	const struct record named = { .identity.pid = change->pid, .origin.key = change->key };
	struct record *old = NULL;

	switch (change->type) {
	case CHANGE_BEGIN:
		if (!rate_compare(journal->timer_hz, change->timer_hz))
			journal->timer_hz = change->timer_hz;
		store->last_serial = change->last_serial;
		store->history_began_ns = change->history_began_ns;
		return 0;
	case CHANGE_PUT:
		old = store_find(store, change->record);
		if (old)
			store_remove(store, old);
		return store_add(store, change->record) ?: apply_history(store, change);
	case CHANGE_SERIES:
		return apply_history(store, change);
	case CHANGE_IDLE:
		old = store_find(store, &named);
		if (old)
			old->cut.until_ns = change->cut_until_ns;
		return 0;
	case CHANGE_FOLD:
		old = store_find(store, &named);
		return old ? store_fold(store, old, change->recent) : -EBADMSG;
	case CHANGE_FORGET_RUN:
		return store_forget_run(store, change->run_tag, change->uid);
	default:
		return 0;
	}
}

static int replay_frame(struct journal *journal, const uint8_t *frame, uint32_t *version)
{
	struct journal_change change = { .record = record_new(), .slice = slice_new() };
	struct wire wire = frame_open(frame, &change.type);

	if (!change.record || !change.slice) {
		record_unref(change.record);
		slice_unref(change.slice);
		return -ENOMEM;
	}
	if (change.type == CHANGE_BEGIN)
		*version = wire_untagged(&wire, 0, UINT32_MAX);
	if (*version == 1)
		journal_v1_read(&wire, &change);
	else if (wire_require(&wire, *version == JOURNAL_VERSION))
		wire_change(&wire, &change);

	int error = wire.error ?: apply(journal, &change);

	record_unref(change.record);
	slice_unref(change.slice);
	return error;
}

static int replay_file(struct journal *journal, int fd)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return -errno;

	size_t size = (size_t)status.st_size;
	uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	uint32_t version = 0;
	int error = 0;

	if (bytes == MAP_FAILED)
		return -errno;
	/* A crash may have cut the last change short. It then took no effect. */
	for (size_t done = 0; !error && frame_size(bytes + done, size - done) <= size - done;
	     done += (size_t)frame_size(bytes + done, size - done))
		error = replay_frame(journal, bytes + done, &version);
	munmap(bytes, size);
	return error;
}

void journal_replay(struct journal *journal)
{
	if (journal->directory < 0)
		return;

	int fd = openat(journal->directory, JOURNAL_NAME, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	int error = fd < 0 ? -errno : replay_file(journal, fd);

	if (fd >= 0)
		close(fd);
	if (error && error != -ENOENT) {
		log_error(error, "earlier figures are missing; see state/" JOURNAL_NAME ".bad");
		renameat(journal->directory, JOURNAL_NAME, journal->directory, JOURNAL_NAME ".bad");
	}
}

static int write_change(struct journal *journal, struct journal_change change)
{
	struct buffer out = { 0 };
	struct wire wire = frame_begin(&out, change.type);

	if (change.type == CHANGE_BEGIN)
		wire_untagged(&wire, JOURNAL_VERSION, UINT32_MAX);
	wire_change(&wire, &change);

	int error = frame_end(&wire);

	if (!error && !directory_has_room(journal->fd, out.size, RESERVE_FROM_JOURNAL))
		error = -ENOSPC;

	ssize_t written = error ? 0 : write(journal->fd, out.bytes, out.size);

	if (!error && written != (ssize_t)out.size)
		error = written < 0 ? -errno : -ENOSPC;
	journal->size += out.size;
	buffer_clear(&out);
	return error;
}

void journal_close(struct journal *journal)
{
	if (journal->fd >= 0)
		close(journal->fd);
	journal->fd = -1;
}

static void fall_behind(struct journal *journal, int error)
{
	if (!journal->has_complained)
		log_error(error, "cannot save the figures for now, so a restart would lose some");
	journal->has_complained = true;
	journal_close(journal);
}

static int write_series(struct journal *journal, struct record *series)
{
	struct journal_change change = { .type = CHANGE_SERIES, .record = series };
	int error = write_change(journal, change);

	for (size_t i = 0; !error && i < series->slices.count; i++) {
		change.slice = series->slices.slices[i];
		error = write_change(journal, change);
	}
	return error;
}

static int write_store(struct journal *journal)
{
	const struct store *store = journal->store;
	int error = write_change(
		journal, (struct journal_change){ .type = CHANGE_BEGIN,
						  .timer_hz = journal->timer_hz,
						  .last_serial = store->last_serial,
						  .history_began_ns = store->history_began_ns });

	for (size_t state = 0; state < RECORD_STATE_COUNT; state++) {
		const struct record_list *list = &store->lists[state];

		for (size_t i = 0; !error && i < list->count; i++)
			error = write_change(journal,
					     (struct journal_change){ .type = CHANGE_PUT,
								      .record = list->records[i] });
	}
	for (size_t i = 0; !error && i < store->series.count; i++)
		error = write_series(journal, store->series.records[i]);
	return error;
}

void journal_rewrite(struct journal *journal)
{
	int directory = journal->directory;

	if (directory < 0)
		return;
	journal_close(journal);
	unlinkat(directory, JOURNAL_DRAFT, 0);
	journal->fd =
		openat(directory, JOURNAL_DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	journal->size = 0;

	int error = journal->fd < 0 ? -errno : write_store(journal);

	if (!error && renameat(directory, JOURNAL_DRAFT, directory, JOURNAL_NAME) < 0)
		error = -errno;
	if (error) {
		unlinkat(directory, JOURNAL_DRAFT, 0);
		fall_behind(journal, error);
		return;
	}
	journal->size_when_rewritten = journal->size;
	journal->has_complained = false;
}

static void append(struct journal *journal, struct journal_change change)
{
	if (journal->fd < 0)
		return;

	int error = write_change(journal, change);

	if (error)
		fall_behind(journal, error);
	else if (journal->size > 2 * journal->size_when_rewritten + JOURNAL_SLACK)
		journal_rewrite(journal);
}

void journal_put(struct journal *journal, struct record *record)
{
	journal_put_with_slice(journal, record, NULL);
}

void journal_put_with_slice(struct journal *journal, struct record *process, struct slice *slice)
{
	append(journal,
	       (struct journal_change){ .type = CHANGE_PUT, .record = process, .slice = slice });
}

void journal_idle(struct journal *journal, const struct record *process)
{
	append(journal, (struct journal_change){ .type = CHANGE_IDLE,
						 .pid = process->identity.pid,
						 .key = process->origin.key,
						 .cut_until_ns = process->cut.until_ns });
}

void journal_fold(struct journal *journal, const struct record *process, bool recent)
{
	append(journal, (struct journal_change){ .type = CHANGE_FOLD,
						 .pid = process->identity.pid,
						 .key = process->origin.key,
						 .recent = recent });
}

void journal_forget_run(struct journal *journal, uint64_t run_tag, uid_t uid)
{
	append(journal, (struct journal_change){
				.type = CHANGE_FORGET_RUN, .run_tag = run_tag, .uid = uid });
}
