/* Finds the path under which each regression sits. */
#pragma once

#include "ctl/diff/comparison.h"

/* Sets the `path` of each change that regressed, if there are paths. 0 or a negative errno. */
int locate_regressions(struct comparison *comparison);
