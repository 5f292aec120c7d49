/* The latest tags of a thread's scopes. They stay out of the segment unless a call is slow. */
#pragma once

#include "common/abi/calls.h"

#define TAGS_KEPT 32
#define TAGS_PINNED 16

struct tag {
	uint64_t serial; /* tags are numbered as they are given, from 1 */
	uint64_t scope;	 /* its id; 0 while the tag is being written */
	const struct frame *frame;
	bool is_pinned; /* for as long as its scope is open */
	struct segment_tag item;
};

struct tags {
	uint64_t last_serial;
	uint32_t pinned_count;
	const struct tag *pinned[TAGS_PINNED]; /* the first tags of the open scopes, in order */
	struct tag ring[TAGS_KEPT];	       /* by serial */
};
