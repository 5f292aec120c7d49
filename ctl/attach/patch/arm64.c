/* Patching arm64, where a jump displaces just one instruction. */
#include "ctl/attach/patch/trampoline.h"
#include "patcher/protocol.h"

#define PAGE_BITS 12
#define EPILOGUE_MAX 16

/* Registers that a trampoline saves and uses. */
enum {
	ID = 16,
	TARGET = 17,
	LINK = 30
};

static bool is_adrp(uint32_t word)
{
	return encodes(word, 0x9f000000, 0x90000000);
}

static uint32_t word_of(const struct step *step)
{
	return code_word((struct code){ step->bytes, step->length, step->address });
}

static bool skim_arm64(const uint8_t *bytes, size_t size, uint64_t address, struct step *step)
{
	struct code code = { bytes, size, address };
	uint32_t word = code_word(code);
	struct instruction known;

	/* No compiler gives udf an operand, so that is a small number among the code. */
	if (!isa_decode(&isa_arm64, code, &known) || (word && !(word >> 16)))
		return false;
	*step = (struct step){
		.address = address,
		.target = known.target ?: known.reference,
		.bytes = bytes,
		.flow = known.flow,
		.length = sizeof(word),
		.is_conditional = known.is_conditional,
		.is_padding = known.is_padding,
		.only_points = known.reference && !known.reference_size,
		.is_fixed = known.flow == FLOW_CALL || known.flow == FLOW_TRAP ||
			    known.reference_size || encodes(word, 0x9f000000, 0x10000000) /* adr */,
		.is_scalable = encodes(word, 0x1e000000, 0x04000000) ||
			       encodes(word, 0x9e000000, 0x80000000),
	};
	return true;
}

/* bti, or paciasp and its kin. */
static bool is_landing_mark(uint32_t word)
{
	return encodes(word, 0xffffff3f, 0xd503241f) || encodes(word, 0xffffffbf, 0xd503233f);
}

/* A label plus a table's entry times four. */
static bool is_switch(const struct placed_step *jump, size_t preceding)
{
	return preceding && encodes(word_of(&jump[-1].step), 0xffc00c00, 0x8b000800);
}

/* Clang 14 describes no epilogue. One reloads x30, or adds to the stack pointer. */
static bool follows_epilogue(const struct placed_step *jump, size_t preceding)
{
	for (size_t back = 1; back <= EPILOGUE_MAX && back <= preceding; back++) {
		const struct step *step = &(jump - back)->step;

		if (step->flow != FLOW_NEXT)
			break;
		if (encodes(word_of(step), 0xfe407fff, 0xa8407bfd) ||
		    encodes(word_of(step), 0xffe00fff, 0xf84007fe) ||
		    encodes(word_of(step), 0xff8003ff, 0x910003ff))
			return true;
	}
	return false;
}

/* An adrp, for a number of pages. */
static uint32_t page_word(uint32_t reg, uint64_t pages)
{
	return 0x90000000 | (uint32_t)(pages & 3) << 29 | (uint32_t)(pages >> 2 & 0x7ffff) << 5 |
	       reg;
}

static void emit_page(struct trampolines *out, uint32_t reg, uint64_t target)
{
	emit_fixup(out);
	emit_32(out, page_word(reg, (target >> PAGE_BITS) - (out->size >> PAGE_BITS)));
}

static void emit_jump(struct trampolines *out, uint64_t target)
{
	emit_fixup(out);
	emit_32(out, 0x14000000 | ((target - out->size) / 4 & 0x3ffffff));
}

static void emit_target(struct trampolines *out, const struct placed_step *placed)
{
	const uint32_t within_page = (1 << PAGE_BITS) - 1;
	const struct step *step = &placed->step;

	if (step->flow == FLOW_INDIRECT) { /* mov */
		emit_32(out, 0xaa0003e0 | bit_field(word_of(step), 5, 5) << 16 | TARGET);
	} else if (placed->slot) { /* ldr */
		emit_page(out, TARGET, placed->slot);
		emit_32(out,
			0xf9400000 | (placed->slot & within_page) / 8 << 10 | TARGET << 5 | TARGET);
	} else { /* add */
		emit_page(out, TARGET, step->target);
		emit_32(out,
			0x91000000 | (step->target & within_page) << 10 | TARGET << 5 | TARGET);
	}
}

static void emit_hook(struct trampolines *out, enum patch_hook hook,
		      const struct placed_step *placed, uint32_t id)
{
	emit_32(out, 0xa9be7bf0); /* stp x16, x30, [sp, -32]! */
	emit_32(out, 0xf9000bf1); /* str x17, [sp, 16] */
	if (hook == HOOK_JUMP)
		emit_target(out, placed);
	emit_32(out, 0x52800000 | (id & 0xffff) << 5 | ID); /* movz */
	emit_32(out, 0x72a00000 | (id >> 16) << 5 | ID);    /* movk */
	emit_32(out, page_word(LINK, -(uint64_t)(out->size >> PAGE_BITS)));
	emit_32(out, 0xf94003de | (uint32_t)hook << 10); /* ldr x30, [x30, hook] */
	emit_32(out, 0xd63f03c0);			 /* blr x30 */
	emit_32(out, 0xf9400bf1);			 /* ldr x17, [sp, 16] */
	emit_32(out, 0xa8c27bf0);			 /* ldp x16, x30, [sp], 32 */
}

/* The jump itself, aimed past a branch that does the skipping. */
static size_t begin_condition(struct trampolines *out, const struct step *jump)
{
	uint32_t word = word_of(jump);
	uint32_t offset_mask = encodes(word, 0x7e000000, 0x36000000) ? 0x3fff : 0x7ffff; /* tbz */

	emit_32(out, (word & ~(offset_mask << 5)) | 2 << 5);
	emit_32(out, 0x14000000);
	return out->size - sizeof(word);
}

static void end_condition(struct trampolines *out, size_t begun)
{
	out->code[begun] = (uint8_t)((out->size - begun) / sizeof(uint32_t));
}

static void emit_copy(struct trampolines *out, const struct step *step)
{
	uint32_t word = word_of(step);

	if (is_adrp(word))
		emit_page(out, bit_field(word, 0, 5),
			  arm64_page_of((struct code){ step->bytes, step->length, step->address }));
	else
		emit_32(out, word);
}

const struct patch_arch patch_arm64 = {
	.jump_size = 4,
	.skim = skim_arm64,
	.is_landing_mark = is_landing_mark,
	.is_switch = is_switch,
	.follows_epilogue = follows_epilogue,
	.emit_hook = emit_hook,
	.emit_copy = emit_copy,
	.emit_jump = emit_jump,
	.begin_condition = begin_condition,
	.end_condition = end_condition,
};
