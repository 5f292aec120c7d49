#include "ctl/window.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"
#include "common/clock/timer.h"

/* How long a new process may take to reach the daemon. */
#define ARRIVAL_NS (NS_PER_SECOND / 4)

/* Processes are known by their ids, and totals by their programs. */
static int compare_identities(const struct entry *a, const struct entry *b)
{
	if (a->pid && b->pid)
		return strcmp(a->id, b->id);
	return compare_u64(a->pid, b->pid) ?: entry_compare_program(a, b);
}

static int order_pointers(const void *a, const void *b)
{
	return compare_identities(*(const struct entry *const *)a, *(const struct entry *const *)b);
}

struct index {
	const struct entry **sorted;
	size_t count;
};

static int index_make(struct index *index, const struct snapshot *snapshot)
{
	index->count = snapshot->entry_count;
	index->sorted = calloc(index->count + 1, sizeof(*index->sorted));
	if (!index->sorted)
		return -ENOMEM;
	for (size_t i = 0; i < index->count; i++)
		index->sorted[i] = &snapshot->entries[i];
	qsort(index->sorted, index->count, sizeof(*index->sorted), order_pointers);
	return 0;
}

static const struct entry *index_find(const struct index *index, const struct entry *entry)
{
	const struct entry **found = bsearch(&entry, index->sorted, index->count,
					     sizeof(*index->sorted), order_pointers);

	return found ? *found : NULL;
}

static int add_copy(struct snapshot *snapshot, const struct entry *entry)
{
	struct entry *copy = snapshot_add_entry(snapshot);

	return copy ? entry_copy(copy, entry) : -ENOMEM;
}

/* A process that has gone is now in its program's total, so its past must come off that total. */
static int gather_totals(const struct snapshot *earlier, const struct snapshot *later,
			 struct snapshot *totals)
{
	struct index remaining;
	int error = index_make(&remaining, later);

	for (size_t i = 0; !error && i < earlier->entry_count; i++)
		if (!earlier->entries[i].pid || !index_find(&remaining, &earlier->entries[i]))
			error = add_copy(totals, &earlier->entries[i]);
	free(remaining.sorted);
	return error ?: snapshot_fold_by_program(totals);
}

/* The daemon may keep several totals of one program, as for the jobs of `run` and the rest. */
static int fold_totals(const struct snapshot *snapshot, struct snapshot *totals)
{
	int error = 0;

	for (size_t i = 0; !error && i < snapshot->entry_count; i++)
		if (!snapshot->entries[i].pid)
			error = add_copy(totals, &snapshot->entries[i]);
	return error ?: snapshot_fold_by_program(totals);
}

/* A number that grows with all that an entry records. */
static uint64_t activity(const struct entry *entry)
{
	uint64_t total = 0;

	for (size_t i = 0; i < entry->row_count; i++) {
		const struct row *row = &entry->rows[i];

		total = saturating_add(total, row->histogram.count);
		total = saturating_add(total, row->counter);
		total = saturating_add(total, saturating_add(row->pool.allocs, row->pool.frees));
		for (size_t reason = 0; reason < DROP_COUNT; reason++)
			total = saturating_add(total, row->dropped[reason]);
	}
	return total;
}

static int add_difference(struct snapshot *window, const struct entry *now,
			  const struct entry *before)
{
	if (before && !now->running && activity(now) == activity(before))
		return 0;

	int error = add_copy(window, now);

	if (error || !before || activity(now) < activity(before))
		return error;
	return entry_subtract(&window->entries[window->entry_count - 1], before);
}

/* A process that was running unseen has no rows: which samples fell in the window is unknown. */
static int add_latecomer(struct snapshot *window, const struct entry *entry)
{
	struct entry identity = *entry;

	identity.row_count = identity.thread_count = identity.paths.count = 0;
	memset(identity.dropped, 0, sizeof(identity.dropped));
	return add_copy(window, &identity)
		       ?: entry_add_note(
				  &window->entries[window->entry_count - 1],
				  "It began before the window, but reached the daemon within it.");
}

static int add_since(struct snapshot *window, const struct entry *entry,
		     const struct index *earlier, uint64_t start_ns)
{
	const struct entry *before = index_find(earlier, entry);

	if (!before && entry->start_ns && saturating_sub(start_ns, entry->start_ns) > ARRIVAL_NS)
		return add_latecomer(window, entry);
	return add_difference(window, entry, before);
}

int window_between(const struct snapshot *earlier, const struct snapshot *later,
		   struct snapshot *window)
{
	struct index processes = { 0 }, programs = { 0 };
	struct snapshot totals = { 0 }, later_totals = { 0 };
	int error = gather_totals(earlier, later, &totals) ?: fold_totals(later, &later_totals);

	error = error ?: index_make(&processes, earlier);
	error = error ?: index_make(&programs, &totals);
	for (size_t i = 0; !error && i < later_totals.entry_count; i++)
		error = add_since(window, &later_totals.entries[i], &programs, earlier->time_ns);
	for (size_t i = 0; !error && i < later->entry_count; i++)
		if (later->entries[i].pid)
			error = add_since(window, &later->entries[i], &processes, earlier->time_ns);
	window->time_ns = later->time_ns;
	free(processes.sorted);
	free(programs.sorted);
	snapshot_clear(&totals);
	snapshot_clear(&later_totals);
	if (error)
		snapshot_clear(window);
	return error;
}
