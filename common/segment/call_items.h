/* From the items of one slow call, copied out of a segment, to its tree. */
#pragma once

#include "common/abi/calls.h"
#include "common/codec/call_tree.h"
#include "common/segment/walk.h"

#define BRIEF_SCOPE_SIZE offsetof(struct segment_scope, elapsed)
#define CALL_SCOPES_MAX (SEGMENT_CALL_SIZE_MAX / BRIEF_SCOPE_SIZE)

struct stat_text {
	char name[UINT8_MAX + 1];
	char unit[UINT8_MAX + 1];
	struct layout layout;
};

/* False if there is no stat at that offset. */
bool stat_text_read(struct segment_view view, uint32_t offset, struct stat_text *stat);

/* It is large, and only what a call needs of it is touched. */
struct call_copy {
	double cycles_per_ns; /* for brief scopes that were timed in cycles alone */
	uint64_t entered;
	uint32_t word_size, length;
	uint64_t items[SEGMENT_CALL_SIZE_MAX / sizeof(uint64_t)];

	/* The rest is call_copy_to_tree()'s own. */
	struct segment_scope scopes[CALL_SCOPES_MAX];
	uint32_t parents[CALL_SCOPES_MAX];
	char text[CALL_SCOPES_MAX * (UINT8_MAX + 1)];
};

/* Fills an empty tree, which then borrows from the copy. 0, -EBADMSG or -ENOMEM. */
int call_copy_to_tree(struct call_copy *copy, struct segment_view view, uint64_t hz,
		      struct call_tree *tree);

static inline uint64_t ticks_to_ns(uint64_t ticks, uint64_t hz)
{
	return saturating_round((double)ticks * 1e9 / (double)hz);
}
