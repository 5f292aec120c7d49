/*
 * One thread's open scopes. A signal handler may open and close its own at any instruction, and
 * may never return, so a frame is pushed or popped by one store.
 */
#pragma once

#include "libclient/paths.h"
#include "libclient/span.h"

/* Where on the machine's stack a scope was entered, which tells later whether it was abandoned. */
struct scope_place {
	uint64_t *token; /* the program's copy of the scope's id */
	uintptr_t sp;
	uintptr_t cfa;		    /* of the function; sp + 1 if it may outlive that */
	const void *return_address; /* of the function; NULL if it may outlive that */
};

/* What a thread keeps for each stat. */
struct stat_use {
	struct segment_shard *shard;
	struct segment_path *open; /* the path of its outermost open scope, or NULL */
	uint64_t time_open;	   /* in its scopes that have ended, recursion counted once */
};

struct frame {
	uint64_t id;
	struct frame *outer, *inner; /* frames are linked once, and used again and again */
	struct scope_place place;
	struct segment_path *path;
	struct stat_use *use;
	uint64_t time_open;    /* the stat's, at the start */
	uint32_t child_key;    /* its path's */
	uint16_t frames_after; /* in its block, that may not be linked yet */
	bool is_folded;	       /* into an outer scope of the same stat */
	struct span span;      /* of CYCLESTAT_SCOPE(); cyclestat_enter()'s is the program's */
};

struct scope_stack {
	struct frame *top;
	uint64_t last_id;
	uintptr_t reach; /* a token this far above the stack pointer is safe to read */
};

/* So few that a thread with shallow scopes touches no further page. The first is no scope's. */
#define FIRST_FRAMES 5

struct thread;

void scopes_start(struct thread *thread);

/* Pops every scope, with no sample. */
void scopes_clear(struct scope_stack *stack);

/* Pops the scopes that a longjmp has left, before one is entered at that place. */
void scopes_drop_abandoned(struct scope_stack *stack, const struct scope_place *place);

/* The same before a lap or a phase ends, in a call made with that stack pointer. */
static inline void scopes_drop_abandoned_at(struct scope_stack *stack, uintptr_t sp)
{
	scopes_drop_abandoned(stack, &(struct scope_place){ .sp = sp, .cfa = sp + 1 });
}

/* Pushes a frame in any case that has memory for one; else NULL. */
struct frame *scopes_push(struct thread *thread, const struct cyclestat *stat,
			  const struct scope_place *place);

/* NULL if it is not open. */
struct frame *scopes_find(const struct scope_stack *stack, uint64_t id);

/*
 * Pops all that was entered after that scope, which need not be open any more. False if the
 * thread seems to have switched stacks meanwhile, so that the scope's time is not all its own.
 */
bool scopes_unwind_to(const struct thread *thread, struct scope_stack *stack, uint64_t id);

ALWAYS_INLINE bool frame_token_is_intact(const struct scope_stack *stack, const struct frame *frame,
					 uintptr_t sp)
{
	return (uintptr_t)frame->place.token - sp >= stack->reach ||
	       likely(*frame->place.token == frame->id);
}

/* Whether the top scope is plainly a caller's. If not, scopes_drop_abandoned() decides. */
ALWAYS_INLINE bool scopes_top_is_caller(const struct scope_stack *stack, uintptr_t sp,
					uintptr_t cfa)
{
	return likely(cfa <= stack->top->place.sp) && frame_token_is_intact(stack, stack->top, sp);
}

/* Pushes the frame above the top. False if a signal handler took it meanwhile. */
ALWAYS_INLINE bool frame_push(struct scope_stack *stack, struct frame *frame, struct stat_use *use,
			      struct segment_path *path, bool is_folded,
			      const struct scope_place *place)
{
	uint64_t id = ++stack->last_id;

	compiler_barrier();
	frame->id = id;
	compiler_barrier();
	*place->token = id;
	frame->place.token = place->token;
	frame->place.sp = place->sp;
	frame->place.cfa = place->cfa;
	frame->place.return_address = place->return_address;
	frame->path = path;
	frame->use = use;
	frame->time_open = use->time_open;
	frame->child_key = path->child_key;
	frame->is_folded = is_folded;
	compiler_barrier();
	STORE(stack->top, frame);
	compiler_barrier();
	if (unlikely(frame->id != id)) {
		STORE(stack->top, frame->outer);
		return false;
	}
	use->open = path;
	return true;
}

ALWAYS_INLINE void frame_pop(struct scope_stack *stack, const struct frame *frame)
{
	if (likely(!frame->is_folded)) {
		frame->use->open = NULL;
		STORE(frame->path->opened_at, 0);
	}
	compiler_barrier();
	STORE(stack->top, frame->outer);
}

/*
 * Adds a call to its path, under the shard's guard. Recursive calls inside it have added their
 * time already, so that it is there even if this one never ends.
 */
ALWAYS_INLINE void frame_account(const struct frame *frame, struct segment_shard *shard,
				 uint64_t value, uint64_t self, uint64_t unwatched)
{
	struct stat_use *use = frame->use;
	uint64_t counted = use->time_open - frame->time_open;

	if (unlikely(counted)) {
		counted = min_u64(counted, value);
		PUBLISH(shard->recursive, LOAD(shard->recursive) + counted);
	}
	use->time_open += value - counted;
	path_add(frame->path, likely(frame->path->stat) ? value - counted : self, self, unwatched);
}
