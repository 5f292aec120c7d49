/* Which slow calls a thread keeps: the worst of each stat, and the worst recent ones. */
#pragma once

#include "common/abi/calls.h"

#define WORST_CALLS 32
#define RECENT_CALLS 48

/* A place for a call. It is free while `elapsed` is 0. */
struct kept_call {
	struct segment_call *record;
	uint32_t size; /* of the record, with the room for its items */
	uint32_t stat;
	uint64_t elapsed; /* on `ticks` */
	uint64_t rank;	  /* among the recent ones */
};

/* It passes to a later thread, with the shards. */
struct kept_calls {
	uint64_t guard;
	uint64_t paid_until; /* limits the rate: on `ticks`, an interval later for each capture */
	uint32_t bytes;
	struct kept_call worst[WORST_CALLS], recent[RECENT_CALLS];
};

struct thread;

/* Keeps the thread's innermost scope, which is ending, if it deserves a place. */
void kept_calls_offer(struct thread *thread, const struct segment_scope *call);
