/* The tables that reports are made of. Each prints nothing if it has nothing to say. */
#pragma once

#include "common/report/ranking.h"
#include "common/report/report.h"
#include "common/report/table.h"

/* Who the entry is, and how long it ran. */
void section_heading(struct table *table, const struct entry *entry, uint64_t interval_ns);

/* Times, then plain values. */
void section_summary(struct table *table, const struct ranking *ranking);

/* Those that it shows. */
const struct percentiles *summary_percentiles(const struct ranking *ranking);

/* All the rest: waiting, outliers, work, events, counters, pools, drops, clocks and notes. */
void section_details(struct table *table, const struct ranking *ranking);

typedef void entry_writer(struct table *table, const struct ranking *ranking,
			  const struct report_options *options);

/* Gives each entry its heading and then `write`'s part, and finishes the table. */
int report_entries(struct table *table, const struct snapshot *snapshot,
		   const struct report_options *options, entry_writer *write);
