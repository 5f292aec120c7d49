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

bool is_on_signal_stack(void)
{
	int saved_errno = errno;
	stack_t stack;
	bool on_it = sigaltstack(NULL, &stack) < 0 || stack.ss_flags & SS_ONSTACK;

	errno = saved_errno;
	return on_it;
}

/* Whether the signal's handler could be running, given that a signal is blocked in its own. */
static bool may_be_handling(int number, const sigset_t *blocked)
{
	struct sigaction action;

	if (sigaction(number, NULL, &action) < 0)
		return false;
	return (action.sa_handler != SIG_DFL || (unsigned)action.sa_flags & SA_RESETHAND) &&
	       (sigismember(blocked, number) || action.sa_flags & SA_NODEFER);
}

static bool may_be_in_handler(void)
{
	int saved_errno = errno;
	sigset_t blocked;
	bool may = pthread_sigmask(SIG_BLOCK, NULL, &blocked);

	/* The blocked ones first, so that a real handler asks about few. */
	for (int wanted = 1; wanted >= 0; wanted--)
		for (int number = 1; !may && number < NSIG; number++)
			may = sigismember(&blocked, number) == wanted &&
			      may_be_handling(number, &blocked);
	errno = saved_errno;
	return may;
}

bool guard_take_abandoned(uint64_t *guard) /* NOLINT: it is written */
{
	bool is_deeper = STACK_POSITION() + HANDLER_DEPTH_MIN <= LOAD(*guard);

	if ((is_deeper && may_be_in_handler()) || is_on_signal_stack())
		return false;
	STORE(*guard, STACK_POSITION());
	compiler_barrier();
	return true;
}
