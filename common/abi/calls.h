/* The slow calls that a thread keeps in its segment: see docs/segment.md. */
#pragma once

#include "common/abi/segment.h"

/* For each thread. A record is written again when a slower or a later call takes its place. */
#define SEGMENT_CALLS_MAX 256
#define SEGMENT_CALL_SIZE_MAX 32768
#define SEGMENT_TAG_SIZE 64

enum item_type {
	ITEM_SCOPE = 1,
	ITEM_CHILD = 2,
	ITEM_TEXT = 3,
	ITEM_NUMBER = 4,
};

/* How each part of a slow call begins. The next follows at `size`, which is a multiple of 8. */
struct segment_item {
	uint16_t size;
	uint8_t type;
	uint8_t clock;
	uint32_t subject; /* a stat, or 0 for "other"; in a tag, the number of its scope */
};

/*
 * A scope that ended. Scopes are numbered as they are entered, and the slow call is number 0. The
 * item of a brief scope that never left the CPU ends before `elapsed`.
 */
struct segment_scope {
	struct segment_item item;
	uint32_t number;
	uint32_t last;	/* the number of the last scope inside it, or else its own */
	uint64_t start; /* on `ticks`; up to 100 us early if its clock is `cycles` */
	uint64_t value;

	uint64_t elapsed; /* on `ticks`, from that start */
	uint32_t watched; /* whether off_cpu was measured */
	uint32_t syscall; /* 1 more than the number of that of its longest sleep; 0 if unknown */
	struct segment_off_cpu off_cpu;
};

/* All the calls of one stat directly inside the slow call, given if some scopes are left out. */
struct segment_child {
	struct segment_item item;
	uint64_t count, sum, unwatched;
	struct segment_off_cpu off_cpu;
};

/* ITEM_TEXT, whose item is only as long as the text and its terminator need; or ITEM_NUMBER. */
struct segment_tag {
	struct segment_item item;
	union {
		char text[SEGMENT_TAG_SIZE];
		uint64_t number;
	};
};

/*
 * Its items follow it. The first is the call's own scope; other scopes come in any order, and tags
 * in the order that they were given. Copy it all, and check that `sequence` has not moved.
 */
struct segment_call {
	struct segment_record record;
	uint32_t sequence; /* odd while it is being written */
	uint32_t length;   /* of its items; 0 if it holds no call */
	uint64_t time_ns;  /* when it ended, since the epoch */
	uint64_t entered;  /* how many scopes were entered inside it, kept or not */
	uint32_t tid;
	uint32_t word_size; /* the program's, in bytes: numbers of system calls depend on it */
};

_Static_assert(sizeof(struct segment_scope) == 80 && sizeof(struct segment_child) == 64 &&
		       sizeof(struct segment_tag) == 72 && sizeof(struct segment_call) == 40,
	       "32-bit and 64-bit programs must agree");
