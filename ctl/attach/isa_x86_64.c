#include <elf.h>
#include <string.h>

#include "ctl/attach/disassembler.h"

#define REG_FLAGS (18 * 8) /* in struct pt_regs */

#if CS_API_MAJOR < 5
#define X86_INS_UD1 X86_INS_UD2B
#endif

enum {
	CARRY = 1 << 0,
	PARITY = 1 << 2,
	ZERO = 1 << 6,
	SIGN = 1 << 7,
	OVERFLOW = 1 << 11
};
enum {
	LENGTH_MAX = 15,
	ESCAPE = 0x0f,
	EVEX = 0x62,
	VEX3 = 0xc4,
	VEX2 = 0xc5
};

static struct disassembler engine = { .arch = CS_ARCH_X86, .mode = CS_MODE_64 };

#define IS_ONE_OF(byte, list) (memchr(list, byte, sizeof(list) - 1) != NULL)

/* An instruction's bytes, with room to look past the end of any. */
struct encoding {
	uint8_t bytes[2 * LENGTH_MAX];
	uint32_t opcode; /* where the prefixes end */
	bool has_refused_prefix;
};

static struct encoding split_prefixes(struct code code)
{
	struct encoding encoding = { .opcode = 0 };
	const uint8_t *byte = encoding.bytes;

	memcpy(encoding.bytes, code.bytes, code.size < LENGTH_MAX ? code.size : LENGTH_MAX);
	for (; IS_ONE_OF(*byte, "\x26\x2e\x36\x3e\xf0\x64\x65\x66\x67\xf2\xf3"); byte++)
		encoding.has_refused_prefix |= IS_ONE_OF(*byte, "\x26\x2e\x36\x3e\xf0");
	byte += (*byte & 0xf0) == 0x40;
	encoding.opcode = (uint32_t)(byte - encoding.bytes);
	return encoding;
}

/* Finishes an instruction that does not branch, from its ModRM byte on. */
static bool measure(const struct encoding *encoding, uint32_t modrm_at, uint32_t immediate_size,
		    struct instruction *instruction)
{
	const uint8_t *modrm = &encoding->bytes[modrm_at];
	uint32_t mode = *modrm >> 6, base = *modrm & 7;
	bool has_sib = mode != 3 && base == 4;
	bool is_absolute = mode == 0 && (has_sib ? modrm[1] & 7 : base) == 5;
	uint32_t offset_size = mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0;

	instruction->length = modrm_at + 1 + has_sib + offset_size + immediate_size;
	if (is_absolute && !has_sib) {
		int32_t offset;

		memcpy(&offset, modrm + 1, sizeof(offset));
		instruction->reference =
			instruction->address + instruction->length + (uint64_t)offset;
		instruction->reference_size = 1;
	}
	return instruction->length <= LENGTH_MAX;
}

/*
 * Capstone 4 lacks many AVX-512 instructions, and misjudges the length of others. All VEX and
 * EVEX instructions have one form, and none branches. None may be probed: the kernel overlooks
 * the prefix, and so would emulate vpcmpeqb as a conditional jump.
 */
static bool decode_vector(const struct encoding *encoding, struct instruction *instruction)
{
	const uint8_t *prefix = &encoding->bytes[encoding->opcode];
	uint32_t size = *prefix == VEX2 ? 2 : *prefix == VEX3 ? 3 : 4;
	uint32_t map = *prefix == VEX2 ? 1 : prefix[1] & (*prefix == VEX3 ? 0x1f : 0x07);
	uint8_t opcode = prefix[size];

	instruction->probing = PROBE_NEVER;
	instruction->passing = PASS_IF_FORCED;
	if (map < 1 || map == 4 || map > (*prefix == EVEX ? 6 : 3))
		return false;
	if (map == 1 && opcode == 0x77) { /* vzeroupper */
		instruction->length = encoding->opcode + size + 1;
		return true;
	}
	return measure(encoding, encoding->opcode + size + 1,
		       map == 3 ||
			       (map == 1 && IS_ONE_OF(opcode, "\x70\x71\x72\x73\xc2\xc4\xc5\xc6")),
		       instruction);
}

/* The parts of the opcode map where newer instructions go, such as rdpkru, incssp and gf2p8mulb. */
static bool decode_recent(const struct encoding *encoding, struct instruction *instruction)
{
	const uint8_t *opcode = &encoding->bytes[encoding->opcode];

	instruction->probing = PROBE_NEVER;
	if (opcode[0] != ESCAPE)
		return false;
	if (opcode[1] == 0x38 || opcode[1] == 0x3a)
		return measure(encoding, encoding->opcode + 3, opcode[1] == 0x3a, instruction);
	return IS_ONE_OF(opcode[1], "\x01\x0d\x18\x1c\x1e\x1f\xae\xc7") &&
	       measure(encoding, encoding->opcode + 2, 0, instruction);
}

static void decode_jump(const cs_insn *insn, const uint8_t *opcode, struct instruction *instruction)
{
	/* Each test serves two opcodes: the even one jumps if it passes. */
	static const struct condition tests[] = {
		{ .any = OVERFLOW },
		{ .any = CARRY },
		{ .any = ZERO },
		{ .any = CARRY | ZERO },
		{ .any = SIGN },
		{ .any = PARITY },
		{ .differ = SIGN | OVERFLOW },
		{ .any = ZERO, .differ = SIGN | OVERFLOW },
	};
	const cs_x86_op *operand = &insn->detail->x86.operands[0];

	if (operand->type != X86_OP_IMM) {
		bool is_fixed = operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP;

		instruction->flow = is_fixed ? FLOW_SLOT : FLOW_INDIRECT;
		return;
	}
	instruction->flow = FLOW_JUMP;
	instruction->target = (uint64_t)operand->imm;
	instruction->is_conditional = insn->id != X86_INS_JMP;
	instruction->probing = PROBE_EMULATED;
	if (opcode[0] == ESCAPE || (opcode[0] & 0xf0) == 0x70) {
		uint32_t test = opcode[opcode[0] == ESCAPE] & 0xf;

		instruction->taken = tests[test / 2];
		instruction->taken.reg = REG_FLAGS;
		instruction->taken.taken_if = !(test & 1);
	} else if (instruction->is_conditional) { /* loop, jrcxz, xbegin */
		instruction->probing = PROBE_NEVER;
	}
}

static bool is_stack_pointer(const cs_x86_op *operand)
{
	return operand->type == X86_OP_REG &&
	       (operand->reg == X86_REG_RSP || operand->reg == X86_REG_ESP ||
		operand->reg == X86_REG_SP || operand->reg == X86_REG_SPL);
}

static void decode_operands(const cs_insn *insn, struct instruction *instruction)
{
	const cs_x86 *x86 = &insn->detail->x86;
	bool computes_only = insn->id == X86_INS_LEA || insn->id == X86_INS_NOP;

	for (const cs_x86_op *operand = x86->operands; operand < x86->operands + x86->op_count;
	     operand++) {
		if (is_stack_pointer(operand))
			instruction->passing = PASS_NEVER;
		if (operand->type == X86_OP_IMM && insn->id == X86_INS_MOV)
			instruction->constant = (uint64_t)operand->imm;
		if (operand->type != X86_OP_MEM)
			continue;
		if (!computes_only && instruction->passing == PASS_FREELY)
			instruction->passing = PASS_IF_FORCED;
		if (operand->mem.base == X86_REG_RIP)
			instruction->reference =
				insn->address + insn->size + (uint64_t)operand->mem.disp;
		else if (!operand->mem.base && !operand->mem.segment && !computes_only)
			instruction->reference = (uint64_t)operand->mem.disp;
		instruction->reference_size = computes_only ? 0 : operand->size;
	}
}

static void classify(const cs_insn *insn, const uint8_t *opcode, struct instruction *instruction)
{
	switch (insn->id) {
	case X86_INS_RET:
		instruction->flow = FLOW_RETURN;
		instruction->popped = sizeof(uint64_t);
		break;
	case X86_INS_CALL:
		instruction->flow = FLOW_CALL;
		break;
	case X86_INS_INT3:
		instruction->is_padding = true;
		instruction->probing = PROBE_NEVER;
		break;
	case X86_INS_HLT:
	case X86_INS_UD0:
	case X86_INS_UD2:
	case X86_INS_UD1:
		instruction->flow = FLOW_TRAP;
		instruction->probing = PROBE_NEVER;
		break;
	case X86_INS_PUSH:
		if ((*opcode & 0xf8) == 0x50)
			instruction->probing = PROBE_EMULATED;
		break;
	case X86_INS_NOP:
		instruction->is_padding = true;
		instruction->passing = PASS_FREELY;
		break;
	case X86_INS_ENDBR64:
	case X86_INS_MOV:
	case X86_INS_MOVABS:
	case X86_INS_MOVSX:
	case X86_INS_MOVSXD:
	case X86_INS_MOVZX:
	case X86_INS_LEA:
	case X86_INS_ADD:
	case X86_INS_SUB:
	case X86_INS_AND:
	case X86_INS_OR:
	case X86_INS_XOR:
	case X86_INS_CMP:
	case X86_INS_TEST:
		instruction->passing = PASS_FREELY;
		break;
	case X86_INS_CMPXCHG:
	case X86_INS_XADD:
	case X86_INS_BTS:
	case X86_INS_BTR:
	case X86_INS_INC:
	case X86_INS_DEC:
		instruction->passing = PASS_IF_FORCED;
		break;
	case X86_INS_LOOP:
	case X86_INS_LOOPE:
	case X86_INS_LOOPNE:
	case X86_INS_XBEGIN:
		decode_jump(insn, opcode, instruction);
		break;
	default:
		if (cs_insn_group(engine.handle, insn, CS_GRP_JUMP))
			decode_jump(insn, opcode, instruction);
		else if (cs_insn_group(engine.handle, insn, CS_GRP_INT) ||
			 IS_ONE_OF(*opcode,
				   "\x6c\x6d\x6e\x6f\xe4\xe5\xe6\xe7\xec\xed\xee\xef\xfa\xfb"))
			instruction->probing = PROBE_NEVER; /* system calls, and port I/O */
	}
}

static bool decode(struct code code, struct instruction *instruction)
{
	struct encoding encoding = split_prefixes(code);
	const uint8_t *opcode = &encoding.bytes[encoding.opcode];

	if (*opcode == VEX2 || *opcode == VEX3 || *opcode == EVEX)
		return decode_vector(&encoding, instruction);

	const cs_insn *insn = disassemble(&engine, code);

	if (!insn)
		return decode_recent(&encoding, instruction);
	/* Compilers emit no far returns, and makers of CPUs disagree on a 16-bit jump's length. */
	if (IS_ONE_OF(*opcode, "\xca\xcb\xcf") ||
	    (insn->detail->x86.prefix[2] && !(insn->detail->x86.rex & 8) &&
	     cs_insn_group(engine.handle, insn, CS_GRP_BRANCH_RELATIVE)))
		return false;
	instruction->length = insn->size;
	classify(insn, opcode, instruction);
	decode_operands(insn, instruction);
	if (encoding.has_refused_prefix)
		instruction->probing = PROBE_NEVER;
	return true;
}

/* A stub is `jmp *slot(%rip)`, perhaps after endbr64. */
static uint64_t stub_slot(struct code stub)
{
	struct instruction instruction;

	if (isa_decode(&isa_x86_64, stub, &instruction) && instruction.flow == FLOW_NEXT)
		isa_decode(&isa_x86_64, code_after(stub, instruction.length), &instruction);
	return instruction.flow == FLOW_SLOT ? instruction.reference : 0;
}

const struct isa isa_x86_64 = {
	.machine = EM_X86_64,
	.word_size = 8,
	.pushed_by_call = 8,
	.stack_register = 7,
	.alignment = 1,
	.irelative = R_X86_64_IRELATIVE,
	.uprobe = 0xcc,
	.uprobe_mask = 0xff,
	.decode = decode,
	.stub_slot = stub_slot,
};
