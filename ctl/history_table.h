/* A table for each stat of a snapshot's slices, with a line for each slice. */
#pragma once

#include "common/report/format.h"

/* On standard output. With no percentiles, p50 and p99. 0 or a negative errno. */
int history_print_tables(const struct snapshot *history, struct percentiles percentiles);
