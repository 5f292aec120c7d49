#include "daemon/collector/slice_calls.h"

#include <errno.h>
#include <stdlib.h>

#include "common/model/slow_ration.h"

/* What it gives borrows from the entry. */
static struct row calls_alone(const struct row *row)
{
	return (struct row){ .name = row->name,
			     .unit = row->unit,
			     .kind = row->kind,
			     .clock = row->clock,
			     .hz = row->hz,
			     .histogram.layout = row->histogram.layout,
			     .slow = row->slow };
}

int slice_calls_take(struct entry *entry, struct buffer *calls, uint64_t *latest_ns)
{
	struct entry bare = { .uid = entry->uid, .name = entry->name, .service = entry->service };
	int error = 0;

	for (size_t i = 0; !error && i < entry->row_count; i++) {
		if (!entry->rows[i].slow.count)
			continue;

		struct row *row = entry_add_row(&bare);

		if (row)
			*row = calls_alone(&entry->rows[i]);
		else
			error = -ENOMEM;
		*latest_ns = max_u64(*latest_ns, slow_calls_latest(&entry->rows[i].slow));
	}
	if (!error && bare.row_count)
		error = entry_pack(&bare, calls);
	free(bare.rows);
	entry_drop_slow_calls(entry);
	return error;
}

void slice_calls_ration(struct buffer *calls, size_t bytes)
{
	struct snapshot parts = { 0 };
	int error = entries_unpack(&parts, calls->bytes, calls->size)
			    ?: snapshot_fold_by_program(&parts);

	buffer_clear(calls);
	if (!error && parts.entry_count &&
	    !entry_ration_slow_calls(parts.entries, bytes, NULL, NULL))
		slice_calls_take(parts.entries, calls, &(uint64_t){ 0 });
	snapshot_clear(&parts);
}
