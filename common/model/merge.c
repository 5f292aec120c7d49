/* Adding entries up, and taking an earlier reading from a later one. */
#include <errno.h>
#include <stdlib.h>

#include "common/base/saturate.h"
#include "common/model/fields.h"

/* Merging and subtracting visit the same totals. */
enum direction {
	ADD,
	SUBTRACT,
};

static void combine(uint64_t *total, uint64_t other, enum direction direction)
{
	*total = direction == ADD ? saturating_add(*total, other) : saturating_sub(*total, other);
}

static void combine_all(uint64_t *totals, const uint64_t *others, size_t count,
			enum direction direction)
{
	for (size_t i = 0; i < count; i++)
		combine(&totals[i], others[i], direction);
}

static uint64_t sum_field(const struct field *field, uint64_t total, uint64_t other,
			  enum direction direction)
{
	int64_t sum;

	if (field->type != FIELD_I64) {
		combine(&total, other, direction);
		return total;
	}
	if (direction == ADD ? __builtin_add_overflow((int64_t)total, (int64_t)other, &sum)
			     : __builtin_sub_overflow((int64_t)total, (int64_t)other, &sum))
		sum = (int64_t)total < 0 ? INT64_MIN : INT64_MAX;
	return (uint64_t)sum;
}

/* 0 stands for unknown. */
static uint64_t least_known(uint64_t a, uint64_t b)
{
	return a && b ? min_u64(a, b) : a | b;
}

static void combine_field(const struct field *field, struct row *row, const struct row *other,
			  enum direction direction)
{
	uint64_t value = field_get(field, row), others = field_get(field, other);

	if (field->merge == MERGE_SUM)
		field_set(field, row, sum_field(field, value, others, direction));
	else if (field->merge == MERGE_MAX && direction == ADD)
		field_set(field, row, max_u64(value, others));
	else if (field->merge == MERGE_LEAST_KNOWN && direction == ADD)
		field_set(field, row, least_known(value, others));
}

static void combine_event(struct row *row, const struct event_total *event,
			  enum direction direction)
{
	size_t i = 0;

	while (i < row->event_count && row->events[i].type != event->type)
		i++;
	if (i < row->event_count) {
		combine(&row->events[i].total, event->total, direction);
		combine(&row->events[i].samples, event->samples, direction);
	} else if (direction == ADD && i < EVENTS_MAX) {
		row->events[row->event_count++] = *event;
	}
}

void row_add_event(struct row *row, const struct event_total *event)
{
	combine_event(row, event, ADD);
}

static void combine_rows(struct row *row, const struct row *other, enum direction direction)
{
	combine_all(row->dropped, other->dropped, DROP_COUNT, direction);
	FOR_EACH_FIELD(field)
		combine_field(field, row, other, direction);
	for (size_t i = 0; i < other->event_count; i++)
		combine_event(row, &other->events[i], direction);
}

static void combine_entries(struct entry *entry, const struct entry *other,
			    enum direction direction)
{
	combine(&entry->wall_ns, other->wall_ns, direction);
	combine_all(entry->thread_time, other->thread_time, CLK_COUNT, direction);
	combine_all(entry->omitted_self, other->omitted_self, CLK_COUNT, direction);
	combine_all(entry->omitted_total, other->omitted_total, CLK_COUNT, direction);
	combine_all(entry->dropped, other->dropped, DROP_COUNT, direction);
}

/* After a subtraction a row may not know its slowest sample, and then no other stands in. */
static struct slowest slowest_of(const struct row *a, const struct row *b)
{
	if (a->histogram.max == b->histogram.max)
		return a->slowest.time_ns ? a->slowest : b->slowest;
	return a->histogram.max > b->histogram.max ? a->slowest : b->slowest;
}

static int merge_row(struct row *into, const struct row *from)
{
	uint64_t hz = from->histogram.count > into->histogram.count ? from->hz : into->hz;
	struct slowest slowest = slowest_of(into, from);
	int error = slow_calls_merge(&into->slow, &from->slow)
			    ?: histogram_merge(&into->histogram, &from->histogram);

	if (error)
		return error;
	combine_rows(into, from, ADD);
	into->hz = hz;
	into->slowest = slowest;
	return 0;
}

/* Sorting needs a true order, which rates that are merely close do not have. */
static int order_rows(const void *a, const void *b)
{
	const struct row *first = a, *second = b;

	return row_compare(first, second) ?: compare_u64(first->hz, second->hz);
}

/* A time stat that was never used has no clock. Its row goes if the stat has another. */
static bool is_placeholder_for(const struct row *row, const struct row *other)
{
	if (row->kind != KIND_TIME || row->clock != CLK_NONE || row->histogram.count)
		return false;
	for (size_t i = 0; i < DROP_COUNT; i++)
		if (row->dropped[i])
			return false;
	return !stat_id_compare(row_stat_id(row), row_stat_id(other));
}

/* Sorts the rows and merges equal ones. Those that cannot be merged stay apart. */
static int coalesce_rows(struct entry *entry)
{
	size_t count = 1;
	int error = 0;

	if (!entry->row_count)
		return 0;
	qsort(entry->rows, entry->row_count, sizeof(*entry->rows), order_rows);
	for (size_t i = 1; i < entry->row_count; i++) {
		struct row *last = &entry->rows[count - 1], *row = &entry->rows[i];

		if (!error && !row_compare(last, row) && !(error = merge_row(last, row))) {
			row_clear(row);
		} else if (is_placeholder_for(last, row)) {
			row_clear(last);
			*last = *row;
		} else {
			entry->rows[count++] = *row;
		}
	}
	entry->row_count = count;
	return error;
}

/* Moves all of `from` into `into`, without merging rows, and clears it. */
static int absorb(struct entry *into, struct entry *from)
{
	int error = paths_merge(&into->paths, &from->paths)
			    ?: open_calls_merge(&into->open, &from->open);

	if (from->row_count)
		entry_drop_threads(into);
	combine_entries(into, from, ADD);
	combine(&into->processes, from->processes, ADD);
	into->start_ns = least_known(into->start_ns, from->start_ns);
	for (size_t i = 0; !error && i < from->note_count; i++)
		error = entry_copy_note(into, &from->notes[i]);
	for (size_t i = 0; !error && i < from->row_count; i++) {
		struct row *row = entry_add_row(into);

		if (row) {
			*row = from->rows[i];
			from->rows[i] = (struct row){ 0 };
		} else {
			error = -ENOMEM;
		}
	}
	entry_clear(from);
	return error;
}

int entry_merge(struct entry *into, const struct entry *from)
{
	struct entry copy;
	int error = entry_copy(&copy, from);

	error = error ?: absorb(into, &copy);
	return error ?: coalesce_rows(into);
}

static int order_row_pointers(const void *a, const void *b)
{
	return order_rows(*(const struct row *const *)a, *(const struct row *const *)b);
}

static int match_row_pointer(const void *row, const void *pointer)
{
	return row_compare(row, *(const struct row *const *)pointer);
}

/* One process has one timer, though without a daemon each reading measures its rate afresh. */
static int match_row_pointer_at_any_rate(const void *key, const void *pointer)
{
	const struct row *row = key, *other = *(const struct row *const *)pointer;

	return stat_id_compare(row_stat_id(row), row_stat_id(other))
		       ?: compare_u64(row->clock, other->clock);
}

static void subtract_row(struct row *row, const struct row *earlier)
{
	histogram_subtract(&row->histogram, &earlier->histogram);
	combine_rows(row, earlier, SUBTRACT);
	if (row->slowest.time_ns == earlier->slowest.time_ns)
		row->slowest = (struct slowest){ 0 };
	slow_calls_keep_after(&row->slow, slow_calls_latest(&earlier->slow));
}

static int subtract_figures(struct entry *entry, const struct entry *earlier)
{
	const size_t count = earlier->row_count, size = sizeof(const struct row *);
	const struct row **sorted = calloc(count + 1, size);

	if (!sorted)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		sorted[i] = &earlier->rows[i];
	qsort(sorted, count, size, order_row_pointers);
	for (size_t i = 0; i < entry->row_count; i++) {
		const struct row **match =
			bsearch(&entry->rows[i], sorted, count, size, match_row_pointer);

		if (!match && entry->processes <= 1)
			match = bsearch(&entry->rows[i], sorted, count, size,
					match_row_pointer_at_any_rate);
		if (match)
			subtract_row(&entry->rows[i], *match);
	}
	combine_entries(entry, earlier, SUBTRACT);
	free(sorted);
	return paths_subtract(&entry->paths, &earlier->paths);
}

int entry_subtract(struct entry *entry, const struct entry *earlier)
{
	int error = subtract_figures(entry, earlier);

	/* Without the earlier parts, the later ones would cover more than the whole. */
	if (earlier->row_count && !earlier->thread_count)
		entry_drop_threads(entry);
	for (size_t i = 0; !error && entry->thread_count && i < earlier->thread_count; i++) {
		struct entry *part = entry_thread(entry, earlier->threads[i].thread);

		error = part ? subtract_figures(part, &earlier->threads[i]) : -ENOMEM;
	}
	return error;
}

static int order_totals(const void *a, const void *b)
{
	const struct entry *first = a, *second = b;

	return entry_compare_program(first, second) ?: compare_u64(first->run, second->run);
}

int snapshot_fold_by_program(struct snapshot *snapshot)
{
	struct entry *entries = snapshot->entries;
	size_t count = 0;
	int error = 0;

	snapshot->by_program = true;
	if (!snapshot->entry_count)
		return 0;
	qsort(entries, snapshot->entry_count, sizeof(*entries), order_totals);
	for (size_t i = 0; i < snapshot->entry_count; i++) {
		struct entry *entry = &entries[i];

		if (entry->pid && !entry->processes)
			entry->processes = 1;
		for (size_t o = 0; entry->pid && o < entry->open.count; o++)
			entry->open.items[o].thread.pid = entry->pid;
		if (!error && count && !order_totals(&entries[count - 1], entry)) {
			entries[count - 1].running |= entry->running;
			error = absorb(&entries[count - 1], entry);
		} else {
			entry_drop_threads(entry);
			entry->id[0] = '\0';
			entry->pid = entry->ns_pid = entry->signal = 0;
			entries[count++] = *entry;
		}
	}
	snapshot->entry_count = count;
	for (size_t i = 0; !error && i < count; i++)
		error = coalesce_rows(&entries[i]);
	return error;
}
