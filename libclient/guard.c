#include "libclient/guard.h"

#include <errno.h>
#include <signal.h>

/* The kernel's signal frame and our own frames put a handler at least this far down the stack. */
#if defined(__aarch64__)
#define HANDLER_DEPTH_MIN 4096
#elif defined(__x86_64__)
#define HANDLER_DEPTH_MIN 1152
#else
#define HANDLER_DEPTH_MIN 768
#endif

static bool is_on_signal_stack(void)
{
	int saved_errno = errno;
	stack_t stack;
	bool on_it = sigaltstack(NULL, &stack) < 0 || stack.ss_flags & SS_ONSTACK;

	errno = saved_errno;
	return on_it;
}

bool guard_take_abandoned(uint64_t *guard) /* NOLINT: it is written */
{
	if (STACK_POSITION() + HANDLER_DEPTH_MIN <= LOAD(*guard) || is_on_signal_stack())
		return false;
	STORE(*guard, STACK_POSITION());
	compiler_barrier();
	return true;
}
