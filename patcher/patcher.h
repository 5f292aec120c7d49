/*
 * The patcher, which `cyclestatctl attach` preloads into a command. All of it may run in the middle
 * of any function of the program: so it calls no malloc, and leaves errno alone.
 */
#pragma once

#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <time.h>

#include "patcher/protocol.h"

#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))
#define RARELY __attribute__((noinline, cold))
#define PEEK(cell) __atomic_load_n(&(cell), __ATOMIC_RELAXED)
#define POKE(cell, value) __atomic_store_n(&(cell), value, __ATOMIC_RELAXED)
#define ADD(cell, amount) __atomic_add_fetch(&(cell), amount, __ATOMIC_RELAXED)

/* A file that the loader has mapped. Other threads may hold one, so it is never freed. */
struct object {
	struct object *next;
	const struct patch_plan *plan; /* NULL if there is nothing to patch */
	const void *headers;	       /* by which the loader knows it */
	uintptr_t bias;
	uintptr_t start, end;		/* of all its segments */
	uintptr_t text_start, text_end; /* of the executable one */
	off_t text_offset;
	dev_t device;
	ino_t inode;
	struct timespec changed;
	uint8_t *trampolines; /* NULL unless it is patched */
	bool is_loaded, is_seen, is_new;
	char path[sizeof(((struct patch_request *)0)->path)];
};

/* This process's view of a function, found by its id. */
struct function {
	struct cyclestat *stat; /* NULL until its first call */
	struct object *object;
	uint32_t flags;
	uint32_t samples; /* see budget.c */
	bool is_on;
};

extern struct patch_board *board;
extern struct function *functions;

static inline const void *plan_at(const struct patch_plan *plan, uint32_t offset)
{
	return (const char *)plan + offset;
}

static inline const struct patch_function *plan_functions(const struct patch_plan *plan)
{
	return plan_at(plan, plan->functions.offset);
}

static inline const struct patch_function *function_plan(const struct function *function)
{
	const struct patch_plan *plan = function->object->plan;

	return &plan_functions(plan)[function - functions - plan->first_id];
}

static inline void note_mishap(enum patch_mishap mishap)
{
	__atomic_or_fetch(&board->mishaps, mishap, __ATOMIC_RELAXED);
}

/* In start.c. Zeroed pages that cost nothing until they are used, or NULL. */
void *reserve(size_t size);

/* A stretch that no signal handler or cancellation enters, and after which errno is as before. */
struct quiet {
	sigset_t signals;
	int cancel_state, saved_errno;
};

void quiet_begin(struct quiet *quiet);
void quiet_end(const struct quiet *quiet);

/* In tool.c. Reads where the tool is; false if there is none. */
bool tool_locate(char **environment);
/* Fetches the board, and a plan for each of the new objects. */
void tool_fetch_plans(struct object *objects);

/* In objects.c. Patches what the loader has added, and forgets what it has removed. */
void objects_follow_loader(void);
/* The function that is being timed or followed at an entry point, or NULL. */
struct function *objects_find_entry(uintptr_t address);
/* These do nothing while another thread is at work here. */
void objects_patch_out(struct function *function);
void objects_patch_out_all(void);
bool objects_have_stopped(void);
void objects_reset_after_fork(void);

/* In code.c. Loads an object's trampolines, if its code is what the plan was made from. */
bool code_prepare(struct object *object);
void code_forget(struct object *object);
/* These put jumps in or take them out, as is_on says. */
void code_update_all(const struct object *object);
void code_update_function(const struct function *function);

/* In calls.c. */
void calls_start(void);
/* Ends this thread's open calls now, as no return will be seen. */
void calls_end_all(void);

/* In budget.c. The hooks call budget_sample() for one call in SAMPLE_STRIDE, which is a prime. */
#define SAMPLE_STRIDE 13
void budget_start(void);
/* Gives whether the hook should tell budget_note_cost() how long it takes. */
bool budget_sample(struct function *function);
void budget_note_cost(uint64_t ticks);
/* For what is not the usual cost of a call. */
void budget_charge(uint64_t ticks);
void budget_settle(void);

/* In imports.c. */
bool imports_guard(void);

/* The rest is shared with the assembly. A frame is known by the stack pointer at its entry. */
void on_enter(uint32_t id, uintptr_t frame);
void on_return(uint32_t id, uintptr_t frame);
void on_jump(uint32_t id, uintptr_t frame, uintptr_t target);
void enter_hook(void), return_hook(void), jump_hook(void);

/* The frame whose hook this thread is in, or 0; and how many calls to libc that hook is in. */
extern PER_THREAD uintptr_t hooked_frame;
extern PER_THREAD uint32_t imports_entered;
