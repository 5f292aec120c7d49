/*
 * Capstone 4 knows neither atomics, pointer authentication nor SVE. Here that needs no
 * disassembler: every instruction is one word, and a few masks tell those that branch.
 */
#include <elf.h>

#include "ctl/attach/isa.h"

#define REG_FLAGS (33 * 8) /* in struct pt_regs */

enum {
	LINK = 30,
	STACK_OR_ZERO = 31
};

#define NEGATIVE (1U << 31)
#define ZERO (1U << 30)
#define CARRY (1U << 29)
#define OVERFLOW (1U << 28)

#define LOOKAHEAD 16
#define NOP 0xd503201fU
#define RET 0xd65f03c0U

static uint64_t signed_field(uint32_t word, unsigned low, unsigned width)
{
	uint64_t sign = UINT64_C(1) << (width - 1);

	return (bit_field(word, low, width) ^ sign) - sign;
}

/* Of adr, in bytes; of adrp, in pages. */
static uint64_t address_offset(uint32_t word)
{
	return signed_field(word, 5, 19) * 4 + bit_field(word, 29, 2);
}

static struct condition flag_condition(uint32_t code)
{
	/* Each serves two codes: the odd one is the opposite. */
	static const struct condition tests[] = {
		{ .any = ZERO, .taken_if = 1 },
		{ .any = CARRY, .taken_if = 1 },
		{ .any = NEGATIVE, .taken_if = 1 },
		{ .any = OVERFLOW, .taken_if = 1 },
		{ .any = CARRY | ZERO, .flip = CARRY },
		{ .differ = NEGATIVE | OVERFLOW },
		{ .any = ZERO, .differ = NEGATIVE | OVERFLOW },
	};

	if (code >= 14)
		return (struct condition){ 0 };

	struct condition condition = tests[code / 2];

	condition.reg = REG_FLAGS;
	condition.taken_if ^= code & 1;
	return condition;
}

/* cbz and tbz, or with bit 24 cbnz and tbnz. */
static struct condition register_condition(uint32_t word, uint64_t mask)
{
	uint32_t reg = bit_field(word, 0, 5);

	return (struct condition){ .any = reg == STACK_OR_ZERO ? 0 : mask,
				   .reg = reg * 8,
				   .taken_if = bit_field(word, 24, 1) };
}

static bool decode_direct_branch(uint32_t word, struct instruction *instruction)
{
	bool is_wide = word >> 31;
	uint64_t offset = signed_field(word, 5, 19);

	if (encodes(word, 0x7c000000, 0x14000000)) { /* b, bl */
		offset = signed_field(word, 0, 26);
	} else if (encodes(word, 0xff000000, 0x54000000)) { /* b.cond */
		instruction->taken = flag_condition(bit_field(word, 0, 4));
	} else if (encodes(word, 0x7e000000, 0x34000000)) {
		instruction->taken = register_condition(word, is_wide ? UINT64_MAX : UINT32_MAX);
	} else if (encodes(word, 0x7e000000, 0x36000000)) {
		instruction->taken = register_condition(
			word, UINT64_C(1) << (32 * is_wide + bit_field(word, 19, 5)));
		offset = signed_field(word, 5, 14);
	} else {
		return false;
	}
	instruction->flow = encodes(word, 0xfc000000, 0x94000000) ? FLOW_CALL : FLOW_JUMP;
	instruction->is_conditional = !encodes(word, 0x7c000000, 0x14000000);
	instruction->target = instruction->address + offset * 4;
	instruction->probing = encodes(word, 0xff000010, 0x54000010) ? PROBE_NEVER : PROBE_EMULATED;
	return true;
}

/* br, blr and ret. The kernel cannot emulate the forms that authenticate a pointer. */
static void decode_register_branch(uint32_t word, struct instruction *instruction)
{
	bool authenticates = bit_field(word, 11, 1);

	if (word == RET || encodes(word, 0xfffffbff, 0xd65f0bff))
		instruction->flow = FLOW_RETURN;
	else
		instruction->flow = bit_field(word, 21, 1) ? FLOW_CALL : FLOW_INDIRECT;
	instruction->probing = authenticates ? PROBE_NEVER : PROBE_EMULATED;
}

/* The next instruction of some form that reads what this one writes; 0 if none is near. */
static uint32_t find_use(struct code code, uint32_t mask, uint32_t pattern)
{
	uint32_t reg = bit_field(code_word(code), 0, 5);

	for (int ahead = 0; ahead < LOOKAHEAD && code.size >= 8; ahead++) {
		code = code_after(code, 4);

		uint32_t word = code_word(code);

		if (encodes(word, mask, pattern) && bit_field(word, 5, 5) == reg)
			return word;
	}
	return 0;
}

uint64_t arm64_page_of(struct code adrp)
{
	return ((adrp.address >> 12) + address_offset(code_word(adrp))) << 12;
}

/* The address that adr, or adrp with the add that follows, computes; else 0. */
static uint64_t computed_address(struct code code)
{
	uint32_t word = code_word(code), add;

	if (word >> 31) {
		add = find_use(code, 0xffc00000, 0x91000000);
		return add ? arm64_page_of(code) + bit_field(add, 10, 12) : 0;
	}
	/* A jump table's base is code: `adr base, label`, then `add _, base, entry, 2`. */
	return find_use(code, 0xffc00c00, 0x8b000800) ? 0 : code.address + address_offset(word);
}

static void decode_system(uint32_t word, struct instruction *instruction)
{
	if (word == NOP || encodes(word, 0xffffff3f, 0xd503241f)) { /* bti */
		instruction->is_padding = word == NOP;
		instruction->passing = PASS_FREELY;
	} else if (!encodes(word, 0xffffff1f, 0xd503231f)) { /* all but paciasp and its kin */
		instruction->probing = PROBE_NEVER;
		/* Hints, barriers and reads of system registers. */
		if (encodes(word, 0xffc00000, 0xd5000000) &&
		    (!bit_field(word, 21, 1) || bit_field(word, 0, 5) != LINK))
			instruction->passing = PASS_IF_FORCED;
	}
}

static bool decode(struct code code, struct instruction *instruction)
{
	uint32_t word = code_word(code);
	bool spares_frame = bit_field(word, 0, 5) < LINK;

	instruction->length = 4;
	if (decode_direct_branch(word, instruction))
		return true;
	if (encodes(word, 0xfe000000, 0xd6000000)) {
		decode_register_branch(word, instruction);
	} else if (encodes(word, 0xffe0001f, 0xd4200000) || word >> 16 == 0) { /* brk, udf */
		instruction->flow = FLOW_TRAP;
		instruction->probing = PROBE_NEVER;
		instruction->is_padding = !word;
	} else if (encodes(word, 0xfe000000, 0xd4000000)) {
		decode_system(word, instruction);
	} else if (encodes(word, 0x1c000000, 0x14000000)) {
		return false; /* a branch from some later version of the architecture */
	} else if (encodes(word, 0x1f000000, 0x10000000)) { /* adr, adrp */
		instruction->probing = PROBE_EMULATED;
		instruction->reference = computed_address(code);
	} else if (encodes(word, 0x3b000000, 0x18000000)) { /* a load of a literal */
		instruction->probing = PROBE_NEVER;
		instruction->passing = spares_frame ? PASS_IF_FORCED : PASS_NEVER;
		instruction->reference = code.address + signed_field(word, 5, 19) * 4;
		instruction->reference_size =
			4U << (bit_field(word, 26, 1) ? word >> 30 : word >> 30 & 1);
	} else if (encodes(word, 0x3f000000, 0x08000000)) {
		/* A trap between an exclusive load and its store would fail the pair for ever. */
		bool is_exclusive = !bit_field(word, 23, 1);

		instruction->probing = PROBE_NEVER;
		if (!is_exclusive && bit_field(word, 0, 5) != LINK)
			instruction->passing = PASS_IF_FORCED;
	} else if (encodes(word, 0x1c000000, 0x10000000) || encodes(word, 0x1e000000, 0x0a000000)) {
		/* Simple arithmetic. One that sets the flags writes to zero, not to the stack. */
		bool compares = encodes(word, 0x2000001f, 0x2000001f) && bit_field(word, 24, 1);

		instruction->passing = spares_frame || compares ? PASS_FREELY : PASS_NEVER;
	}
	return true;
}

/* A stub begins `adrp x16, page; ldr x17, [x16, offset]`, perhaps after bti. */
static uint64_t stub_slot(struct code stub)
{
	if (stub.size >= 4 && encodes(code_word(stub), 0xffffff3f, 0xd503241f))
		stub = code_after(stub, 4);
	if (stub.size < 8)
		return 0;

	uint32_t adrp = code_word(stub), load = code_word(code_after(stub, 4));

	if (!encodes(adrp, 0x9f00001f, 0x90000010) || !encodes(load, 0xffc003ff, 0xf9400211))
		return 0;
	return arm64_page_of(stub) + bit_field(load, 10, 12) * 8;
}

const struct isa isa_arm64 = {
	.machine = EM_AARCH64,
	.word_size = 8,
	.stack_register = 31,
	.alignment = 4,
	.irelative = R_AARCH64_IRELATIVE,
	.mixes_data = true,
	.uprobe = 0xd42000a0,
	.uprobe_mask = UINT32_MAX,
	.decode = decode,
	.stub_slot = stub_slot,
};
