/* A shard's histogram, read while its thread records, or after it was stopped anywhere. */
#pragma once

#include "common/segment/walk.h"

#define SHARD_SCRATCH_COPIES 3

/* `scratch` has room for every bin of the layout, SHARD_SCRATCH_COPIES times over. */
void shard_read_histogram(struct walk *walk, const struct segment_shard *shard, struct bin *scratch,
			  struct histogram *into);
