/* What patching must not disturb: `patched SCENARIO COUNT` prints the same with it as without. */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <execinfo.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/probed.h"

#define THREADS 4
#if defined(__x86_64__)
#define GENERAL_REGISTERS 9
#define ARITHMETIC_FLAGS 0x8d5
#else
#define GENERAL_REGISTERS 19
#define ARITHMETIC_FLAGS 0xf0000000
#endif

struct registers {
	uint64_t general[GENERAL_REGISTERS], flags;
	_Alignas(256) uint8_t vectors[4096];
};

void call_with_registers(struct registers *registers);
long jump_within(long), call_soon(void), loop_to_entry(long), jump_if_odd(long), ping(long);
long jump_by_pointer(long, long (*)(long)), jump_by_plt(long), unfit_data(void), spin(long);

static volatile long total;
static sigjmp_buf escape;
static volatile sig_atomic_t signals_seen;

PROBED long work(long round)
{
	usleep(2000);
	return total = round;
}

PROBED long mix(long value)
{
	return (value * 31 + 7) % 1000003;
}

PROBED long mix_twice(long value)
{
	return mix(mix(value)) + 1;
}

static void fill(uint8_t *bytes, size_t size, long seed)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = (uint8_t)((long)i * 37 + seed + 1);
}

#if defined(__x86_64__)
/* As xsave lays them out. */
enum {
	MXCSR = 24,
	XMM = 160,
	HEADER = 512,
	WIDE = 576,
	END = 2688
};

static void fill_vectors(uint8_t *vectors, long seed)
{
	uint32_t enabled, unused;

	__asm__("xgetbv" : "=a"(enabled), "=d"(unused) : "c"(0));
	memcpy(vectors + MXCSR, &(uint32_t){ 0x1f80 }, 4); /* as at the start */
	fill(vectors + XMM, 256, seed);
	vectors[HEADER] = enabled & 0xe6;
	fill(vectors + WIDE, END - WIDE, seed);
}

static bool vectors_differ(const uint8_t *a, const uint8_t *b)
{
	return memcmp(a + MXCSR, b + MXCSR, 4) != 0 || memcmp(a + XMM, b + XMM, END - XMM) != 0;
}
#else
static void fill_vectors(uint8_t *vectors, long seed)
{
	fill(vectors, 512, seed);
}

static bool vectors_differ(const uint8_t *a, const uint8_t *b)
{
	return memcmp(a, b, 512) != 0;
}
#endif

/* A sleep now and then sends the library down its slow paths, which call libc. */
static long run_registers(long round)
{
	static struct registers before, after;

	fill((uint8_t *)before.general, sizeof(before.general), round);
	before.flags = (uint64_t)round * 0x9e3779b97 >> 8 & ARITHMETIC_FLAGS;
	fill_vectors(before.vectors, round);
	after = before;
	if (round % 50 == 0)
		usleep(100);
	errno = EDOM;
	call_with_registers(&after);
	after.flags &= ARITHMETIC_FLAGS;
	if (errno != EDOM || memcmp(before.general, after.general, sizeof(after.general)) != 0 ||
	    before.flags != after.flags || vectors_differ(before.vectors, after.vectors))
		errx(1, "a register changed in round %ld", round);
	return round;
}

static long run_shapes(long round)
{
	return jump_within(round) + call_soon() + loop_to_entry(round % 4 + 1) +
	       jump_if_odd(round) + jump_by_pointer(round, work) + jump_by_plt(-round) +
	       ping(100 + round) + unfit_data();
}

static long run_spins(long round)
{
	return round + spin(100000) + spin(200000);
}

PROBED long count_frames(long depth)
{
	void *frames[64];

	return total = depth ? count_frames(depth - 1) : backtrace(frames, 64);
}

static void *mix_often(void *result)
{
	for (int i = 0; i < 200000; i++)
		*(long *)result = mix_twice(*(long *)result);
	return NULL;
}

static long run_threads(long round)
{
	pthread_t threads[THREADS];
	long results[THREADS], sum = 0;

	for (int i = 0; i < THREADS; i++) {
		results[i] = round + i;
		pthread_create(&threads[i], NULL, mix_often, &results[i]);
	}
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		sum += results[i];
	}
	return sum;
}

PROBED void on_alarm(int number)
{
	total = mix(number);
	if (++signals_seen % 2)
		siglongjmp(escape, 1);
}

/* Most signals land in a hook, and every other one never returns to it. */
static long run_signals(long round)
{
	static char stack[1 << 16];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGALRM,
		  &(struct sigaction){ .sa_handler = on_alarm,
				       .sa_flags = round % 2 ? SA_ONSTACK : 0 },
		  NULL);
	signals_seen = 0;
	if (!sigsetjmp(escape, true))
		setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	while (signals_seen < 200)
		total = mix_twice(total);
	signal(SIGALRM, SIG_IGN);
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	return work(round);
}

/* Strict mode kills for any system call but read, write and the exit of a thread. */
static long run_sandbox(long round)
{
	long value = mix(round);

	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
		value = -1;
	for (int i = 0; i < 1000000; i++)
		value = mix_twice(value);
	if (write(STDOUT_FILENO, "survived\n", 9) < 0)
		value = -1;
	return syscall(SYS_exit, value < 0);
}

static long run_crash(long round)
{
	return round < 100 ? mix(round) : raise(SIGKILL);
}

PROBED long leave_by_exit(long round)
{
	exit(work(round) < 0);
}

/* Calls itself so often that it is patched out meanwhile; with no repeats it calls work(). */
PROBED long linger(long repeats)
{
	for (long i = 0; i < repeats; i++)
		total += linger(-1);
	return repeats ? total : work(1) + 1;
}

static long run_linger(long round)
{
	linger(5000000);
	return linger(0) + round;
}

static long run_hand_over(long round)
{
	for (int i = 0; i < 2000000; i++)
		round = jump_by_pointer(round, mix);
	return round;
}

PROBED long stall(long round)
{
	return total = round % 250 == 249 ? work(round) : mix(round);
}

static void *load_often(void *unused)
{
	for (int i = 0; i < 20; i++) {
		void *zlib = dlopen("libz.so.1", RTLD_NOW);
		unsigned long (*bound)(unsigned long) = dlsym(zlib, "compressBound");

		for (unsigned long size = 0; size < 3000; size++)
			total = (long)bound(size);
		dlclose(zlib);
	}
	return unused;
}

/* Gives the children's statuses, which should all be 0. */
static long run_churn(long round)
{
	pthread_t loaders[2];
	long value = round, statuses = 0;
	int status;

	for (int i = 0; i < 2; i++)
		pthread_create(&loaders[i], NULL, load_often, NULL);
	for (int i = 0; i < 10; i++) {
		if (!fork())
			_exit(mix_often(&value) != NULL);
		wait(&status);
		statuses |= status;
	}
	for (int i = 0; i < 2; i++)
		pthread_join(loaders[i], NULL);
	return statuses;
}

static const struct scenario {
	const char *name;
	long (*run)(long round);
} scenarios[] = {
	{ "registers", run_registers }, { "shapes", run_shapes },
	{ "backtrace", count_frames },	{ "threads", run_threads },
	{ "signals", run_signals },	{ "sandbox", run_sandbox },
	{ "crash", run_crash },		{ "exit", leave_by_exit },
	{ "mix", mix_twice },		{ "spins", run_spins },
	{ "linger", run_linger },	{ "stall", stall },
	{ "churn", run_churn },		{ "hand-over", run_hand_over },
};

int main(int argc, char **argv)
{
	const struct scenario *scenario = scenarios;
	unsigned long sum = 0;

	if (argc != 3)
		errx(2, "usage: patched SCENARIO COUNT");
	while (strcmp(scenario->name, argv[1]) != 0)
		if (++scenario == scenarios + sizeof(scenarios) / sizeof(*scenarios))
			errx(2, "no such scenario");
	for (long round = 0, count = strtol(argv[2], NULL, 10); round < count; round++)
		sum = sum * 31 + (unsigned long)scenario->run(round);
	printf("%lu\n", sum);
	return 0;
}
