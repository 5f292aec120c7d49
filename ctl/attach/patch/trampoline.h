/* The code that a patch jumps to: the instructions that it displaced, with hooks among them. */
#pragma once

#include "ctl/attach/patch/sites.h"

struct trampolines {
	uint8_t *code;
	size_t size;
	uint32_t *fixups; /* see struct patch_plan */
	size_t fixup_count;
};

/* Gives its offset in the code. */
uint32_t trampoline_add(struct trampolines *out, const struct sites *sites,
			const struct window *window, uint32_t id);
void trampolines_clear(struct trampolines *trampolines);

/* For each instruction set's part. */
void emit(struct trampolines *out, const void *bytes, size_t size);
void emit_byte(struct trampolines *out, unsigned byte);
void emit_32(struct trampolines *out, uint64_t value);
/* Says that the next 32 bits hold a distance to the file. */
void emit_fixup(struct trampolines *out);
