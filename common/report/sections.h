/* The tables that reports are made of. Each prints nothing if it has nothing to say. */
#pragma once

#include "common/report/ranking.h"
#include "common/report/report.h"
#include "common/report/table.h"
#include "common/report/tree.h"

/* Who the entry is, and how long it ran. */
void section_heading(struct table *table, const struct entry *entry,
		     const struct snapshot *snapshot);

/* Times, then plain values. */
void section_summary(struct table *table, const struct ranking *ranking);

/* Those that it shows. */
const struct percentiles *summary_percentiles(const struct ranking *ranking);

/* All the rest: waiting, outliers, work, events, counters, pools, drops, clocks and notes. */
void section_details(struct table *table, const struct ranking *ranking);
void section_cacao(struct table *table, const struct ranking *ranking);

/* Begins a table with the percentiles' headings between the others. */
void begin_with_percentiles(struct table *table, const char *before,
			    const struct percentiles *percentiles, const char *after);

/* For each call: "50.0ms asleep", or "waiting", or "off CPU" if neither is nearly all of it. */
struct formatted format_off_cpu(const struct off_cpu *off, uint64_t calls);

/* For each call; empty if it has none. */
struct formatted row_probe_cost(const struct row *row);

uint64_t drops_total(const uint64_t dropped[DROP_COUNT]);
bool row_lost_much(const struct row *row);
bool any_is_watched(const struct ranking *ranking);

/* Adds to the last cell what makes the row's figures untrustworthy. */
void add_caveats(struct table *table, const struct row *row);

/* Each adds lines to a table of one column. */
void add_clock_notes(struct table *table, const struct ranking *ranking);
void add_entry_notes(struct table *table, const struct ranking *ranking);

/* Gives each entry its heading and then `write`'s part, and finishes the table. */
int report_entries(struct table *table, const struct snapshot *snapshot,
		   const struct report_options *options, entry_writer *write);
