/* The scopes that a thread has lately ended, from which a slow call takes what ran inside it. */
#pragma once

#include "common/abi/calls.h"
#include "libclient/base.h"

#define RECENT_SCOPES 256
#define RECENT_LONG_SCOPES 64

#define RECENT_STRIDE (RECENT_SCOPES / 2)

/* In `last_id`, for a scope that was only paused. */
#define RECENT_GOES_ON (UINT64_C(1) << 63)

struct recent_scope {
	uint64_t id;
	uint64_t last_id; /* of the scopes inside it */
	struct segment_path *path;
	uint64_t started_at; /* 0 if it is among the long ones */
	uint64_t value;
	uint64_t path_time; /* what it added to its path's sum */
};

struct long_scope {
	uint64_t id;
	struct segment_scope scope; /* numbered from itself */
};

/* Long scopes have a ring of their own, so that a burst of brief ones does not wash them away. */
struct recent {
	uint64_t checked_id; /* recent_make_room() has seen to the open scopes up to this one */
	uint32_t long_count;
	struct recent_scope scopes[RECENT_SCOPES]; /* by id */
	struct long_scope long_scopes[RECENT_LONG_SCOPES];
};

ALWAYS_INLINE void recent_note(struct recent *recent, const struct recent_scope *ended)
{
	struct recent_scope *slot = &recent->scopes[ended->id % RECENT_SCOPES];

	STORE(slot->last_id, ended->last_id);
	STORE(slot->path, ended->path);
	STORE(slot->started_at, ended->started_at);
	STORE(slot->value, ended->value);
	STORE(slot->path_time, ended->path_time);
	compiler_barrier();
	STORE(slot->id, ended->id);
}

/* NULL if that scope has not ended, or has left the ring. */
static inline const struct recent_scope *recent_find(const struct recent *recent, uint64_t id)
{
	const struct recent_scope *scope = &recent->scopes[id % RECENT_SCOPES];

	return scope->id == id ? scope : NULL;
}

/* For a scope that ends while it is paused: its last stretch is then the one that counts it. */
static inline void recent_note_end(struct recent *recent, uint64_t id)
{
	if (recent_find(recent, id))
		recent->scopes[id % RECENT_SCOPES].last_id &= ~RECENT_GOES_ON;
}

/* Whether the next scope must wait for recent_make_room(). */
ALWAYS_INLINE bool recent_is_due(uint64_t last_id)
{
	return unlikely((last_id + 1) % RECENT_STRIDE == 0);
}

struct frame;
struct thread;

/*
 * Works out what the totals of the paths under an open scope were when it began, unless that is
 * done. With those it has exact totals for its children, however far it outruns the ring. False if
 * signal handlers have made that impossible.
 */
bool recent_set_bases(struct thread *thread, struct frame *frame);

/* Does that for each open scope that the ring may not cover for another stride. */
void recent_make_room(struct thread *thread);
