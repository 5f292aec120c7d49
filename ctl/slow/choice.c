#include "ctl/slow/choice.h"

#include <errno.h>
#include <stdlib.h>

#include "common/base/buffer.h"
#include "common/model/query.h"

/* How far to look, among a thread's calls in the order that they ended, for one around a call. */
#define NEIGHBOURS 16

static bool add_row(struct choice *choice, const struct entry *entry, const struct row *row)
{
	for (size_t i = 0; i < row->slow.count; i++) {
		struct chosen_call *calls =
			array_extend(choice->calls, choice->count, &choice->room, sizeof(*calls));

		if (!calls)
			return false;
		choice->calls = calls;
		calls[choice->count++] = (struct chosen_call){ entry, row, row->slow.items[i] };
	}
	return true;
}

static int compare_threads(const struct chosen_call *a, const struct chosen_call *b)
{
	return compare_u64((uintptr_t)a->entry, (uintptr_t)b->entry)
		       ?: compare_u64(a->call->pid, b->call->pid)
				  ?: compare_u64(a->call->tid, b->call->tid);
}

static int order_by_end(const void *a, const void *b)
{
	const struct chosen_call *first = a, *second = b;

	return compare_threads(first, second)
		       ?: compare_u64(first->call->time_ns, second->call->time_ns)
				  ?: compare_u64(first->call->elapsed_ns, second->call->elapsed_ns);
}

static int order_by_length(const void *a, const void *b)
{
	const struct chosen_call *first = a, *second = b;

	return compare_u64(second->call->elapsed_ns, first->call->elapsed_ns) ?: order_by_end(a, b);
}

/* The times of day are less exact than the lengths, so it goes by the inner call's middle. */
static bool is_most_of(const struct slow_call *inner, const struct slow_call *outer)
{
	return inner->elapsed_ns >= outer->elapsed_ns / 2 &&
	       saturating_add(outer->time_ns - inner->time_ns, inner->elapsed_ns / 2) <
		       outer->elapsed_ns;
}

static bool shows_in_another(const struct choice *choice, size_t index)
{
	const struct chosen_call *inner = &choice->calls[index];

	for (size_t i = index + 1; i < choice->count && i <= index + NEIGHBOURS; i++)
		if (!compare_threads(inner, &choice->calls[i]) &&
		    is_most_of(inner->call, choice->calls[i].call))
			return true;
	return false;
}

int choose_calls(struct choice *choice, const struct snapshot *snapshot, const char *stat_glob)
{
	size_t count = 0;

	for (size_t e = 0; e < snapshot->entry_count; e++) {
		const struct entry *entry = &snapshot->entries[e];

		for (size_t i = 0; i < entry->row_count; i++)
			if ((!stat_glob || query_matches_stat(stat_glob, entry->rows[i].name)) &&
			    !add_row(choice, entry, &entry->rows[i]))
				return -ENOMEM;
	}
	if (!choice->count)
		return 0;
	qsort(choice->calls, choice->count, sizeof(*choice->calls), order_by_end);
	for (size_t i = 0; i < choice->count; i++)
		if (!shows_in_another(choice, i))
			choice->calls[count++] = choice->calls[i];
	choice->count = count;
	qsort(choice->calls, choice->count, sizeof(*choice->calls), order_by_length);
	return 0;
}
