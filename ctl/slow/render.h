/* One slow call in plain lines, as a tree beside a usual call. */
#pragma once

#include "common/report/report.h"
#include "common/report/table.h"
#include "ctl/slow/explain.h"

/* With options->details, no scope is too brief to show. 0 or a negative errno. */
int slow_call_render(FILE *out, const struct entry *entry, const struct row *row,
		     const struct slow_call *call, const struct report_options *options);

/* Adds tags, quoted, to the table's last cell: those of one part, or of all for NO_PATH. */
void append_tags(struct table *table, const struct explanation *explanation, uint32_t part,
		 size_t most);

/* Such as "shop 412". A call in a total names its process as that knew itself. */
void append_process(struct table *table, const struct entry *entry, const struct slow_call *call);
