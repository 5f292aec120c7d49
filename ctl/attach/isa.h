/* What probing needs to know about an instruction set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/attach.h"

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_JUMP,
	FLOW_INDIRECT, /* through a jump table, or a tail call through a pointer */
	FLOW_SLOT,     /* through the one pointer at `reference` */
	FLOW_RETURN,
	FLOW_TRAP,
};

/* How the kernel runs an instruction that it has replaced with a probe. */
enum probing {
	PROBE_STEPPED,
	PROBE_EMULATED,
	PROBE_NEVER, /* it refuses to, or gets it wrong */
};

/* Whether the entry probe may go after the instruction, and leave it out of the samples. */
enum passing {
	PASS_NEVER,
	PASS_IF_FORCED, /* it leaves the stack and the return address alone */
	PASS_FREELY,	/* and it takes next to no time */
};

struct instruction {
	uint64_t address;
	uint32_t length;
	enum flow flow;
	enum probing probing;
	enum passing passing;
	bool is_conditional;
	bool is_padding;
	uint16_t popped;	 /* by a return */
	uint64_t target;	 /* of a jump */
	struct condition taken;	 /* when a conditional jump is */
	uint64_t reference;	 /* an address that it loads from or computes; else 0 */
	uint32_t reference_size; /* how much it loads; 0 if it only computes the address */
	uint64_t constant;	 /* that it moves, which may be an address too; else 0 */
};

/* Bytes of a file, and the address that the linker gave them. */
struct code {
	const uint8_t *bytes;
	size_t size;
	uint64_t address;
};

struct isa {
	uint16_t machine; /* in ELF's numbering */
	uint32_t word_size;
	uint16_t pushed_by_call;
	uint16_t stack_register; /* in DWARF's numbering */
	uint32_t alignment;	 /* of instructions */
	uint32_t irelative;	 /* the relocation that calls an IFUNC resolver */
	bool has_thumb;		 /* an odd address marks Thumb code */
	bool mixes_data;	 /* compilers put constants between instructions */
	/* A probe on a conditional instruction fires only if the condition holds. */
	bool probes_are_conditional;
	uint32_t uprobe, uprobe_mask; /* what the kernel writes over an instruction */

	/* Fills in a zeroed instruction. False if the code does not begin with one. */
	bool (*decode)(struct code code, struct instruction *instruction);
	/* The GOT slot that a PLT stub jumps through, or 0. */
	uint64_t (*stub_slot)(struct code stub);
};

extern const struct isa isa_x86_64, isa_arm64, isa_arm;

/* The address that an adrp computes. */
uint64_t arm64_page_of(struct code adrp);

static inline struct code code_after(struct code code, size_t skipped)
{
	return (struct code){ code.bytes + skipped, code.size - skipped, code.address + skipped };
}

static inline bool isa_decode(const struct isa *isa, struct code code,
			      struct instruction *instruction)
{
	*instruction = (struct instruction){ .address = code.address };
	return code.size >= isa->alignment && isa->decode(code, instruction) &&
	       instruction->length <= code.size;
}

/* The little-endian word at the start. */
static inline uint32_t code_word(struct code code)
{
	uint32_t word = 0;

	for (size_t i = 0; i < 4 && i < code.size; i++)
		word |= (uint32_t)code.bytes[i] << 8 * i;
	return word;
}

static inline uint32_t bit_field(uint32_t word, unsigned low, unsigned width)
{
	return word >> low & ((1U << width) - 1);
}

static inline bool encodes(uint32_t word, uint32_t mask, uint32_t pattern)
{
	return (word & mask) == pattern;
}
