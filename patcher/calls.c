/*
 * The hooks, which match exits to entries by their frames. No return address is touched, so an
 * exception or longjmp just leaves calls behind, and the next hook higher up the stack finds them.
 */
#include <pthread.h>
#include <sys/mman.h>

#include "common/clock/timer.h"
#include "patcher/patcher.h"
#include "patcher/record.h"

#define DEPTH_MAX 4096
/* How many calls may share a frame, by tail-calling one another. */
#define CHAIN_MAX 16

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define INLINE static inline __attribute__((always_inline))

struct call {
	uintptr_t frame;
	uint32_t id;
	uint8_t links;	 /* how many calls before it share its frame */
	bool has_jumped; /* to another function's entry, whose hook comes next */
	bool is_timed;
	bool is_first; /* of its function, so that recording it sets things up */
	struct recording recording;
};

/* A thread's calls start with one that is above every frame, and never ends. */
static struct call no_calls = { .frame = UINTPTR_MAX };
static PER_THREAD struct call *calls, *top = &no_calls, *last_call = &no_calls;
static PER_THREAD uint32_t until_sample = 1, destructor_rounds;
static pthread_key_t ending_key;

PER_THREAD uintptr_t hooked_frame;
PER_THREAD uint32_t imports_entered;

/* A hook that is higher up the stack than an unfinished one shows that it was left by longjmp. */
static RARELY bool hook_was_left(uintptr_t frame)
{
	stack_t signal_stack;

	if (frame < hooked_frame)
		return false;

	uintptr_t holder = hooked_frame;

	hooked_frame = frame; /* sigaltstack() may be patched too */
	sigaltstack(NULL, &signal_stack);
	hooked_frame = holder;
	if (signal_stack.ss_flags & SS_ONSTACK &&
	    holder - (uintptr_t)signal_stack.ss_sp >= signal_stack.ss_size)
		return false;
	imports_entered = 0;
	return true;
}

INLINE bool hook_begin(uintptr_t frame)
{
	if (unlikely(hooked_frame) && !hook_was_left(frame))
		return false;
	hooked_frame = frame;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return true;
}

INLINE void hook_end(void)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	hooked_frame = 0;
}

/* Drops the calls whose frames are below this address. */
static RARELY void abandon_below(uintptr_t limit)
{
	while (top->frame < limit) {
		struct call *call = top--;

		if (!call->is_timed)
			continue;
		record_abandon(&call->recording);
		if (!PEEK(functions[call->id].is_on))
			ADD(board->outcomes[call->id].cut_off, 1);
	}
}

static RARELY void end_first_call(struct call *call)
{
	uint64_t began = timer_read();

	record_end(&call->recording);
	budget_charge(timer_read() - began);
}

INLINE void end_call(void)
{
	struct call *call = top--;

	if (unlikely(call->is_first))
		end_first_call(call);
	else if (likely(call->is_timed))
		record_end(&call->recording);
}

INLINE void end_calls_in(uintptr_t frame)
{
	do
		end_call();
	while (unlikely(top->frame == frame));
}

static void end_at_jump(void)
{
	if (!PEEK(board->outcomes[top->id].ends_at_jump))
		POKE(board->outcomes[top->id].ends_at_jump, true);
	end_call();
}

static void end_all_at_jump(uintptr_t frame)
{
	while (top->frame == frame)
		end_at_jump();
}

void calls_end_all(void)
{
	uintptr_t frame = (uintptr_t)__builtin_frame_address(0);

	if (!hook_begin(frame))
		return;
	abandon_below(frame);
	while (top->frame != UINTPTR_MAX)
		end_call();
	budget_settle();
	hook_end();
}

/* The program's own destructors may call timed functions, so this waits for the last round. */
static void end_thread(void *unused)
{
	(void)unused;
	hooked_frame = (uintptr_t)__builtin_frame_address(0);
	abandon_below(UINTPTR_MAX); /* what pthread_exit() left */
	if (++destructor_rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
		pthread_setspecific(ending_key, calls);
	} else {
		budget_settle();
		top = last_call = &no_calls;
		munmap(calls, (DEPTH_MAX + 1) * sizeof(*calls));
	}
	hooked_frame = 0;
}

void calls_start(void)
{
	pthread_key_create(&ending_key, end_thread);
}

static RARELY bool make_room(uint32_t id)
{
	struct quiet quiet;

	if (!calls) {
		quiet_begin(&quiet);
		calls = reserve((DEPTH_MAX + 1) * sizeof(*calls));
		if (calls) {
			calls->frame = UINTPTR_MAX;
			top = calls;
			last_call = calls + DEPTH_MAX;
			pthread_setspecific(ending_key, calls);
		}
		quiet_end(&quiet);
	}
	if (top == last_call)
		ADD(board->outcomes[id].too_deep, 1);
	return top != last_call;
}

INLINE struct call *push_call(uint32_t id, uintptr_t frame)
{
	if (unlikely(top == last_call) && !make_room(id))
		return NULL;

	struct call *call = top + 1;

	call->frame = frame;
	call->id = id;
	call->links = top->frame == frame ? top->links + 1 : 0;
	call->has_jumped = call->is_timed = call->is_first = false;
	top = call;
	return call;
}

INLINE void begin_call(uint32_t id, uintptr_t frame, struct cyclestat *stat)
{
	struct call *call = push_call(id, frame);

	if (likely(call)) {
		record_begin(&call->recording, stat);
		call->is_timed = true;
	}
}

/* Gives whether this is a new call, and not the next round of a loop. */
static bool take_over_frame(uint32_t id, uintptr_t frame)
{
	if (top->frame < frame)
		abandon_below(frame);
	if (top->frame != frame)
		return true;
	if (top->has_jumped) {
		top->has_jumped = false;
		if (top->links == CHAIN_MAX - 1)
			end_at_jump();
		return true;
	}
	if (top->id == id && functions[id].flags & PATCH_LOOPS)
		return false;
	abandon_below(frame + 1);
	return true;
}

static RARELY void begin_first_call(uint32_t id, uintptr_t frame)
{
	struct function *function = &functions[id];
	uint64_t began = timer_read();
	struct cyclestat *stat =
		record_stat(plan_at(function->object->plan, function_plan(function)->name));

	__atomic_store_n(&function->stat, stat, __ATOMIC_RELEASE);
	begin_call(id, frame, stat);
	top->is_first = top->id == id && top->is_timed;
	budget_charge(timer_read() - began);
}

/* The return of a function that has been patched out is not seen, so it may be long over. */
INLINE void abandon_patched_out(uintptr_t frame)
{
	while (top->is_timed && unlikely(!PEEK(functions[top->id].is_on)) && top->frame > frame)
		abandon_below(top->frame + 1);
}

/* Whatever else is skipped, this is not: the code of an unloaded library would be edited. */
static bool follows_loader(const struct function *function)
{
	if (!(function->flags & PATCH_IS_LOADER) || !PEEK(function->is_on))
		return false;
	objects_follow_loader();
	return true;
}

INLINE void enter(uint32_t id, uintptr_t frame)
{
	const struct function *function = &functions[id];
	struct cyclestat *stat = __atomic_load_n(&function->stat, __ATOMIC_ACQUIRE);

	if ((unlikely(!stat) && follows_loader(function)) ||
	    (unlikely(top->frame <= frame) && !take_over_frame(id, frame)))
		return;
	if (unlikely(!PEEK(function->is_on) || PEEK(board->has_stopped))) {
		end_all_at_jump(frame); /* it may have been on when they jumped here */
		return;
	}
	abandon_patched_out(frame);
	if (likely(stat))
		begin_call(id, frame, stat);
	else if (!(function->flags & PATCH_IS_SILENT))
		begin_first_call(id, frame);
	else if (top->frame == frame)
		push_call(id, frame);
}

static __attribute__((noinline)) void enter_sampled(uint32_t id, uintptr_t frame)
{
	until_sample = SAMPLE_STRIDE;

	uint64_t began = budget_sample(&functions[id]) && functions[id].stat ? timer_read() : 0;

	enter(id, frame);
	if (began)
		budget_note_cost(timer_read() - began);
}

void on_enter(uint32_t id, uintptr_t frame)
{
	if (unlikely(!hook_begin(frame))) {
		if (!follows_loader(&functions[id]) && !imports_entered)
			ADD(board->outcomes[id].reentered, 1);
		return;
	}
	if (unlikely(!--until_sample))
		enter_sampled(id, frame);
	else
		enter(id, frame);
	hook_end();
}

/* Whether the innermost call is this function's, in this frame. */
INLINE bool is_current(uint32_t id, uintptr_t frame)
{
	if (unlikely(top->frame < frame))
		abandon_below(frame);
	return likely(top->frame == frame && top->id == id);
}

void on_return(uint32_t id, uintptr_t frame)
{
	if (unlikely(!hook_begin(frame)))
		return;
	if (is_current(id, frame))
		end_calls_in(frame);
	hook_end();
}

/* As by a jump table. */
static bool stays_inside(const struct function *function, uintptr_t target)
{
	const struct patch_function *planned = function_plan(function);

	return target - (function->object->bias + planned->address) - 1 < planned->size - 1;
}

void on_jump(uint32_t id, uintptr_t frame, uintptr_t target)
{
	if (unlikely(!hook_begin(frame)))
		return;
	if (is_current(id, frame) && !stays_inside(&functions[id], target)) {
		top->has_jumped = objects_find_entry(target);
		if (!top->has_jumped)
			end_all_at_jump(frame);
	}
	hook_end();
}
