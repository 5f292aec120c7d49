#include "ctl/attach/patch/trampoline.h"

#include "ctl/attach/memory.h"
#include "patcher/protocol.h"

#define ALIGNMENT 16

void emit(struct trampolines *out, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		APPEND(out->code, out->size, ((const uint8_t *)bytes)[i]);
}

void emit_byte(struct trampolines *out, unsigned byte)
{
	APPEND(out->code, out->size, (uint8_t)byte);
}

void emit_32(struct trampolines *out, uint64_t value)
{
	for (int i = 0; i < 4; i++)
		emit_byte(out, (uint8_t)(value >> 8 * i));
}

void emit_fixup(struct trampolines *out)
{
	APPEND(out->fixups, out->fixup_count, (uint32_t)out->size);
}

/* A conditional exit meets its hook only if it is taken. */
static void emit_step(struct trampolines *out, const struct patch_arch *arch,
		      const struct placed_step *placed, uint32_t id)
{
	const struct step *step = &placed->step;

	if (placed->roles & ROLE_ENTRY)
		arch->emit_hook(out, HOOK_ENTER, placed, id);

	size_t condition = step->is_conditional ? arch->begin_condition(out, step) : 0;

	if (placed->roles & ROLE_EXIT)
		arch->emit_hook(out, step->flow == FLOW_RETURN ? HOOK_RETURN : HOOK_JUMP, placed,
				id);
	if (step->flow == FLOW_JUMP)
		arch->emit_jump(out, step->target);
	else
		arch->emit_copy(out, step);
	if (step->is_conditional)
		arch->end_condition(out, condition);
}

uint32_t trampoline_add(struct trampolines *out, const struct sites *sites,
			const struct window *window, uint32_t id)
{
	const struct step *last = &sites->steps[window->end - 1].step;

	while (out->size < HOOK_COUNT * sizeof(uint64_t) || out->size % ALIGNMENT)
		emit_byte(out, 0);

	uint32_t start = (uint32_t)out->size;

	for (size_t i = window->first; i < window->end; i++)
		emit_step(out, sites->arch, &sites->steps[i], id);
	if (step_flows_on(last))
		sites->arch->emit_jump(out, last->address + last->length);
	return start;
}

void trampolines_clear(struct trampolines *trampolines)
{
	free(trampolines->code);
	free(trampolines->fixups);
}
