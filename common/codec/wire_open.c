/* The layout of open scopes on the wire. */
#include "common/codec/wire.h"

static void wire_thread(struct wire *wire, struct open_thread *thread)
{
	wire_u32(wire, 1, &thread->pid);
	wire_u32(wire, 2, &thread->tid);
	wire_short_text(wire, 3, thread->name, sizeof(thread->name));
	thread->fate = wire_below(wire, 4, thread->fate, FATE_COUNT);
	wire_u32(wire, 5, &thread->signal);
	wire_bool(wire, 6, &thread->is_lower_bound);
}

static void wire_stack(struct wire *wire, uint32_t tag, struct open_stack stack,
		       struct open_call scope, struct open_calls *open)
{
	for (size_t i = 0; wire_open(wire, tag, i < stack.count); i++) {
		if (i < stack.count)
			scope = stack.scopes[i];
		scope.is_outermost = !i;
		wire_short_text(wire, 1, scope.name, sizeof(scope.name));
		wire_u64(wire, 2, &scope.elapsed_ns);
		wire_u64(wire, 3, &scope.usual_ns);
		wire_u64(wire, 4, &scope.limit_ns);
		wire_close(wire, tag);
		if (!wire->out)
			wire_allocated(wire, !open_calls_add(open, &scope));
	}
}

void wire_open_calls(struct wire *wire, uint32_t tag, struct open_calls *open)
{
	for (size_t place = 0; wire_open(wire, tag, place < open->count);) {
		struct open_stack stack = open_stack_at(open, wire->out ? place : open->count);
		struct open_call scope = stack.count ? *stack.scopes : (struct open_call){ 0 };

		wire_thread(wire, &scope.thread);
		wire_stack(wire, 7, stack, scope, open);
		wire_close(wire, tag);
		place += stack.count;
	}
}
