/* Prometheus's text format, for a caller that writes it again and again. */
#pragma once

#include <stdio.h>

#include "ctl/prometheus/metrics.h"

#define SERIES_MAX_DEFAULT 50000
/* Those that report on the cap itself are always written. */
#define SERIES_MAX_LEAST 2

/* Set `max` and zero the rest. End with metrics_clear(&admitted). */
struct series_cap {
	size_t max;
	size_t omitted;		 /* series that the last call left out */
	struct metrics admitted; /* what it wrote, which has priority next time */
};

/* 0 or a negative errno. */
int exposition_write(FILE *out, const struct snapshot *snapshot, struct series_cap *cap);
