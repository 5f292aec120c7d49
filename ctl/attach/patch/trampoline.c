#include "ctl/attach/patch/trampoline.h"

#include "ctl/attach/memory.h"
#include "patcher/protocol.h"
#include "patcher/x86_64.h"

#define ALIGNMENT 16
#define WORD_SIZE 8

#define EMIT(out, literal) emit(out, literal, sizeof(literal) - 1)

static void emit(struct trampolines *out, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		APPEND(out->code, out->size, ((const uint8_t *)bytes)[i]);
}

static void emit_byte(struct trampolines *out, unsigned byte)
{
	APPEND(out->code, out->size, (uint8_t)byte);
}

static void emit_32(struct trampolines *out, uint64_t value)
{
	for (int i = 0; i < 4; i++)
		emit_byte(out, (uint8_t)(value >> 8 * i));
}

/* The distance to an address in the file, from an instruction that has `rest` more bytes. */
static void emit_distance(struct trampolines *out, uint64_t target, size_t rest)
{
	APPEND(out->fixups, out->fixup_count, (uint32_t)out->size);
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

/* A conditional one becomes its opposite, over the hook and a plain jump. */
static void emit_direct_jump(struct trampolines *out, const struct placed_step *placed, uint32_t id)
{
	const struct step *step = &placed->step;
	const uint8_t *opcode = step->bytes + step->opcode_at;
	size_t skip_at = out->size + 1;

	if (step->is_conditional) {
		emit_byte(out, 0x70 | ((opcode[opcode[0] == 0x0f] & 0xfU) ^ 1));
		emit_byte(out, 0);
	}
	if (placed->roles & ROLE_EXIT)
		emit_hook(out, HOOK_JUMP, placed, id);
	emit_jump(out, step->target);
	if (step->is_conditional)
		out->code[skip_at] = (uint8_t)(out->size - skip_at - 1);
}

static void emit_step(struct trampolines *out, const struct placed_step *placed, uint32_t id)
{
	const struct step *step = &placed->step;

	if (placed->roles & ROLE_ENTRY)
		emit_hook(out, HOOK_ENTER, placed, id);
	if (step->flow == FLOW_JUMP) {
		emit_direct_jump(out, placed, id);
		return;
	}
	if (placed->roles & ROLE_EXIT)
		emit_hook(out, step->flow == FLOW_RETURN ? HOOK_RETURN : HOOK_JUMP, placed, id);
	emit_copy(out, step);
}

uint32_t trampoline_add(struct trampolines *out, const struct sites *sites,
			const struct window *window, uint32_t id)
{
	const struct step *last = &sites->steps[window->end - 1].step;

	while (out->size < (size_t)HOOK_COUNT * WORD_SIZE || out->size % ALIGNMENT)
		EMIT(out, "\xcc");

	uint32_t start = (uint32_t)out->size;

	for (size_t i = window->first; i < window->end; i++)
		emit_step(out, &sites->steps[i], id);
	if (step_flows_on(last))
		emit_jump(out, last->address + last->length);
	return start;
}

void trampolines_clear(struct trampolines *trampolines)
{
	free(trampolines->code);
	free(trampolines->fixups);
}
