#pragma once

#include "ctl/diff/comparison.h"

/*
 * Fills in the figures of a change whose sides have their readings, and its verdict unless
 * that is already worse. 0 or a negative errno.
 */
int judge_change(struct change *change, const struct comparison *comparison);
