/* A slow call, unpacked: the scopes that ran inside it, and its tags. */
#pragma once

#include "common/model/model.h"

/* Of each of a tree's lists. No segment holds more. */
#define CALL_ITEMS_MAX 4096

struct call_scope {
	const char *name; /* NULL for the call itself, which has its row's */
	uint32_t depth;	  /* 0 for the call itself; at most 1 more than that of the one before */
	enum clock_id clock;
	uint64_t value;
	uint64_t start_ns; /* from the start of the call */
	uint64_t elapsed_ns;
	bool estimated; /* those two, since it was timed in cycles */
	bool resumed;	/* it goes on with an earlier sibling, which was paused */
	bool watched;	/* whether off_cpu was measured */
	struct off_cpu off_cpu;
	const char *syscall; /* that of its longest sleep, such as "futex"; NULL if unknown */
};

struct call_tag {
	uint32_t scope; /* an index into the scopes */
	const char *text;
};

/* All the calls of one stat directly inside the slow call, whether they were kept or not. */
struct call_child {
	const char *name;
	enum clock_id clock;
	struct path_totals totals; /* but for self */
};

/* It owns its arrays, and borrows its strings, which are any bytes: each format makes them safe. */
struct call_tree {
	/* The call itself, and then each scope before those inside it, in the order of entry. */
	struct call_scope *scopes;
	size_t scope_count, scope_room;
	struct call_tag *tags; /* ordered by scope */
	size_t tag_count, tag_room;
	uint64_t left_out; /* scopes inside it that are missing, since the call outran the ring */
	struct call_child *children; /* only if some are */
	size_t child_count, child_room;
};

void call_tree_clear(struct call_tree *tree);

/* Each appends a zeroed element. NULL when out of memory. */
struct call_scope *call_tree_add_scope(struct call_tree *tree);
struct call_tag *call_tree_add_tag(struct call_tree *tree);
struct call_child *call_tree_add_child(struct call_tree *tree);

/*
 * Overwrites the tree, whose strings are then the call's. Each scope lies within its parent, and
 * after its earlier siblings. 0, -EBADMSG or -ENOMEM; after a failure it is empty.
 */
int call_tree_unpack(struct call_tree *tree, const struct slow_call *call);

/* Gives a call with all but its time, process and thread; NULL when out of memory. */
struct slow_call *call_tree_pack(const struct call_tree *tree);

/* A call with that many packed bytes, and zeros for all else. NULL when out of memory. */
struct slow_call *slow_call_new(const uint8_t *packed, size_t size);

/* The time that it was on the CPU, if it was watched. */
static inline uint64_t call_scope_run_ns(const struct call_scope *scope)
{
	return saturating_sub(scope->elapsed_ns, scope->off_cpu.off_ns);
}

/* The index of the first scope after that one and all inside it. */
static inline size_t call_tree_skip(const struct call_tree *tree, size_t index)
{
	size_t next = index + 1;

	while (next < tree->scope_count && tree->scopes[next].depth > tree->scopes[index].depth)
		next++;
	return next;
}
