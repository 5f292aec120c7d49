/* Which functions to time, and where that takes probes. */
#pragma once

#include "ctl/attach/process.h"

/* One row of the report. */
struct function {
	char *name;
	struct module *module;
	bool is_exact;	/* asked for by name, so it is reported even if never called */
	bool is_pinned; /* not asked for by a glob, so the budget leaves it on */
	bool has_stepped_entry;
	bool may_leave_unseen; /* by a jump that is not followed */
};

struct probe {
	struct location location;
	struct site site;
	uint32_t cookie;  /* its index in the plan */
	uint32_t routine; /* that of its routine's entry; ANY_SITE if several share it */
};

struct plan {
	struct function *functions;
	size_t function_count;
	struct probe *probes; /* ordered by module and address */
	size_t probe_count;
	size_t refused_count;
};

struct plan_request {
	char *const *patterns;
	size_t pattern_count;
	size_t function_limit;
	bool follows_tail_calls;
};

/* Prints each refusal. False unless every pattern gives some function that can be timed. */
bool plan_make(struct target_process *process, const struct plan_request *request,
	       struct plan *plan);
void plan_clear(struct plan *plan);

/* A line for each probe, on standard output. */
void plan_print(const struct plan *plan);
