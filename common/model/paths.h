/* Where time went: a tree with a node for each chain of scopes that was seen open. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/abi/names.h"

/* The parent of an outermost scope, and the answer when there is no path to give. */
#define NO_PATH UINT32_MAX

/* Stands for the children that a path had no room to tell apart, or that a query left out. */
#define PATH_OTHER "(other)"

/* Time that regions spent off the CPU. What off_ns has beyond wait and sleep is unexplained. */
struct off_cpu {
	uint64_t switches;
	uint64_t off_ns;
	uint64_t wait_ns;
	uint64_t sleep_ns;
};

/*
 * A recursive call is folded into the path of the open call of its stat. It adds to that path's
 * counts and self time, but not to its sum or off_cpu, which the outer call will cover.
 */
struct path_totals {
	uint64_t count;
	uint64_t sum;
	uint64_t self;
	uint64_t unwatched;	/* calls that off_cpu does not cover */
	struct off_cpu off_cpu; /* with that of the scopes inside */
};

/* A path's totals as an array, in the order of their tags on the wire. Only append. */
#define PATH_TOTAL_COUNT (sizeof(struct path_totals) / sizeof(uint64_t))

struct path {
	uint32_t parent; /* an earlier path, or NO_PATH */
	enum clock_id clock;
	char *stat;
	union {
		struct path_totals totals;
		uint64_t numbers[PATH_TOTAL_COUNT];
	};
};

/* Zeroed, it is empty. No two paths have the same parent, stat and clock. */
struct paths {
	struct path *items;
	size_t count, room;
	uint32_t *slots; /* a hash table of indices into items, each plus 1 */
	size_t slot_count;
};

void paths_clear(struct paths *paths);

uint32_t paths_find(const struct paths *paths, uint32_t parent, const char *stat,
		    enum clock_id clock);

/*
 * Adds to the totals of the path with that parent, stat and clock, which it makes if need be,
 * in constant time. Gives its index, or NO_PATH when out of memory.
 */
uint32_t paths_add(struct paths *paths, const struct path *path);

/* These give 0 or -ENOMEM. Totals saturate. */
int paths_merge(struct paths *into, const struct paths *from);
int paths_subtract(struct paths *paths, const struct paths *earlier);
