/* Which of a tree's branches the default report shows, so that it is read at a glance. */
#pragma once

#include "common/report/tree.h"

/* A share that is too small to mention. */
#define WEIGHT_MIN 0.01

/* What goes with each branch. */
struct line {
	double weight;		    /* negative if it never ran */
	double on_below, off_below; /* the greatest shares among its children */
	bool is_mere_caller;	    /* it does next to nothing but call one other */
	bool is_shown;
	uint32_t depth; /* how many of its callers are shown */
};

struct outline {
	struct line *lines;
	size_t without_samples;
	size_t folded_others; /* values, counters and pools */
	size_t folded[CLK_COUNT];
	double folded_share[CLK_COUNT];
};

/* False if out of memory. The caller frees outline->lines. */
bool outline_make(struct outline *outline, const struct tree *tree);
