/* The slow calls of the stat that `top` is on. They are fetched on request, and then hold still. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/abi/message.h"
#include "ctl/client.h"
#include "ctl/slow/render.h"
#include "ctl/top/top.h"

static int order_latest_first(const void *a, const void *b)
{
	return compare_u64((*(const struct slow_call *const *)b)->time_ns,
			   (*(const struct slow_call *const *)a)->time_ns);
}

static int write_row(FILE *out, const struct top_view *view, const struct entry *entry,
		     const struct row *row)
{
	const struct slow_call *calls[SLOW_CALLS_MAX];
	size_t count = row->slow.count;
	const struct report_options options = { .unicode = view->unicode };
	int error = 0;

	for (size_t i = 0; i < count; i++)
		calls[i] = row->slow.items[i];
	if (view->latest_first)
		qsort((void *)calls, count, sizeof(void *), order_latest_first);
	for (size_t i = 0; !error && i < count; i++)
		error = slow_call_render(out, entry, row, calls[i], &options);
	return error;
}

static int write_entry(FILE *out, const struct top_view *view, const struct entry *entry)
{
	const struct entry *chosen = &view->chosen;

	if (strcmp(entry->id, chosen->id) != 0 || entry_compare_program(entry, chosen))
		return 0;
	for (size_t i = 0; i < entry->row_count; i++)
		if (!row_compare(&entry->rows[i], chosen->rows))
			return write_row(out, view, entry, &entry->rows[i]);
	return 0;
}

/* With all its stats, since a usual call is made from them. */
static int fetch(const struct top_view *view, struct snapshot *snapshot)
{
	char *target = view->chosen.pid ? (char *)view->chosen.id : view->chosen.name;
	struct query query = { .targets = &target,
			       .target_count = 1,
			       .by_program = !view->chosen.pid,
			       .slow_calls = true };

	/* A program's line is only of the processes that were named. */
	if (query.by_program && view->query->target_count) {
		query.targets = view->query->targets;
		query.target_count = view->query->target_count;
	}
	return client_fetch(runtime_dir(), &query, snapshot);
}

void top_write_slow_calls(struct table *table, const struct top_view *view)
{
	struct snapshot snapshot = { 0 };
	int error = view->chosen.row_count ? fetch(view, &snapshot) : -ENOMEM;

	for (size_t i = 0; !error && i < snapshot.entry_count; i++)
		error = write_entry(table->out, view, &snapshot.entries[i]);
	if (error)
		fprintf(table->out, "Cannot get the slow calls: %s.\n", strerror(-error));
	snapshot_clear(&snapshot);
}
