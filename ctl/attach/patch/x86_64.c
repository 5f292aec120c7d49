/* Patching x86-64. */
#include "patcher/x86_64.h"
#include "ctl/attach/patch/trampoline.h"
#include "patcher/protocol.h"

#define WORD_SIZE 8

#define EMIT(out, literal) emit(out, literal, sizeof(literal) - 1)

static bool is_landing_mark(uint32_t word)
{
	return word == 0xfa1e0ff3; /* endbr64 */
}

static bool closely_follows(const struct placed_step *placed, size_t preceding, uint8_t opcode)
{
	for (size_t back = 1; back <= 4 && back <= preceding; back++) {
		const struct step *step = &(placed - back)->step;

		if (step->bytes[step->opcode_at] == opcode)
			return true;
	}
	return false;
}

static bool is_switch(const struct placed_step *jump, size_t preceding)
{
	const uint8_t notrack = 0x3e, add = 0x01, movslq = 0x63, cltq = 0x98;

	return jump->step.bytes[0] == notrack || (closely_follows(jump, preceding, add) &&
						  (closely_follows(jump, preceding, movslq) ||
						   closely_follows(jump, preceding, cltq)));
}

/* The distance to an address in the file, from an instruction that has `rest` more bytes. */
static void emit_distance(struct trampolines *out, uint64_t target, size_t rest)
{
	emit_fixup(out);
	emit_32(out, target - (out->size + 4 + rest));
}

static void emit_jump(struct trampolines *out, uint64_t target)
{
	EMIT(out, "\xe9");
	emit_distance(out, target, 0);
}

static void emit_copy(struct trampolines *out, const struct step *step)
{
	size_t after = step->distance_at + 4U;

	emit(out, step->bytes, step->distance_at ?: step->length);
	if (step->distance_at) {
		emit_distance(out, step->target, step->length - after);
		emit(out, step->bytes + after, step->length - after);
	}
}

static void emit_target_push(struct trampolines *out, const struct placed_step *placed)
{
	const struct step *step = &placed->step;

	if (step_is_indirect_jump(step)) {
		const uint8_t jump_to_push = (4 ^ 6) << 3; /* in ModRM */
		size_t modrm_at = out->size + step->opcode_at + 1;

		emit_copy(out, step);
		out->code[modrm_at] ^= jump_to_push;
	} else if (placed->slot) {
		EMIT(out, "\xff\x35"); /* push slot(%rip) */
		emit_distance(out, placed->slot, 0);
	} else {
		EMIT(out, "\x50\x50\x48\x8d\x05"); /* push %rax twice; lea target(%rip), %rax */
		emit_distance(out, step->target, 0);
		EMIT(out, "\x48\x89\x44\x24\x08\x58"); /* mov %rax, 8(%rsp); pop %rax */
	}
}

/* lea changes no flag. */
static void emit_hook(struct trampolines *out, enum patch_hook hook,
		      const struct placed_step *placed, uint32_t id)
{
	EMIT(out, "\x48\x8d\x64\x24"); /* lea -RED_ZONE(%rsp), %rsp */
	emit_byte(out, (uint8_t)-RED_ZONE);
	if (hook == HOOK_JUMP)
		emit_target_push(out, placed);
	EMIT(out, "\x68"); /* push $id */
	emit_32(out, id);
	EMIT(out, "\xff\x15"); /* call *hook(%rip) */
	emit_32(out, (uint64_t)hook * WORD_SIZE - (out->size + 4));
	EMIT(out, "\x48\x8d\xa4\x24"); /* lea pushed(%rsp), %rsp */
	emit_32(out, RED_ZONE + WORD_SIZE * (hook == HOOK_JUMP ? 2 : 1));
}

/* The opposite jump, in its short form. */
static size_t begin_condition(struct trampolines *out, const struct step *jump)
{
	const uint8_t *opcode = jump->bytes + jump->opcode_at;

	emit_byte(out, 0x70 | ((opcode[opcode[0] == 0x0f] & 0xfU) ^ 1));
	emit_byte(out, 0);
	return out->size;
}

static void end_condition(struct trampolines *out, size_t begun)
{
	out->code[begun - 1] = (uint8_t)(out->size - begun);
}

const struct patch_arch patch_x86_64 = {
	.jump_size = PATCH_JUMP_SIZE,
	.skim = skim_x86_64,
	.is_landing_mark = is_landing_mark,
	.is_switch = is_switch,
	.emit_hook = emit_hook,
	.emit_copy = emit_copy,
	.emit_jump = emit_jump,
	.begin_condition = begin_condition,
	.end_condition = end_condition,
};
