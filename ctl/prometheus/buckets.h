/* Classic buckets. Their bounds are fixed, so histograms from any clock rate or host add up. */
#pragma once

#include "ctl/prometheus/families.h"

#define BOUNDS_PER_DECADE_DEFAULT 3
#define BOUNDS_PER_DECADE_MAX 40
#define BOUND_HIGHEST UINT64_C(1000000000000)
#define BOUNDS_MAX (12 * BOUNDS_PER_DECADE_MAX + 1)

/* In the base unit, ascending. */
struct bounds {
	size_t count;
	uint64_t values[BOUNDS_MAX];
};

/* Whether it is 3, 10, 20 or 40. Each of those has all the bounds of the one before. */
bool bounds_can_divide_decade(size_t per_decade);

/* There are none unless the family is a histogram. */
void bounds_fill(struct bounds *bounds, const struct family *family, size_t per_decade);

/* Nanoseconds for ticks; anything else stays as it is. */
double row_in_base_unit(const struct row *row, double value);

/* In the base unit, and in doubles, as Prometheus keeps them. */
struct buckets {
	double counts[BOUNDS_MAX + 1]; /* not cumulative; after the last bound's comes +Inf's */
	double sum;		       /* NAN if it overflowed */
};

/* Each of the row's bins goes whole into one bucket, and always into the same one. */
void buckets_add(struct buckets *buckets, const struct bounds *bounds, const struct row *row);
