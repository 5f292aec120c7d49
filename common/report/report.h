/* The report formats. Each returns 0 or a negative errno, and ignores the locale. */
#pragma once

#include <stdio.h>

#include "common/report/format.h"

/* The "version" that report_json() writes. Adding a key does not change it. */
#define SNAPSHOT_VERSION 1

struct ranking;
struct report_options;
struct table;

typedef void entry_writer(struct table *table, const struct ranking *ranking,
			  const struct report_options *options);

/* Zeroed, it gives plain ASCII and raw figures. */
struct report_options {
	bool subtract_overhead;
	bool details; /* for cyclestatctl: report_details() in place of report_table() */
	bool unicode; /* the reader's terminal takes UTF-8 */
	struct percentiles percentiles; /* none for each format's usual ones */
	entry_writer *epilogue; /* follows each entry's tables, for what libcyclestat lacks */
};

typedef int report_writer(FILE *out, const struct snapshot *snapshot,
			  const struct report_options *options);

/* These two are in libcyclestat too, so they use libc alone, and not libm. */
report_writer report_table;
report_writer report_cacao;

report_writer report_details;
report_writer report_tree;
report_writer report_folded;
report_writer report_pprof;
report_writer report_histogram;
report_writer report_json;
report_writer report_csv;
report_writer report_prometheus;
report_writer report_hdr;
report_writer report_html;

/* One stat's part of report_cacao(), with the overhead taken off its figures. */
int report_cacao_row(FILE *out, const struct row *row, uint64_t overhead_halves);

/* The median as that shows it, in halves and with no overhead taken off; 0 without samples. */
uint64_t report_cacao_median(const struct row *row);
