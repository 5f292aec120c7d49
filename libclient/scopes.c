/* Nothing tells us of a longjmp or a switch of fibers, so they are inferred from the stack. */
#include "libclient/scopes.h"

#include <errno.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "libclient/checkers.h"
#include "libclient/process.h"
#include "libclient/settings.h"
#include "libclient/thread.h"

#define FRAMES_PER_BLOCK 1024

/* How many of one function's open scopes are examined. */
#define LOOKS_MAX 8

/* Places this close are on one stack, wherever that is. */
#define SAME_STACK_DISTANCE 8192

/* The kernel maps nothing else this close below the main stack. The other is libc's default. */
#define MAIN_STACK_SIZE (128U << 20)
#define THREAD_STACK_SIZE (8U << 20)

static void link_frames(struct frame *outer, struct frame *frames, size_t count)
{
	frames->outer = outer;
	frames->depth = outer ? outer->depth + 1 : 0;
	for (size_t i = 1; i < count; i++) {
		frames[i].outer = &frames[i - 1];
		frames[i].depth = frames[i - 1].depth + 1;
		frames[i - 1].inner = &frames[i];
	}
	if (outer)
		PUBLISH(outer->inner, frames);
}

void scopes_start(struct thread *thread)
{
	struct frame *base = thread->first_frames;

	if (!base->inner)
		link_frames(NULL, base, FIRST_FRAMES);
	base->place.sp = UINTPTR_MAX;
	thread->scopes = (struct scope_stack){
		.top = base,
		.last_id = (uint64_t)thread->serial << 32,
		.reach = checker_watches_stack() ? 0 : SMALLEST_PAGE,
	};
	thread->recent.checked_id = thread->scopes.last_id;
}

void scopes_pop(struct scope_stack *stack)
{
	const struct frame *frame = stack->top;

	frame->outer->holds_lap |= frame->holds_lap;
	frame->outer->holds_phase |= frame->holds_phase;
	frame_pop(stack, frame, frame->path, frame->is_folded);
}

static void pop_down_to(struct scope_stack *stack, const struct frame *kept)
{
	while (stack->top != kept)
		scopes_pop(stack);
}

void scopes_clear(struct scope_stack *stack)
{
	while (stack->top->outer)
		scopes_pop(stack);
}

static bool is_on_own_stack(const struct thread *thread, uintptr_t sp)
{
	if ((pid_t)thread->tid == process->pid)
		return getauxval(AT_RANDOM) - sp < MAIN_STACK_SIZE;
	return (uintptr_t)pthread_self() - sp < THREAD_STACK_SIZE;
}

static bool is_within_signal_stack(uintptr_t sp)
{
	int saved_errno = errno;
	stack_t stack;
	bool is_within = !sigaltstack(NULL, &stack) && sp - (uintptr_t)stack.ss_sp < stack.ss_size;

	errno = saved_errno;
	return is_within;
}

/* The signal stack continues the thread's own: a handler that left it was not switched out. */
static bool are_on_one_stack(const struct thread *thread, uintptr_t inner, uintptr_t outer)
{
	return (inner > outer ? inner - outer : outer - inner) < SAME_STACK_DISTANCE ||
	       (is_on_own_stack(thread, outer) &&
		(is_on_own_stack(thread, inner) || is_within_signal_stack(inner)));
}

static bool is_block(const struct scope_place *place)
{
	return place->return_address;
}

static bool has_token_in_frame(const struct scope_place *place)
{
	return (uintptr_t)place->token - place->sp < place->cfa - place->sp;
}

/* For a scope that cannot outlive its function: whether another call has that function's frame. */
static bool has_lost_its_function(const struct scope_place *open, const struct scope_place *now)
{
	if (now->cfa == open->cfa)
		return now->return_address != open->return_address;
	return now->cfa >
	       (is_block(now) && has_token_in_frame(open) ? (uintptr_t)open->token : open->cfa);
}

static bool seems_abandoned(const struct scope_stack *stack, const struct frame *frame,
			    const struct scope_place *now)
{
	const struct scope_place *open = &frame->place;
	uintptr_t token = (uintptr_t)open->token;

	return open->token == now->token || (token >= open->sp && token < now->sp) ||
	       (is_block(open) && has_lost_its_function(open, now)) ||
	       !frame_token_is_intact(stack, frame, now->sp);
}

/* Whether this very place has entered a scope that is still open, so that it has been left. */
static const struct frame *entered_again(const struct frame *frame, const struct scope_place *now)
{
	for (int i = 0; i < LOOKS_MAX && frame->outer && frame->place.sp == now->sp; i++) {
		if (frame->place.token == now->token)
			return frame;
		frame = frame->outer;
	}
	return NULL;
}

void scopes_drop_abandoned(struct scope_stack *stack, const struct scope_place *place)
{
	const struct frame *kept = stack->top, *again;

	while (kept->outer && seems_abandoned(stack, kept, place) &&
	       are_on_one_stack(current_thread, kept->place.sp, place->sp))
		kept = kept->outer;
	if ((again = entered_again(kept, place)))
		kept = again->outer;
	/* A signal stack may be an array in a caller of the code that was interrupted. */
	if (kept != stack->top && !is_on_signal_stack())
		pop_down_to(stack, kept);
}

/* A child inherits these, since it may return from a signal handler into a call that uses one. */
static bool add_frames(struct frame *last)
{
	int saved_errno = errno;
	struct frame *frames = mmap(NULL, FRAMES_PER_BLOCK * sizeof(*frames),
				    PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	errno = saved_errno;
	if (frames == MAP_FAILED)
		return false;
	checker_ignore_races(frames, FRAMES_PER_BLOCK * sizeof(*frames));
	frames->frames_after = FRAMES_PER_BLOCK - 1;
	link_frames(last, frames, 1);
	return true;
}

/* A block's frames are linked as they are reached, so that only those take memory. */
static struct frame *frame_above(struct frame *top)
{
	if (!top->inner && top->frames_after) {
		top[1].frames_after = (uint16_t)(top->frames_after - 1);
		link_frames(top, top + 1, 1);
	}
	return top->inner || add_frames(top) ? top->inner : NULL;
}

struct frame *scopes_push(struct thread *thread, const struct cyclestat *stat,
			  const struct scope_place *place)
{
	struct scope_stack *stack = &thread->scopes;
	struct stat_use *use = &thread->uses[stat->index];
	struct frame *frame = frame_above(stack->top);
	struct segment_path *path =
		use->open ? use->open->path : path_get(thread, stack->top, stat, true);

	if (recent_is_due(stack->last_id))
		recent_make_room(thread);
	while (frame && !frame_push(stack, frame, use, path, stat, place))
		continue;
	return frame;
}

struct frame *scopes_find(const struct scope_stack *stack, uint64_t id)
{
	struct frame *frame = stack->top;

	while (frame->id > id)
		frame = frame->outer;
	return frame->id == id ? frame : NULL;
}

/* A block's token that is not on the stack is in the frame of a C++ coroutine. */
static bool is_in_coroutine(const struct scope_place *place)
{
	return is_block(place) && !has_token_in_frame(place) && !checker_moves_locals();
}

bool scopes_unwind_to(const struct thread *thread, struct scope_stack *stack, uint64_t id)
{
	bool is_one_stack = true;

	while (stack->top->id > id) {
		const struct frame *frame = stack->top;

		is_one_stack = is_one_stack && !is_in_coroutine(&frame->place) &&
			       are_on_one_stack(thread, frame->place.sp, frame->outer->place.sp);
		scopes_pop(stack);
	}
	return is_one_stack;
}
