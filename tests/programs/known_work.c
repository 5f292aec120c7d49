/*
 * Does work of a known cost, as its arguments say. Each is one step:
 *
 *   ACTION[,ACTION...]             does those things
 *   [COUNT*]NAME=ACTION[,ACTION]   does them in the regions NAME and NAME.elapsed, COUNT times
 *   thread                         leaves the remaining steps to a new thread
 *
 * For example: known_work '5*nap=loop:500000,sleep:20'. The actions are listed in actions[].
 */
#include <cyclestat.h>
#include <err.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/abi/names.h"

#if defined(__aarch64__) || defined(__arm__)
#define COUNT_DOWN "subs %0, %0, #1\n bne 1b"
#elif defined(__x86_64__) || defined(__i386__)
#define COUNT_DOWN "dec %0\n jnz 1b"
#endif

#ifdef COUNT_DOWN
#define REPEAT(rounds, body) __asm__ volatile("1: " body "\n" COUNT_DOWN : "+r"(rounds) : : "cc")
#else
#define REPEAT(rounds, body) \
	while ((rounds)--)   \
	__asm__ volatile(body)
#endif

#define ACTIONS_MAX 4
#define REUSED_FDS_END 64

/* Two instructions a round. */
static void loop(unsigned long rounds)
{
	REPEAT(rounds, "");
}

/* 250 instructions a round, which an emulator runs through in no time. */
static void idle_loop(unsigned long rounds)
{
	REPEAT(rounds, ".rept 248\n nop\n .endr");
}

static void work_ms(unsigned long ms)
{
	idle_loop(ms * (1000000 / 250));
}

static void sleep_ms(unsigned long ms)
{
	usleep((useconds_t)ms * 1000);
}

static void sleep_in_scope(unsigned long ms)
{
	CYCLESTAT_SCOPE("doze");
	sleep_ms(ms);
}

static void move_to_cpu(unsigned long cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) < 0)
		err(1, "CPU %lu", cpu);
}

static void stop_self(unsigned long unused)
{
	(void)unused;
	raise(SIGSTOP);
}

/* Prints the kernel's own account of how long this thread has waited for a CPU. */
static void print_wait_ns(unsigned long unused)
{
	char text[64] = "";
	int fd = open("/proc/thread-self/schedstat", O_RDONLY);

	(void)unused;
	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		err(1, "schedstat");
	close(fd);
	printf("%llu\n", strtoull(text + strcspn(text, " "), NULL, 10));
}

/* Any system call but the exit now kills the process. */
static void forbid_system_calls(unsigned long unused)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog filter = { .len = ARRAY_SIZE(rules), .filter = rules };

	(void)unused;
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0)
		err(1, "seccomp");
}

static void exit_at_once(unsigned long status)
{
	_exit((int)status);
}

/* Puts standard input, which should be a file, under every descriptor that might be in use. */
static void reuse_descriptors(unsigned long unused)
{
	(void)unused;
	for (int fd = STDERR_FILENO + 1; fd < REUSED_FDS_END; fd++)
		dup2(STDIN_FILENO, fd);
}

static void check_input_unread(unsigned long unused)
{
	(void)unused;
	if (lseek(STDIN_FILENO, 0, SEEK_CUR) != 0)
		errx(1, "something has read from a descriptor of ours");
}

static void open_descriptors(unsigned long count)
{
	while (count--)
		if (dup(STDIN_FILENO) < 0)
			err(1, "dup");
}

static pthread_barrier_t recorded;

static void *record_and_stay(void *unused)
{
	struct cyclestat_span span = cyclestat_begin(cyclestat_get("crowd"));

	work_ms(1);
	cyclestat_end(&span);
	pthread_barrier_wait(&recorded);
	pause();
	return unused;
}

/* Starts threads, one at a time, that each record a millisecond as "crowd" and stay. */
static void start_crowd(unsigned long count)
{
	pthread_attr_t small_stack;
	pthread_t thread;

	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, 1 << 18);
	pthread_barrier_init(&recorded, NULL, 2);
	while (count--) {
		if (pthread_create(&thread, &small_stack, record_and_stay, NULL))
			errx(1, "cannot start a thread");
		pthread_barrier_wait(&recorded);
	}
}

struct action {
	const char *name;
	void (*run)(unsigned long number);
	unsigned long number;
};

static const struct action actions[] = {
	{ .name = "loop", .run = loop },
	{ .name = "work", .run = work_ms },
	{ .name = "sleep", .run = sleep_ms },
	{ .name = "doze", .run = sleep_in_scope },
	{ .name = "cpu", .run = move_to_cpu },
	{ .name = "stop", .run = stop_self },
	{ .name = "waited", .run = print_wait_ns },
	{ .name = "seccomp", .run = forbid_system_calls },
	{ .name = "exit", .run = exit_at_once },
	{ .name = "reuse", .run = reuse_descriptors },
	{ .name = "unread", .run = check_input_unread },
	{ .name = "open", .run = open_descriptors },
	{ .name = "crowd", .run = start_crowd },
};

static struct action parse_action(char *text)
{
	const char *name = strsep(&text, ":");

	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		if (!strcmp(actions[i].name, name))
			return (struct action){ name, actions[i].run,
						text ? strtoul(text, NULL, 10) : 0 };
	errx(2, "no such action: %s", name);
}

static void run_actions(const struct action *list)
{
	for (; list->run; list++)
		list->run(list->number);
}

static void run_regions(char *label, const struct action *list)
{
	unsigned long count = strchr(label, '*') ? strtoul(strsep(&label, "*"), NULL, 10) : 1;
	char elapsed_name[64];

	snprintf(elapsed_name, sizeof(elapsed_name), "%s.elapsed", label);

	struct cyclestat *elapsed = cyclestat_get_elapsed(elapsed_name);
	struct cyclestat *running = cyclestat_get(label);

	while (count--) {
		struct cyclestat_span outer = cyclestat_begin(elapsed);
		struct cyclestat_span inner = cyclestat_begin(running);

		run_actions(list);
		cyclestat_end(&inner);
		cyclestat_end(&outer);
	}
}

static void run_step(char *step)
{
	char *label = strchr(step, '=') ? strsep(&step, "=") : NULL;
	struct action list[ACTIONS_MAX + 1] = { 0 };

	for (size_t i = 0; step; i++) {
		if (i == ACTIONS_MAX)
			errx(2, "too many actions in one step");
		list[i] = parse_action(strsep(&step, ","));
	}
	if (label)
		run_regions(label, list);
	else
		run_actions(list);
}

static void *run_steps(void *argument)
{
	char **steps = argument;
	pthread_t thread;

	for (; *steps && strcmp(*steps, "thread") != 0; steps++)
		run_step(*steps);
	if (*steps &&
	    (pthread_create(&thread, NULL, run_steps, steps + 1) || pthread_join(thread, NULL)))
		errx(1, "cannot start a thread");
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: known_work STEP...");
	run_steps(argv + 1);
	return 0;
}
