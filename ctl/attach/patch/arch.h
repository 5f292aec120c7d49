/* What patching needs to know about an instruction set. */
#pragma once

#include "ctl/attach/isa.h"
#include "patcher/protocol.h"

struct step {
	uint64_t address;
	uint64_t target; /* of a direct jump or call, or of an operand relative to the code; or 0 */
	uint64_t constant; /* a 32-bit or 64-bit immediate or offset, which may be an address */
	const uint8_t *bytes;
	enum flow flow;
	uint8_t length;
	uint8_t opcode_at;   /* on x86, after the prefixes */
	uint8_t distance_at; /* and where the 32 bits that lead to an operand's target are, or 0 */
	bool is_conditional;
	bool is_padding;
	bool only_points; /* to its target, and reads nothing there */
	bool is_fixed;	  /* it would not do the same at another address */
	bool is_scalable; /* it uses SVE or SME, whose registers no hook saves */
};

struct placed_step;
struct trampolines;

struct patch_arch {
	size_t jump_size;

	/* The length and flow of the first instruction. False if it is no known one. */
	bool (*skim)(const uint8_t *bytes, size_t size, uint64_t address, struct step *step);
	/* Whether a function's first word must stay, as the mark that an indirect call lands on. */
	bool (*is_landing_mark)(uint32_t word);
	/* Whether an indirect jump, with so many steps before it, has the form of a `switch`. */
	bool (*is_switch)(const struct placed_step *jump, size_t preceding);
	/* Whether it follows an epilogue; NULL where the unwind tables always say so. */
	bool (*follows_epilogue)(const struct placed_step *jump, size_t preceding);

	/* These add to a trampoline. */
	void (*emit_hook)(struct trampolines *out, enum patch_hook hook,
			  const struct placed_step *placed, uint32_t id);
	void (*emit_copy)(struct trampolines *out, const struct step *step); /* of no direct jump */
	void (*emit_jump)(struct trampolines *out, uint64_t target);
	/* What comes between these two is skipped unless a conditional jump would be taken. */
	size_t (*begin_condition)(struct trampolines *out, const struct step *jump);
	void (*end_condition)(struct trampolines *out, size_t begun);
};

extern const struct patch_arch patch_x86_64, patch_arm64;

/* NULL if its code cannot be patched. */
static inline const struct patch_arch *patch_arch_of(const struct isa *isa)
{
	return isa == &isa_x86_64 ? &patch_x86_64 : isa == &isa_arm64 ? &patch_arm64 : NULL;
}

/* In x86_64_skim.c. */
bool skim_x86_64(const uint8_t *bytes, size_t size, uint64_t address, struct step *step);

static inline bool step_flows_on(const struct step *step)
{
	return step->flow == FLOW_NEXT || step->flow == FLOW_CALL || step->is_conditional;
}

static inline bool step_is_indirect_jump(const struct step *step)
{
	return step->flow == FLOW_INDIRECT || step->flow == FLOW_SLOT;
}
