/* A snapshot in Prometheus's terms. */
#pragma once

#include "common/model/model.h"
#include "ctl/prometheus/families.h"

#define LABELS_MAX 12

/* One row's or entry's part of a series, or of a histogram's set of series. */
struct metric {
	enum family_id family;
	const struct field *field; /* see family_describe() */
	char *labels; /* a line of name=value for each; values have no control characters */
	double value;
	const struct row *row; /* of a histogram */
	uint64_t activity;     /* changes whenever its stat records; if it has none, its program */
	bool one_off;
	uint64_t start_ns; /* of its program */
	size_t sequence;   /* its place before sorting, which keeps a stat's metrics together */
};

struct metrics {
	struct metric *items;
	size_t count, room;
};

/* The metrics that have the same family and labels, and so are written as one. */
struct group {
	const struct metric *metrics;
	size_t count;
	size_t series; /* how many that is in the text format */
};

/* Of a group that is not a histogram. */
double group_value(const struct group *group, const struct family *family);

/*
 * Fills an empty list, sorted by metric_compare(). `one_offs` may be NULL.
 * 0 or a negative errno; clear the list either way.
 */
int metrics_collect(struct metrics *metrics, const struct snapshot *services,
		    const struct snapshot *one_offs);
void metrics_clear(struct metrics *metrics);

/* Orders families. 0 means the same one. */
int metric_compare_family(const struct metric *a, const struct metric *b);

/* For qsort() and bsearch(): by family, then by labels. 0 means the same series. */
int metric_compare(const void *left, const void *right);
