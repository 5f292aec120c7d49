/* 32-bit ARM code. The kernel cannot probe Thumb. */
#include <elf.h>

#include "ctl/attach/disassembler.h"

enum {
	STACK = 13,
	PC_AHEAD = 8,
	ALWAYS = 14
};

static struct disassembler engine = { .arch = CS_ARCH_ARM, .mode = CS_MODE_ARM };

static uint32_t rotated_immediate(uint32_t word)
{
	uint32_t value = bit_field(word, 0, 8), rotation = 2 * bit_field(word, 8, 4);

	return value >> rotation | value << (-rotation & 31);
}

static bool writes(const cs_insn *insn, arm_reg reg)
{
	cs_regs read, written;
	uint8_t read_count = 0, written_count = 0;

	cs_regs_access(engine.handle, insn, read, &read_count, written, &written_count);
	while (written_count--)
		if (written[written_count] == reg)
			return true;
	return false;
}

static void decode_flow(const cs_insn *insn, uint32_t word, struct instruction *instruction)
{
	if (insn->id == ARM_INS_BL || insn->id == ARM_INS_BLX) {
		instruction->flow = FLOW_CALL;
	} else if (insn->id == ARM_INS_B) {
		instruction->flow = FLOW_JUMP;
		instruction->probing = PROBE_EMULATED;
		instruction->target = (uint32_t)insn->detail->arm.operands[0].imm;
	} else if (encodes(word, 0x0fffffff, 0x012fff1e) || encodes(word, 0x0fffffff, 0x01a0f00e)) {
		instruction->flow = FLOW_RETURN; /* bx lr; mov pc, lr */
		instruction->probing = insn->id == ARM_INS_BX ? PROBE_EMULATED : PROBE_STEPPED;
	} else if (encodes(word, 0x0fffffff, 0x049df004)) { /* pop {pc} */
		instruction->flow = FLOW_RETURN;
		instruction->popped = 4;
	} else if (encodes(word, 0x0e108000, 0x08108000)) { /* ldm that loads pc */
		instruction->flow = FLOW_RETURN;
		instruction->popped = (uint16_t)(4 * __builtin_popcount(bit_field(word, 0, 16)));
		/* Only a plain pop tells where the frame ends. */
		if (!encodes(word, 0x0fff6000, 0x08bd0000))
			instruction->probing = PROBE_NEVER;
	} else if (insn->id == ARM_INS_BX || writes(insn, ARM_REG_PC)) {
		instruction->flow = FLOW_INDIRECT;
	} else if (insn->id == ARM_INS_UDF || insn->id == ARM_INS_TRAP ||
		   insn->id == ARM_INS_BKPT) {
		instruction->flow = FLOW_TRAP;
		instruction->probing = PROBE_NEVER;
	}
}

static void decode_reference(const cs_insn *insn, uint32_t word, struct instruction *instruction)
{
	const cs_arm *arm = &insn->detail->arm;
	uint64_t pc = insn->address + PC_AHEAD;

	if (encodes(word, 0x0fff0000, 0x028f0000)) /* adr */
		instruction->reference = pc + rotated_immediate(word);
	if (encodes(word, 0x0fff0000, 0x024f0000))
		instruction->reference = pc - rotated_immediate(word);
	for (const cs_arm_op *operand = arm->operands; operand < arm->operands + arm->op_count;
	     operand++) {
		if (operand->type != ARM_OP_MEM || operand->mem.base != ARM_REG_PC)
			continue;
		if (!operand->mem.index) {
			bool is_double =
				insn->id == ARM_INS_LDRD || encodes(word, 0x0f300f00, 0x0d100b00);

			instruction->reference = pc + (uint64_t)operand->mem.disp;
			instruction->reference_size = is_double ? 8 : 4;
		} else if (instruction->flow == FLOW_INDIRECT) {
			instruction->reference = pc; /* a table of addresses follows */
		}
	}
}

static bool decode(struct code code, struct instruction *instruction)
{
	const cs_insn *insn = disassemble(&engine, code);
	uint32_t word = code_word(code);

	if (!insn)
		return false;
	instruction->length = 4;
	instruction->is_conditional = word >> 28 < ALWAYS;
	instruction->is_padding = !word || word == 0xe320f000 || word == 0xe1a00000;
	decode_flow(insn, word, instruction);
	decode_reference(insn, word, instruction);
	if (instruction->flow != FLOW_NEXT)
		return true;
	/* Coprocessors, floating point, system calls, barriers and NEON; then exclusive access. */
	if (encodes(word, 0x0c000000, 0x0c000000) || word >> 28 > ALWAYS) {
		instruction->probing = PROBE_NEVER;
		if (insn->id != ARM_INS_SVC && bit_field(word, 16, 4) != STACK &&
		    !writes(insn, ARM_REG_LR))
			instruction->passing = PASS_IF_FORCED;
	} else if (encodes(word, 0x0f0000f0, 0x01000090)) {
		instruction->probing = PROBE_NEVER;
	} else if (!writes(insn, ARM_REG_SP) && !writes(insn, ARM_REG_LR) &&
		   !encodes(word, 0x0e000000, 0x08000000) && bit_field(word, 16, 4) != STACK) {
		instruction->passing = PASS_IF_FORCED;
	}
	return true;
}

/* A stub is `add ip, pc, n; add ip, ip, n; ldr pc, [ip, n]!`. */
static uint64_t stub_slot(struct code stub)
{
	uint32_t slot = (uint32_t)stub.address + PC_AHEAD;

	for (; stub.size >= 4; stub = code_after(stub, 4)) {
		uint32_t word = code_word(stub);

		if (encodes(word, 0xfffff000, 0xe5bcf000))
			return slot + bit_field(word, 0, 12);
		if (!encodes(word, 0xfffcf000, 0xe28cc000))
			break;
		slot += rotated_immediate(word);
	}
	return 0;
}

const struct isa isa_arm = {
	.machine = EM_ARM,
	.word_size = 4,
	.stack_register = 13,
	.alignment = 4,
	.irelative = R_ARM_IRELATIVE,
	.has_thumb = true,
	.mixes_data = true,
	.probes_are_conditional = true,
	.uprobe = 0x07f001f9,
	.uprobe_mask = 0x0fffffff,
	.decode = decode,
	.stub_slot = stub_slot,
};
