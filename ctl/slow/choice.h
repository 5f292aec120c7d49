/* The slow calls of a snapshot, in the order in which they are shown. */
#pragma once

#include "common/report/report.h"

struct chosen_call {
	const struct entry *entry;
	const struct row *row;
	const struct slow_call *call;
};

/* Zeroed, it is empty. It borrows from the snapshot, and its owner frees `calls`. */
struct choice {
	struct chosen_call *calls;
	size_t count, room;
};

/*
 * Those of the stats that match, unless `stat_glob` is NULL, the longest first. A call that is
 * most of another is left to show inside that. 0 or -ENOMEM.
 */
int choose_calls(struct choice *choice, const struct snapshot *snapshot, const char *stat_glob);

/* These give 0 or a negative errno. */
int slow_report_table(FILE *out, const struct choice *choice, const struct report_options *options);
int slow_report_trace(FILE *out, const struct choice *choice);
