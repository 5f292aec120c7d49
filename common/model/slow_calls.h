/* A stat's slow calls. What ran inside each stays packed: see common/codec/call_tree.h. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A row keeps the longest by elapsed time, the longest by its clock, and the longest recent. */
#define SLOW_CALLS_BY_ELAPSED 32
#define SLOW_CALLS_BY_VALUE 8
#define SLOW_CALLS_MAX 64

/* One allocation. Its time, process and thread tell it from all others. */
struct slow_call {
	uint64_t time_ns; /* when it ended, since the epoch */
	uint64_t value;	  /* on its row's clock */
	uint64_t elapsed_ns;
	uint32_t pid; /* 0 if unknown */
	uint32_t tid; /* as the thread knows itself */
	size_t size;
	uint8_t packed[];
};

/* Zeroed, it is empty. Ordered by elapsed time, the longest first. */
struct slow_calls {
	struct slow_call **items;
	size_t count;
};

void slow_calls_clear(struct slow_calls *calls);

/*
 * Takes the call over, even when it fails for lack of memory. One that is there already is freed,
 * and past SLOW_CALLS_MAX so is the one that is least worth keeping.
 */
int slow_calls_add(struct slow_calls *calls, struct slow_call *call);

/* Adds a copy of each. 0 or -ENOMEM. */
int slow_calls_merge(struct slow_calls *into, const struct slow_calls *from);

/* When the latest ended, or 0. The latest that was ever added is always kept. */
uint64_t slow_calls_latest(const struct slow_calls *calls);

/* Leaves those that ended after that time. */
void slow_calls_keep_after(struct slow_calls *calls, uint64_t time_ns);
