/* The patcher's beginning and end in a process. */
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "patcher/patcher.h"

struct patch_board *board;
struct function *functions;

void *reserve(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return pages == MAP_FAILED ? NULL : pages;
}

void quiet_begin(struct quiet *quiet)
{
	sigset_t blocked;

	quiet->saved_errno = errno;
	sigfillset(&blocked);
	sigdelset(&blocked, SIGSYS); /* a sandbox's handler may serve our system calls */
	pthread_sigmask(SIG_BLOCK, &blocked, &quiet->signals);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &quiet->cancel_state);
}

void quiet_end(const struct quiet *quiet)
{
	pthread_setcancelstate(quiet->cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &quiet->signals, NULL);
	errno = quiet->saved_errno;
}

/* Linked with `-z initfirst`, this runs before any other constructor: even before libc's. */
__attribute__((constructor)) static void start(int argc, char **argv, char **environment)
{
	(void)argc;
	(void)argv;
	if (!environ)
		environ = environment;
	if (!tool_locate(environment) || !imports_guard())
		return;
	functions = reserve(PATCH_FUNCTIONS_MAX * sizeof(*functions));
	if (!functions)
		return;
	pthread_atfork(NULL, NULL, objects_reset_after_fork);
	calls_start();
	budget_start();
	/* Functions of libc may be among those patched, and our own calls must not count. */
	hooked_frame = (uintptr_t)__builtin_frame_address(0);
	objects_follow_loader();
	hooked_frame = 0;
}

__attribute__((destructor)) static void finish(void)
{
	if (board && !hooked_frame)
		calls_end_all();
}

/*
 * A seccomp filter may kill the process for a system call that timing needs. One of these two
 * requests comes before any filter that an unprivileged process installs.
 */
__attribute__((visibility("default"))) int prctl(int option, ...)
{
	unsigned long values[4];
	va_list arguments;

	va_start(arguments, option);
	for (size_t i = 0; i < sizeof(values) / sizeof(*values); i++)
		values[i] = va_arg(arguments, unsigned long);
	va_end(arguments);
	if (board && !hooked_frame && (option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP)) {
		note_mishap(MISHAP_SANDBOXED);
		calls_end_all();
		while (!objects_have_stopped())
			objects_patch_out_all();
	}
	return (int)syscall(SYS_prctl, option, values[0], values[1], values[2], values[3]);
}
