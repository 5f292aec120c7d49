/*
 * Knows nothing of cyclestat: `probed SCENARIO COUNT` calls one function COUNT times, and prints
 * what it computed. With a third argument, it says "ready" and awaits a line before and after;
 * if that is "watch", it first waits for a probe on idle(); if "timed", it only prints how many
 * milliseconds the calls took, in place of their result.
 */
#include <dlfcn.h>
#include <err.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/programs/probed.h"

#define THREADS 4

/* It keeps a call from becoming a jump, and the compiler from knowing any result. */
static volatile long total;
static jmp_buf escape;
static ucontext_t main_context, other_context;

static int64_t read_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void burn_us(long us)
{
	int64_t end = read_us(CLOCK_THREAD_CPUTIME_ID) + us;

	while (read_us(CLOCK_THREAD_CPUTIME_ID) < end)
		continue;
}

static long preemptions(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nivcsw;
}

/* A probe or a patch shows in it. */
static uint32_t code_sum(long (*function)(long))
{
	const volatile uint8_t *code = (const volatile uint8_t *)function;
	uint32_t sum = 0;

	for (int i = 0; i < 128; i++)
		sum = sum * 31 + code[i];
	return sum;
}

PROBED long tick(long round)
{
	return total = round;
}

PROBED long work(long round)
{
	burn_us(2000);
	return total = round;
}

PROBED long nap(long round)
{
	burn_us(2000);
	usleep(20000);
	return total = round;
}

PROBED long jostle(long round)
{
	for (long end = preemptions() + 3; preemptions() < end;)
		continue;
	return total = round;
}

PROBED long descend(long depth)
{
	burn_us(2000);
	return total = depth > 1 ? descend(depth - 1) : 0;
}

PROBED long plunge(long depth)
{
	return total = depth > 1 ? plunge(depth - 1) : 0;
}

PROBED long leap_if_odd(long round)
{
	if (round % 2)
		longjmp(escape, 1);
	return total = round;
}

PROBED long choose(long round)
{
	switch (round % 7) {
	case 0:
		return total + 3;
	case 1:
		return total * 5;
	case 2:
		return total ^ round;
	case 3:
		return total - round;
	case 4:
		return total / 3;
	case 5:
		return total | 9;
	default:
		return 1;
	}
}

PROBED long yield(long round)
{
	swapcontext(&other_context, &main_context);
	return total = round;
}

static long run_leap(long round)
{
	/* The time after a longjmp must not reach the next sample. */
	if (setjmp(escape))
		return work(0);
	return total = leap_if_odd(round);
}

static long run_descend(long round)
{
	return round + descend(5);
}

static long run_plunge(long round)
{
	return round + plunge(20000);
}

PROBED void *tick_often(void *unused)
{
	for (int i = 0; i < 1000; i++)
		tick(i);
	return unused;
}

static long run_threads(long round)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, tick_often, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return round;
}

static long run_fork(long round)
{
	int status;

	if (!fork())
		_exit(tick_often(NULL) != NULL);
	wait(&status);
	return tick(round) + status;
}

static void yield_for_ever(void)
{
	for (;;)
		yield(0);
}

static long run_coroutine(long round)
{
	static char stack[1 << 16];

	if (!round) {
		getcontext(&other_context);
		other_context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
		makecontext(&other_context, yield_for_ever, 0);
	}
	swapcontext(&main_context, &other_context);
	return tick(round);
}

static long run_plugin(long round)
{
	void *zlib = dlopen("libz.so.1", RTLD_NOW);
	unsigned long (*bound)(unsigned long) = dlsym(zlib, "compressBound");
	long result = (long)bound((unsigned long)round);

	dlclose(zlib);
	return result;
}

static long run_ifuncs(long round)
{
	static const char *volatile text = "a few letters";

	return (long)strspn(text, text + round % 5) + (long)strnlen(text, (size_t)round) +
	       (long)(100 * sin((double)round));
}

static long run_spins(long round)
{
	return round + spin_short(100000) + spin_long(200000);
}

static long run_shapes(long round)
{
	return empty(round) + count_down(round % 4 + 1) + skip_data(round);
}

static long run_through_pointer(long round)
{
	return total = tail_by_pointer(round, work);
}

/* Only one call of tick() in a thousand is a tail call. */
static long run_busy_callee(long round)
{
	tick_often(NULL);
	return round + tail_to_tick(round);
}

/* Calls tick() until its probes or patches are taken out, then once more. Gives how often. */
static long run_outlast(long round)
{
	uint32_t at_first = code_sum(tick);
	long calls = 0;

	alarm(100);
	for (bool is_timed = true; is_timed; calls++) {
		is_timed = code_sum(tick) == at_first;
		total = tick(round) + choose(calls);
	}
	tick_often(NULL);
	return calls;
}

static long run_through_plt(long round)
{
	return round + tail_by_plt(10000);
}

static const struct scenario {
	const char *name;
	long (*run)(long round);
} scenarios[] = {
	{ "tick", tick },
	{ "idle", idle },
	{ "work", work },
	{ "nap", nap },
	{ "jostle", jostle },
	{ "outlast", run_outlast },
	{ "descend", run_descend },
	{ "plunge", run_plunge },
	{ "leap", run_leap },
	{ "choose", choose },
	{ "threads", run_threads },
	{ "fork", run_fork },
	{ "coroutine", run_coroutine },
	{ "plugin", run_plugin },
	{ "ifuncs", run_ifuncs },
	{ "spins", run_spins },
	{ "shapes", run_shapes },
	{ "tail", tail_directly },
	{ "tail-if-odd", tail_if_odd },
	{ "tail-by-pointer", run_through_pointer },
	{ "tail-by-plt", run_through_plt },
	{ "busy-callee", run_busy_callee },
};

PROBED void pause_for_line(const char *state)
{
	puts(state);
	fflush(stdout);
	for (int c = 0; c != '\n' && c != EOF;)
		c = getchar();
}

static void await_probe(void)
{
	uint32_t original = code_sum(idle);

	puts("watching");
	fflush(stdout);
	while (code_sum(idle) == original)
		usleep(200);
}

int main(int argc, char **argv)
{
	const struct scenario *scenario = scenarios;
	const char *manner = argc > 3 ? argv[3] : "";
	bool is_timed = !strcmp(manner, "timed"), is_paced = *manner && !is_timed;
	unsigned long sum = 0;

	if (argc < 3)
		errx(2, "usage: probed SCENARIO COUNT [paced|watch|timed]");
	while (strcmp(scenario->name, argv[1]) != 0)
		if (++scenario == scenarios + sizeof(scenarios) / sizeof(*scenarios))
			errx(2, "no such scenario");
	if (!strcmp(manner, "watch"))
		await_probe();
	if (is_paced)
		pause_for_line("ready");

	int64_t began_us = read_us(CLOCK_MONOTONIC);

	for (long round = 0, count = strtol(argv[2], NULL, 10); round < count; round++)
		sum = sum * 31 + (unsigned long)scenario->run(round);
	if (is_timed)
		printf("%.3f\n", (double)(read_us(CLOCK_MONOTONIC) - began_us + 1) / 1000);
	else
		printf("%lu\n", sum);
	if (is_paced)
		pause_for_line("done");
	return 0;
}
