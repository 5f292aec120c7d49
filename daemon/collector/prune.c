#include "daemon/collector/prune.h"

#include <errno.h>
#include <stdlib.h>

#include "common/model/fields.h"

static bool any(const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (numbers[i])
			return true;
	return false;
}

/* A reading may catch a sample before its self time, say, which then comes by itself. */
static bool row_is_idle(const struct row *row)
{
	if (row->histogram.count || any(row->dropped, DROP_COUNT))
		return false;
	FOR_EACH_FIELD(field)
		if (field->merge == MERGE_SUM && field_get(field, row))
			return false;
	for (size_t i = 0; i < row->event_count; i++)
		if (row->events[i].samples || row->events[i].total)
			return false;
	return true;
}

/* A scope that is still open has no figures, but stays as the parent of those that have. */
static int prune_paths(struct paths *paths)
{
	struct {
		bool kept;
		uint32_t index;
	} *fates = calloc(paths->count + 1, sizeof(*fates));
	struct paths kept = { 0 };
	bool whole = fates;

	for (size_t i = paths->count; whole && i--;) {
		fates[i].kept |= any(paths->items[i].numbers, PATH_TOTAL_COUNT);
		if (paths->items[i].parent != NO_PATH)
			fates[paths->items[i].parent].kept |= fates[i].kept;
	}
	for (size_t i = 0; whole && i < paths->count; i++) {
		struct path path = paths->items[i];

		if (!fates[i].kept)
			continue;
		if (path.parent != NO_PATH)
			path.parent = fates[path.parent].index;
		fates[i].index = paths_add(&kept, &path);
		whole = fates[i].index != NO_PATH;
	}
	free(fates);
	paths_clear(paths);
	*paths = kept;
	return whole ? 0 : -ENOMEM;
}

int entry_prune(struct entry *entry)
{
	size_t count = 0;

	for (size_t i = 0; i < entry->row_count; i++) {
		if (row_is_idle(&entry->rows[i]))
			row_clear(&entry->rows[i]);
		else
			entry->rows[count++] = entry->rows[i];
	}
	entry->row_count = count;
	return prune_paths(&entry->paths);
}

bool entry_is_idle(const struct entry *entry)
{
	return !entry->row_count && !entry->paths.count && !any(entry->dropped, DROP_COUNT) &&
	       !any(entry->thread_time, CLK_COUNT);
}
