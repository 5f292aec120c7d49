/* A histogram as readers hold it: the bins in use, with exact totals and extremes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/abi/bins.h"
#include "common/base/u128.h"

struct bin {
	uint32_t index;
	uint64_t count;
};

/* Zeroed, it is an empty log-linear histogram. */
struct histogram {
	struct layout layout;
	uint64_t count; /* always the sum of the bins */
	uint64_t sum;
	struct u128 squares; /* the sum of the samples' squares, or 0 without has_squares */
	uint64_t min, max;
	bool has_squares;     /* false if some samples came without them, or the sum overflowed */
	bool sum_overflowed;  /* sum is then UINT64_MAX */
	bool extremes_binned; /* after a subtraction, min and max are right only to a bin */
	struct bin *bins;     /* ascending, none empty */
	size_t bin_count;
};

/* Inclusive. */
struct range {
	uint64_t low, high;
};

struct moments {
	uint64_t count;
	double mean;
	double deviation;
	double error; /* 0 if exact; else they come from the bins, and are within this */
};

/* Those that return int give 0 or a negative errno. */
void histogram_clear(struct histogram *histogram);
int histogram_record(struct histogram *histogram, uint64_t sample);
int histogram_copy(struct histogram *copy, const struct histogram *histogram);

/* Adds samples that `value` only stands for, so their squares are not known. */
int histogram_add(struct histogram *histogram, uint64_t value, uint64_t times);

/* -EINVAL if the layouts differ. Samples past a count of UINT64_MAX are left out. */
int histogram_merge(struct histogram *into, const struct histogram *from);

/* Leaves what was recorded since `earlier`, an older reading of the same histogram. */
void histogram_subtract(struct histogram *histogram, const struct histogram *earlier);

/* The value of rank ceil(count * parts / whole). The histogram must not be empty. */
uint64_t histogram_quantile(const struct histogram *histogram, uint32_t parts, uint32_t whole);

/* Whether that value is somewhere in a linear overflow bin, and so is only a lower bound. */
bool histogram_quantile_overflows(const struct histogram *histogram, uint32_t parts,
				  uint32_t whole);

/* The place in bins[] of the same sample. */
size_t histogram_quantile_place(const struct histogram *histogram, uint32_t parts, uint32_t whole);

/* The values that bins[place] can hold, given min and max. */
struct range histogram_bin_range(const struct histogram *histogram, size_t place);

/* The value that stands for the samples of bins[place]. */
uint64_t histogram_bin_value(const struct histogram *histogram, size_t place);

/*
 * The sum of the squared distances from the mean rounded down, which is how snapshots keep the
 * squares: unlike them it survives a tool that rounds the sum. These need samples and a sum.
 */
struct u128 histogram_centered_squares(const struct histogram *histogram);
void histogram_set_centered_squares(struct histogram *histogram, struct u128 centered);

/* The mean is exact unless the sum overflowed. An empty histogram gives zeroes. */
double histogram_mean(const struct histogram *histogram);
struct moments histogram_moments(const struct histogram *histogram);

/*
 * The same without high outliers, which are judged by the median and its absolute deviation.
 * They are at most a quarter of the samples, and lie more than two of the clock's steps out.
 */
struct moments histogram_trimmed(const struct histogram *histogram, uint64_t step);
