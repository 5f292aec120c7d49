/* A histogram regrouped into few enough bars to draw with text. */
#pragma once

#include "common/report/sections.h"

/* Its bounds are those of bins, so its count is exact. */
struct bar {
	struct range range;
	uint64_t count;
};

/*
 * Fills at most `room` bars, which must be 4 or more, and gives their number. They are of equal
 * width, or of equal ratio if the samples are spread widely, but the outermost take the tails.
 */
size_t bars_make(const struct histogram *histogram, struct bar *bars, size_t room);

uint64_t bars_peak(const struct bar *bars, size_t count);

/* One stat's figures and bars. */
void section_bars(struct table *table, const struct ranked *ranked,
		  const struct report_options *options);
