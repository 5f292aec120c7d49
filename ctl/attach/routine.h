/* Traced functions, linked by their tail calls. */
#pragma once

#include "ctl/attach/body.h"
#include "ctl/attach/plan.h"

/* How many routines one timed function may bring in, itself included. */
#define REACH_MAX 32

struct routine {
	struct location start;
	struct body body;
	struct routine **callees; /* for each exit, once looked up: where it leads, or NULL */
	uint32_t function;	  /* NO_FUNCTION unless it is timed itself */
	bool is_probed;
};

struct routines {
	const struct target_process *process;
	bool follows_tail_calls;
	void *tree; /* by start */
	struct routine **all;
	size_t count;
};

/* Everything that a call can run before it returns, with the same frame. */
struct reach {
	struct routine *routines[REACH_MAX];
	size_t count;
	bool returns; /* or leaves by a jump that is probed */
	bool may_leave_unseen;
};

/* Traces it on first use. It may have been refused: see its body. */
struct routine *routine_at(struct routines *routines, struct location start);
struct reach routine_reach(struct routines *routines, struct routine *first);

/* Fills in the plan's probes, for the routines that are marked as probed. */
void routines_lay_probes(const struct routines *routines, struct plan *plan);
void routines_clear(struct routines *routines);
