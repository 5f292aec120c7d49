/*
 * Keeps a signal handler out of what it interrupted, at the cost of two plain stores. A guard
 * holds its holder's place on the stack, because a handler may leave by longjmp and never let
 * the holder finish.
 */
#pragma once

#include "libclient/base.h"

#define STACK_POSITION() ((uintptr_t)__builtin_dwarf_cfa())

ALWAYS_INLINE bool guard_take(uint64_t *guard)
{
	if (unlikely(LOAD(*guard)))
		return false;
	STORE(*guard, STACK_POSITION());
	compiler_barrier();
	return true;
}

ALWAYS_INLINE void guard_release(uint64_t *guard) /* NOLINT: it is written */
{
	compiler_barrier();
	STORE(*guard, 0);
}

bool is_on_signal_stack(void);

/* Takes a guard that is held, if its holder can never run again. */
bool guard_take_abandoned(uint64_t *guard);

ALWAYS_INLINE bool guard_acquire(uint64_t *guard)
{
	return guard_take(guard) || guard_take_abandoned(guard);
}
