/* Running a signal handler after any chosen instruction, by x86's trap flag. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

#ifndef __has_feature
#define __has_feature(feature) 0 /* NOLINT: clang's name */
#endif

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || \
	__has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
/* A step takes tens of microseconds, and a sanitizer adds thousands of its own. */
#elif defined(__x86_64__)
#define CAN_STEP

#define TRAP_FLAG 0x100

static volatile sig_atomic_t steps_left;
static void (*volatile interruption)(void);

static void on_step(int number, siginfo_t *info, void *context)
{
	greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];

	(void)number, (void)info;
	*flags = steps_left > 1 ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
	if (steps_left && !--steps_left)
		interruption();
}

/* Calls `action`, and interrupts it with `handler`. False if it took fewer steps than that. */
static bool interrupt_after(int steps, void (*action)(void), void (*handler)(void))
{
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO },
		  NULL);
	interruption = handler;
	steps_left = steps;
	(void)raise(SIGTRAP);
	action();

	bool was_interrupted = !steps_left;

	steps_left = 0;
	return was_interrupted;
}
#endif
