/* The one way into a segment that may be hostile. */
#pragma once

#include "common/segment/reader.h"

/* An honest segment's records do not overlap, so the budget ends any loop in a dishonest one. */
struct walk {
	struct segment_view view;
	size_t budget;
	uint64_t bytes_reread; /* of shards that moved while they were read */
	int error;	       /* the first one; after it, every record is NULL */
};

struct walk walk_begin(struct segment_view view);

/* NULL for offset 0, or with walk->error set. */
const void *walk_bytes(struct walk *walk, uint32_t offset, size_t size);

/* The same for a record of a list, whose own size must be at least `least_size`. */
const void *walk_record(struct walk *walk, uint32_t offset, size_t least_size);

/* The `size` bytes that follow all of a record's fields, known and unknown. */
const void *walk_tail(struct walk *walk, const struct segment_record *record, size_t size);

static inline const struct segment_header *walk_header(const struct walk *walk)
{
	return walk->view.base;
}

static inline void walk_fail(struct walk *walk, int error)
{
	if (!walk->error)
		walk->error = error;
}

/*
 * It takes a record shorter than today's struct as malformed. So once a version is released, a new
 * field goes in an extension, or else is read only from records whose size covers it.
 */
#define WALK_LIST(walk, item, head)                                                          \
	for ((item) = walk_record(walk, ACQUIRE(head), sizeof(*(item))); (item);             \
	     (item) = walk_record(walk, LOAD(((const struct segment_record *)(item))->next), \
				  sizeof(*(item))))
