/* The latest tags of a thread's scopes. They stay out of the segment unless a call is slow. */
#pragma once

#include "common/abi/calls.h"

#define TAGS_KEPT 32

struct tag {
	uint64_t serial; /* tags are numbered as they are given, from 1 */
	uint64_t scope;
	const struct frame *frame;
	struct segment_tag item;
};

struct tags {
	uint64_t last_serial;
	struct tag ring[TAGS_KEPT]; /* by serial */
};
