/*
 * The length and flow of an x86-64 instruction. Patching must look at every instruction of a file
 * while the program waits, and Capstone is far too slow for that.
 */
#pragma once

#include "ctl/attach/isa.h"

struct step {
	uint64_t address;
	uint64_t target;   /* of a direct jump or call, or of an operand relative to rip; else 0 */
	uint64_t constant; /* a 32-bit or 64-bit immediate or offset, which may be an address */
	const uint8_t *bytes;
	enum flow flow;
	uint8_t length;
	uint8_t opcode_at;   /* after the prefixes */
	uint8_t distance_at; /* where the 32 bits that lead to an operand's target are; else 0 */
	bool is_conditional;
	bool is_padding;
	bool is_fixed; /* it would not do the same at another address */
};

/* False if the code does not begin with a known instruction. */
bool skim_bytes(const uint8_t *bytes, size_t size, uint64_t address, struct step *step);

/* Passing the struct itself, through memory, would stall every call. */
static inline bool skim(struct code code, struct step *step)
{
	return skim_bytes(code.bytes, code.size, code.address, step);
}

static inline bool step_flows_on(const struct step *step)
{
	return step->flow == FLOW_NEXT || step->flow == FLOW_CALL || step->is_conditional;
}

static inline bool step_is_indirect_jump(const struct step *step)
{
	return step->flow == FLOW_INDIRECT || step->flow == FLOW_SLOT;
}

/* Whether its operand is only an address, from which nothing is read. */
static inline bool step_is_lea(const struct step *step)
{
	return step->bytes[step->opcode_at] == 0x8d;
}
