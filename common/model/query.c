#include "common/model/query.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"

bool query_matches(const struct query *query, const struct entry *entry)
{
	char pid[sizeof("4294967295")];

	if (!query->target_count)
		return true;
	snprintf(pid, sizeof(pid), "%" PRIu32, entry->pid);
	for (size_t i = 0; i < query->target_count; i++) {
		const char *target = query->targets[i];

		if ((entry->pid && !strcmp(target, pid)) ||
		    (entry->id[0] && !strcmp(target, entry->id)) ||
		    (entry->name && !strcmp(target, entry->name)))
			return true;
	}
	return false;
}

bool query_matches_stat(const char *glob, const char *name)
{
	return !strcmp(glob, name) || !fnmatch(glob, name, 0);
}

static void omit_row(struct entry *entry, struct row *row)
{
	if (row->kind == KIND_TIME) {
		uint64_t *self = &entry->omitted_self[row->clock];
		uint64_t *total = &entry->omitted_total[row->clock];

		*self = saturating_add(*self, row->has_self ? row->self : 0);
		*total = saturating_add(*total, row_time_open(row));
	}
	row_clear(row);
}

static bool is_of_stat(const struct open_call *scope, const char *glob)
{
	return query_matches_stat(glob, scope->name);
}

static bool is_of_thread(const struct open_call *scope, const char *name)
{
	return !strcmp(scope->thread.name, name);
}

/* Gives whether any row is left. */
static bool keep_rows(struct entry *entry, const char *glob)
{
	size_t count = 0;

	for (size_t i = 0; i < entry->row_count; i++) {
		struct row *row = &entry->rows[i];

		if (query_matches_stat(glob, row->name))
			entry->rows[count++] = *row;
		else
			omit_row(entry, row);
	}
	entry->row_count = count;
	open_calls_keep(&entry->open, is_of_stat, glob);
	return count;
}

static void keep_entries(struct snapshot *snapshot, const struct query *query, const char *glob)
{
	size_t count = 0;

	for (size_t i = 0; i < snapshot->entry_count; i++) {
		struct entry *entry = &snapshot->entries[i];

		if (glob ? keep_rows(entry, glob) : query_matches(query, entry))
			snapshot->entries[count++] = *entry;
		else
			entry_clear(entry);
	}
	snapshot->entry_count = count;
}

/* What a path that is left out adds to the "other" child of its nearest ancestor that is kept. */
static struct path as_other(const struct path *path, uint32_t parent, bool outermost)
{
	struct path other = { parent, path->clock, PATH_OTHER, .totals.self = path->totals.self };

	if (outermost)
		other.totals = path->totals;
	return other;
}

/* Keeps the paths that lead to a stat that matches, so that its callers show. */
static int keep_paths(struct paths *paths, const char *glob)
{
	struct {
		bool kept;
		uint32_t nearest; /* the new index of itself, or else of an ancestor */
	} *fates = calloc(paths->count + 1, sizeof(*fates));
	struct paths kept = { 0 };
	bool whole = fates;

	for (size_t i = paths->count; whole && i--;) {
		fates[i].kept |= query_matches_stat(glob, paths->items[i].stat);
		if (paths->items[i].parent != NO_PATH)
			fates[paths->items[i].parent].kept |= fates[i].kept;
	}
	for (size_t i = 0; whole && i < paths->count; i++) {
		struct path path = paths->items[i];
		bool is_root = path.parent == NO_PATH;
		uint32_t parent = is_root ? NO_PATH : fates[path.parent].nearest;

		if (!fates[i].kept)
			path = as_other(&path, parent, is_root || fates[path.parent].kept);
		path.parent = parent;

		uint32_t index = paths_add(&kept, &path);

		fates[i].nearest = fates[i].kept ? index : parent;
		whole = index != NO_PATH;
	}
	free(fates);
	paths_clear(paths);
	*paths = kept;
	return whole ? 0 : -ENOMEM;
}

static int add_part(struct snapshot *snapshot, const struct entry *process, struct entry *part)
{
	struct entry identity = *process, *entry = snapshot_add_entry(snapshot);

	identity.thread = part->thread;
	identity.row_count = identity.thread_count = identity.paths.count = 0;
	memset(identity.thread_time, 0, sizeof(identity.thread_time));
	if (part != process->threads) {
		identity.note_count = 0;
		memset(identity.dropped, 0, sizeof(identity.dropped));
	}
	if (!entry || entry_copy(entry, &identity))
		return -ENOMEM;
	open_calls_keep(&entry->open, is_of_thread, part->thread);
	return entry_merge(entry, part);
}

static int order_parts(const void *a, const void *b)
{
	return strverscmp(((const struct entry *)a)->thread, ((const struct entry *)b)->thread);
}

/* Puts each process's parts in its place. The first carries what belongs to no thread. */
static int split_by_thread(struct snapshot *snapshot)
{
	struct snapshot whole = *snapshot;
	int error = 0;

	snapshot->entries = NULL;
	snapshot->entry_count = snapshot->entry_room = 0;
	for (size_t i = 0; !error && i < whole.entry_count; i++) {
		struct entry *entry = &whole.entries[i], *copy = NULL;

		if (entry->thread_count)
			qsort(entry->threads, entry->thread_count, sizeof(*entry), order_parts);
		else
			error = (copy = snapshot_add_entry(snapshot)) ? entry_copy(copy, entry)
								      : -ENOMEM;
		for (size_t t = 0; !error && t < entry->thread_count; t++)
			error = add_part(snapshot, entry, &entry->threads[t]);
		entry_clear(entry);
	}
	snapshot_clear(&whole);
	return error;
}

int query_apply(const struct query *query, struct snapshot *snapshot)
{
	keep_entries(snapshot, query, NULL);

	/* Fold first: a process without the stat is still part of its program's total. */
	int error = query->by_program ? snapshot_fold_by_program(snapshot) : 0;

	if (query->by_thread)
		error = error ?: split_by_thread(snapshot);
	if (query->stat_glob)
		keep_entries(snapshot, query, query->stat_glob);
	for (size_t i = 0; query->stat_glob && !error && i < snapshot->entry_count; i++)
		error = keep_paths(&snapshot->entries[i].paths, query->stat_glob);
	return error;
}
