/* Fixed bucket bounds, so that histograms from any process, clock rate or host add up. */
#pragma once

#include "common/model/model.h"

/* The bounds run 1, 2, 5, 10, 20 ... 10^12. Each family shows a stretch of them. */
#define BOUND_COUNT 37

uint64_t bucket_bound(size_t bucket);

/* Nanoseconds for ticks; anything else stays as it is. */
double row_in_base_unit(const struct row *row, double value);

/* In the base unit, and in doubles, as Prometheus keeps them. */
struct buckets {
	double counts[BOUND_COUNT + 1]; /* not cumulative; the last is above every bound */
	double sum;			/* NAN if it overflowed */
};

/* Each of the row's bins goes whole into one bucket, and always into the same one. */
void buckets_add(struct buckets *buckets, const struct row *row);
