/* Where a process's threads are, or where they were when it ended. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* For each process. */
#define OPEN_CALLS_MAX 16384

#define OPEN_NAME_SIZE 256
#define OPEN_THREAD_NAME_SIZE 16

enum thread_fate {
	FATE_RUNNING,
	FATE_EXITED,
	FATE_CUT_OFF, /* its process was killed, or at least never got through exit() */
	FATE_UNSEEN,  /* it ended while no daemon ran, and this is where it was before */
	FATE_COUNT,
};

extern const char *const fate_names[FATE_COUNT];

struct open_thread {
	uint32_t pid; /* in a program's total; else 0 */
	uint32_t tid; /* as the thread knows itself */
	char name[OPEN_THREAD_NAME_SIZE];
	enum thread_fate fate;
	uint32_t signal;     /* that cut it off; 0 if unknown */
	bool is_lower_bound; /* its times are as of the last sign of life */
};

struct open_call {
	struct open_thread thread;
	bool is_outermost;
	char name[OPEN_NAME_SIZE];
	uint64_t elapsed_ns;
	uint64_t usual_ns; /* the mean elapsed time of its stat's calls; 0 if unknown */
	uint64_t limit_ns; /* what is unusually long for its stat; 0 if nothing tells */
	uint64_t ended_ns; /* at least, of this thread's ended calls on this path; not stored */
};

/* Thread by thread, each from its outermost scope. Zeroed, it is empty. */
struct open_calls {
	struct open_call *items;
	size_t count, room;
};

/* One thread's part of those. */
struct open_stack {
	const struct open_call *scopes;
	size_t count;
};

void open_calls_clear(struct open_calls *open);

/* These give 0 or -ENOMEM. */
int open_calls_add(struct open_calls *open, const struct open_call *scope);
int open_calls_merge(struct open_calls *into, const struct open_calls *from);

/* The stack that begins at that place, which is empty past the last. */
struct open_stack open_stack_at(const struct open_calls *open, size_t place);

/* NOLINTBEGIN(bugprone-macro-parentheses): `stack` is declared here. */
#define FOR_EACH_OPEN_STACK(stack, open)                                    \
	for (struct open_stack stack = open_stack_at(open, 0); stack.count; \
	     stack = open_stack_at(open, (size_t)(stack.scopes - (open)->items) + stack.count))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Keeps the threads that have a scope which matches. */
void open_calls_keep(struct open_calls *open,
		     bool (*matches)(const struct open_call *scope, const char *text),
		     const char *text);

static inline bool open_call_is_overdue(const struct open_call *scope)
{
	return scope->limit_ns && scope->elapsed_ns > scope->limit_ns;
}
