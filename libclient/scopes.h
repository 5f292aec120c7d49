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
	struct frame *open; /* its innermost open scope, or NULL */
};

struct frame {
	uint64_t id;
	struct frame *outer, *inner; /* frames are linked once, and used again and again */
	struct scope_place place;
	struct segment_path *path;
	struct stat_use *use;
	uint64_t started_at;   /* on `ticks` */
	uint32_t child_key;    /* its path's */
	uint16_t frames_after; /* in its block, that may not be linked yet */

	/* A plain scope has none of these, and ends by the quickest way. */
	union {
		uint64_t traits;
		struct {
			bool is_elapsed;
			bool is_other;	   /* its path is an "other" one */
			bool is_folded;	   /* into an outer scope of the same stat */
			bool has_recursed; /* or is folded */
			bool holds_lap;	   /* it was open when the current lap began */
			bool holds_phase;
			bool is_resumed;
			bool is_paused; /* while scopes were open inside it */
		};
	};

	/*
	 * That of CYCLESTAT_SCOPE(). cyclestat_enter()'s is the program's: then this has its mark,
	 * and if it is_resumed, the value and the totals that it had while it was paused.
	 */
	struct span span;

	/* Each of these is set only with the trait that needs it. */
	struct frame *same, *first; /* the next and the outermost scope of its stat */
	uint64_t counted;	    /* what recursive calls have added to its path */
	uint64_t self_at_pause;

	uint64_t based_id; /* equals `id` once recent_set_bases() has done its work */
	uint32_t depth;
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

/* Pops the top frame, whatever its traits. */
void scopes_pop(struct scope_stack *stack);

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

/* Makes a frame that is being pushed a recursive call of `same`. */
ALWAYS_INLINE void frame_fold(struct frame *frame, struct frame *same)
{
	if (!same->has_recursed)
		same->counted = 0;
	same->has_recursed = true;
	frame->is_folded = frame->has_recursed = true;
	frame->counted = 0;
	frame->same = same;
	frame->first = same->is_folded ? same->first : same;
}

/*
 * Pushes the frame above the top. `stat` is NULL if the scope is known to be plain. False if a
 * signal handler took the frame meanwhile.
 */
ALWAYS_INLINE bool frame_push(struct scope_stack *stack, struct frame *frame, struct stat_use *use,
			      struct segment_path *path, const struct cyclestat *stat,
			      const struct scope_place *place)
{
	uint64_t id = local_increment(&stack->last_id);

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
	frame->child_key = path->child_key;
	frame->traits = 0;
	if (stat) {
		frame->is_elapsed = stat->timebase;
		frame->is_other = !path->stat;
		if (use->open)
			frame_fold(frame, use->open);
	}
	compiler_barrier();
	STORE(stack->top, frame);
	compiler_barrier();
	if (unlikely(frame->id != id)) {
		STORE(stack->top, frame->outer);
		return false;
	}
	use->open = frame;
	return true;
}

ALWAYS_INLINE void frame_note_start(struct frame *frame, uint64_t mark, uint64_t ticks,
				    bool is_folded)
{
	frame->span.mark = mark;
	frame->started_at = ticks;
	if (!is_folded)
		STORE(frame->path->opened_at, ticks);
}

ALWAYS_INLINE void frame_pop(struct scope_stack *stack, const struct frame *frame,
			     struct segment_path *path, bool is_folded)
{
	if (is_folded) {
		frame->same->counted += frame->counted;
		frame->use->open = frame->same;
	} else {
		frame->use->open = NULL;
		STORE(path->opened_at, 0);
	}
	compiler_barrier();
	STORE(stack->top, frame->outer);
}

/*
 * What a call adds to its path's sum, under the shard's guard. Recursive calls inside it have added
 * their time already, so that it is there even if this one never ends.
 */
ALWAYS_INLINE uint64_t frame_path_time(struct frame *frame, struct segment_shard *shard,
				       uint64_t value, uint64_t self)
{
	uint64_t counted = frame->has_recursed ? min_u64(frame->counted, value) : 0;

	if (counted)
		INCREASE(shard->recursive, counted);
	frame->counted = value;
	return frame->is_other ? self : value - counted;
}
