/* A module's unwind tables, which stripping leaves in place. */
#pragma once

#include "ctl/attach/module.h"

/* The code that one frame description covers. */
struct unwind_range {
	uint64_t start, size;
	bool has_landing_pads;
};

/* Where the caller's stack ends: at an offset from a register, in DWARF's numbering. */
struct frame_rule {
	int64_t reg; /* -1 for an expression, or if the tables do not say */
	int64_t offset;
};

/* Fills in the module's ranges, ordered by address, unless it has already. */
void module_read_unwind_ranges(struct module *module);

struct frame_rule module_frame_rule(struct module *module, uint64_t address);

/* Whether the stack holds nothing of the function there, as at its first instruction. */
static inline bool frame_rule_is_empty(const struct isa *isa, struct frame_rule rule)
{
	return rule.reg == isa->stack_register && rule.offset == isa->pushed_by_call;
}

static inline bool module_frame_is_empty(struct module *module, uint64_t address)
{
	return frame_rule_is_empty(module->isa, module_frame_rule(module, address));
}
