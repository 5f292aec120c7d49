/* Telling whether a call is in its stat's far tail, by its value or by its time off the CPU. */
#pragma once

#include "libclient/shard.h"

/*
 * Call it before the sample is added; `start` and `end` are on `ticks`. The quick path leaves it
 * every value above the bar.
 */
bool tail_is_slow(struct segment_shard *shard, const struct sample *sample, uint64_t start,
		  uint64_t end);
