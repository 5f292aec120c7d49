/* Heat maps: how a stat's samples were spread, slice of time by slice. */
#pragma once

#include <stdio.h>

#include "common/model/model.h"

struct sliced_row {
	const struct snapshot *slice;
	const struct row *row;
};

/* One program's rows in all of a snapshot's slices, by stat and then by time. */
struct sliced_rows {
	const struct snapshot *snapshot;
	struct sliced_row *rows;
	size_t count;
};

/* False if out of memory. The caller frees history->rows either way. */
bool sliced_rows_make(struct sliced_rows *history, const struct snapshot *snapshot,
		      const struct entry *entry);

/* For the inside of the row's plot, as heat.js reads it. Nothing if no slice has the row. */
void html_heat_map(FILE *out, const struct sliced_rows *history, const struct row *row);
