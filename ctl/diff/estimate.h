/* How much a figure changed between two sets of runs, and how sure that is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A figure over several runs, without the highest and the lowest fifth of them. */
struct estimate {
	double value;
	double variance; /* of `value` itself; 0 for a single run */
	size_t kept;	 /* runs */
};

/* Sorts `values`, of which there is at least one. */
struct estimate estimate_from_runs(double *values, size_t count);

/*
 * Half the width of an interval around the difference of two estimates that misses the true
 * difference with probability `risk`. Each needs two runs or more.
 */
double estimate_margin(struct estimate a, struct estimate b, double risk);

/* The t that Student's distribution exceeds, in either direction, with probability `risk`. */
double student_bound(double risk, size_t degrees);

struct interval {
	double centre, low, high;
};

/*
 * The median of the differences within pairs of runs, which it sorts; there is at least one. With
 * probability 1 - `risk`, the interval holds the true median however often it is asked for as
 * pairs are added.
 */
struct interval estimate_from_pairs(double *differences, size_t count, double risk);

/* Whether that interval is finite. */
bool pairs_suffice(size_t count, double risk);
