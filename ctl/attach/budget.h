/* What the kernel probes cost a program, and which of them must go to keep that within a share. */
#pragma once

#include "ctl/attach/plan.h"

struct probe_budget {
	const struct plan *plan;
	volatile struct site *sites; /* the BPF program's own, one for each of the plan's probes */
	uint64_t call_ns[2];	     /* what timing a call takes, by whether its entry is stepped */
	uint64_t *calls_seen;	     /* of each site, at the last check */
	uint64_t checked_ns, spent_ns;
};

/* Whether the budget may take it out: not if its function was named exactly. */
bool probe_is_optional(const struct plan *plan, const struct probe *probe);

/*
 * Call it often, with the time since the start. Gives whether it has marked any more sites as off.
 * With a budget of 0 it only adds up the cost.
 */
bool budget_check(struct probe_budget *budget, uint32_t budget_ppm, uint64_t passed_ns);
