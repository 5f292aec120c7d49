/* A snapshot in Prometheus's terms. */
#pragma once

#include "common/model/model.h"
#include "ctl/prometheus/families.h"

/* One row's or entry's part of a series, or of a histogram's set of series. */
struct metric {
	enum family_id family;
	const struct field *field; /* see family_describe() */
	char *labels;		   /* as they are written between the braces */
	double value;
	const struct row *row; /* of a histogram */
	uint64_t start_ns;     /* of its program */
	size_t sequence;       /* its place before sorting, which keeps a stat's metrics together */
};

struct metrics {
	struct metric *items;
	size_t count, room;
};

/* Fills an empty list, sorted by metric_compare(). 0 or a negative errno; clear it either way. */
int metrics_collect(struct metrics *metrics, const struct snapshot *snapshot);
void metrics_clear(struct metrics *metrics);

/* Orders families. 0 means the same one. */
int metric_compare_family(const struct metric *a, const struct metric *b);

/* For qsort() and bsearch(): by family, then by labels. 0 means the same series. */
int metric_compare(const void *left, const void *right);
