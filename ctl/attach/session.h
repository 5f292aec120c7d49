/* One run of `attach`, from planning to the report. */
#pragma once

#include "ctl/attach/plan.h"
#include "ctl/output.h"

struct attach_options {
	pid_t pid;	/* 0 with a command, or to list functions of files */
	char **command; /* or NULL */
	struct plan_request request;
	enum clock_id clock;
	uint64_t duration_ns; /* 0 for no limit */
	bool lists_only;
	struct output output;
};

/* Gives the exit status. */
int attach_session(const struct attach_options *options);
