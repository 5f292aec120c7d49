/* How far one measure of a stat moved, going by a figure for each run. */
#pragma once

#include "ctl/diff/comparison.h"
#include "ctl/diff/estimate.h"

struct shift {
	double values[SIDE_COUNT]; /* NAN if unknown */
	double least[SIDE_COUNT];  /* of the best run */
	double step;		   /* the mean of the two sides' */
	double doubt;		   /* a bias that no number of runs would remove */
	struct interval interval;  /* of new less old, with all of the above; NAN where unknown */
};

/* 0 or a negative errno. */
int shift_measure(struct shift *shift, const struct measure *measure, const struct change *change,
		  const struct comparison *comparison);
