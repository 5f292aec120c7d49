/* One run of `attach`, from planning to the report. */
#pragma once

#include "ctl/attach/plan.h"
#include "ctl/output.h"

struct attach_options {
	pid_t *pids; /* none with a command or a unit, or to list functions of files */
	size_t pid_count;
	const char *unit; /* systemd's name for it, or NULL */
	char **command;	  /* or NULL */
	struct plan_request request;
	enum clock_id clock;
	uint64_t duration_ns; /* 0 for no limit */
	uint32_t budget_ppm;  /* likewise */
	bool lists_only;
	bool wants_uprobes;
	struct output output;
};

/* These give the exit status. Where a command cannot be patched, the second calls the first. */
int probe_session(const struct attach_options *options);
int patch_session(const struct attach_options *options);
