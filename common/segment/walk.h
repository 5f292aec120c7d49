/* The one way into a segment that may be hostile. */
#pragma once

#include "common/abi/segment.h"

/* An honest segment's records do not overlap, so the budget ends any loop in a dishonest one. */
struct walk {
	struct segment_view view;
	size_t budget;
	int error; /* the first one; after it, every record is NULL */
};

struct walk walk_begin(struct segment_view view);

/* NULL for offset 0, or with walk->error set. */
const void *walk_record(struct walk *walk, uint32_t offset, size_t size);

static inline const struct segment_header *walk_header(const struct walk *walk)
{
	return walk->view.base;
}

static inline void walk_fail(struct walk *walk, int error)
{
	if (!walk->error)
		walk->error = error;
}

#define WALK_LIST(walk, record, head)                                                  \
	for ((record) = walk_record(walk, ACQUIRE(head), sizeof(*(record))); (record); \
	     (record) = walk_record(walk, LOAD((record)->next), sizeof(*(record))))
