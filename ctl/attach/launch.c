/*
 * The child is traced through the loader's system calls until the loader tells debuggers that
 * the libraries are ready, which comes before their constructors. A breakpoint on the program's
 * entry point catches a loader that makes no further system call, and a program that has none.
 */
#include "ctl/attach/launch.h"

#include <err.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/attach/meter.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)

struct hold {
	pid_t child;
	int wait_status;
	uintptr_t entry;
	uintptr_t loader_state; /* the address of _r_debug.r_state; 0 if there is none */
};

void launch_prepare(void)
{
	if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0) {
		warn("cannot hold the command with ptrace; start it yourself, and use -p");
		_exit(EXIT_FAILURE);
	}
}

static uintptr_t entry_point(const struct target_process *process)
{
	int fd = openat(process->proc_fd, "auxv", O_RDONLY | O_CLOEXEC);
	ElfW(auxv_t) item = { 0 };

	while (read(fd, &item, sizeof(item)) == sizeof(item) && item.a_type != AT_ENTRY)
		continue;
	close(fd);
	return item.a_type == AT_ENTRY ? item.a_un.a_val : 0;
}

/* False for a program of another machine or word size, which is refused later. */
static bool find_landmarks(struct hold *hold)
{
	struct target_process process;
	bool is_native = process_open(&process, hold->child) && native_isa &&
			 process.modules[0]->isa == native_isa;

	hold->entry = entry_point(&process);
	for (size_t i = 1; i < process.module_count; i++) {
		uint64_t address = module_find_export(process.modules[i], "_r_debug");

		if (address)
			hold->loader_state = (uintptr_t)(process.modules[i]->bias + address) +
					     offsetof(struct r_debug, r_state);
	}
	process_close(&process);
	return is_native && hold->entry;
}

/* Gives the signal of the next stop that is ours, or 0 if the child ended. */
static int await_trap(struct hold *hold)
{
	while (waitpid(hold->child, &hold->wait_status, 0) > 0 && WIFSTOPPED(hold->wait_status)) {
		int signal = WSTOPSIG(hold->wait_status);

		if (signal == SIGTRAP || signal == SYSCALL_STOP)
			return signal;
		ptrace(hold->entry ? PTRACE_SYSCALL : PTRACE_CONT, hold->child, NULL,
		       (uintptr_t)signal);
	}
	return 0;
}

static unsigned long with_breakpoint(unsigned long code, uintptr_t entry)
{
#if defined(__x86_64__)
	(void)entry;
	return (code & ~0xffUL) | 0xcc;
#elif defined(__arm__)
	return entry & 1 ? (code & ~0xffffUL) | 0xde01 : 0xe7f001f0;
#else
	(void)entry;
	return (code & ~0xffffffffUL) | 0xd4200000;
#endif
}

static int run_loader(struct hold *hold)
{
	bool was_adding = false;

	for (;;) {
		ptrace(PTRACE_SYSCALL, hold->child, NULL, NULL);

		int signal = await_trap(hold);

		if (signal != SYSCALL_STOP)
			return signal;

		int state = (int)ptrace(PTRACE_PEEKDATA, hold->child, hold->loader_state, NULL);

		if (was_adding && state == RT_CONSISTENT)
			return signal;
		was_adding = state == RT_ADD;
	}
}

bool launch_hold(pid_t child, int *wait_status)
{
	struct hold hold = { .child = child };
	int signal = await_trap(&hold);

	if (signal)
		ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD);
	if (signal && find_landmarks(&hold)) {
		uintptr_t address = hold.entry & ~(uintptr_t)native_isa->has_thumb;
		unsigned long code = (unsigned long)ptrace(PTRACE_PEEKTEXT, child, address, NULL);

		ptrace(PTRACE_POKETEXT, child, address, with_breakpoint(code, hold.entry));
		signal = run_loader(&hold);
		ptrace(PTRACE_POKETEXT, child, address, code);
#if defined(__x86_64__)
		/* On x86 alone, the thread stops just past the breakpoint. */
		const size_t pc = offsetof(struct user, regs.rip);

		if (signal == SIGTRAP &&
		    (uintptr_t)ptrace(PTRACE_PEEKUSER, child, pc, NULL) == address + 1)
			ptrace(PTRACE_POKEUSER, child, pc, address);
#endif
	}
	*wait_status = hold.wait_status;
	return signal;
}

void launch_release(pid_t child)
{
	ptrace(PTRACE_DETACH, child, NULL, NULL);
}
