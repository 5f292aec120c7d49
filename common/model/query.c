#include "common/model/query.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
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
		*total = saturating_add(*total, row->histogram.sum);
	}
	row_clear(row);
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

int query_apply(const struct query *query, struct snapshot *snapshot)
{
	keep_entries(snapshot, query, NULL);

	/* Fold first: a process without the stat is still part of its program's total. */
	int error = query->by_program ? snapshot_fold_by_program(snapshot) : 0;

	if (query->stat_glob)
		keep_entries(snapshot, query, query->stat_glob);
	return error;
}
