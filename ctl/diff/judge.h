#pragma once

#include "ctl/diff/comparison.h"

/* Pools the samples of one stat on one clock. 0 or a negative errno; row_clear() it either way. */
int merge_readings(struct row *merged, const struct reading *readings, size_t count);

/*
 * Fills in the figures of a change whose sides have their readings, and its verdict unless
 * that is already worse. 0 or a negative errno.
 */
int judge_change(struct change *change, const struct comparison *comparison);
