/* Programs whose signal handlers record, wherever they find the thread. */
#include <setjmp.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "tests/programs/scenario.h"

#define FORKS 100
#define SIGNALS 1000

static volatile sig_atomic_t handled;

/* 10 kHz, starting after as many microseconds as the argument says. */
static void start_alarms(void (*handler)(int))
{
	signal(SIGALRM, handler);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, number_argument() } }, NULL);
}

static void stop_alarms(void)
{
	signal(SIGALRM, SIG_IGN);
}

static void record_two(void)
{
	CYCLESTAT_SCOPE("contested");
	cyclestat_record(cyclestat_get_values("sevens", "days"), 7);
}

static void record_in_handler(int number)
{
	(void)number;
	record_two();
	handled++;
}

/* Prints how many samples it and its handler gave. */
static void contest(void)
{
	long samples = 0;
	char name[32];

	start_alarms(record_in_handler);
	for (int i = 0; i < 500; i++, samples++) {
		snprintf(name, sizeof(name), "new %d", i);
		time_regions(name, 1);
	}
	for (; handled < SIGNALS; samples += 2)
		record_two();
	stop_alarms();
	printf("%ld\n", samples + 2L * handled);
}

static void borrow_lap_and_phase(int number)
{
	(void)number;
	cyclestat_lap(cyclestat_lap(cyclestat_get("handler")));
	if (handled++ > SIGNALS)
		cyclestat_background(cyclestat_background(cyclestat_get("handler's phase")));
}

static void laps(void)
{
	struct cyclestat *lap = cyclestat_get("lap"), *phase = cyclestat_get("phase");

	start_alarms(borrow_lap_and_phase);
	while (handled < 2 * SIGNALS) {
		cyclestat_background(handled > SIGNALS ? phase : NULL);
		cyclestat_lap(lap);
		cyclestat_lap(lap);
		cyclestat_lap(NULL);
		cyclestat_background(NULL);
	}
	stop_alarms();
}

static sigjmp_buf restart;

static void jump_out(int number)
{
	(void)number;
	handled++;
	siglongjmp(restart, 1);
}

/* The library is cut short at any instruction, and must then take 1,000 more of each. */
static void jumps(void)
{
	if (!sigsetjmp(restart, 1))
		start_alarms(jump_out);
	while (handled < SIGNALS)
		record_two();
	stop_alarms();

	uint64_t regions = figures_of(cyclestat_get("contested")).count;
	uint64_t values = figures_of(cyclestat_get_values("sevens", "days")).count;

	for (int i = 0; i < 1000; i++)
		record_two();
	REQUIRE(figures_of(cyclestat_get("contested")).count == regions + 1000);
	REQUIRE(figures_of(cyclestat_get_values("sevens", "days")).count == values + 1000);
}

static volatile sig_atomic_t is_child, failed_children;

static void fork_in_handler(int number)
{
	int status = 0;
	pid_t child = is_child || handled >= FORKS ? -1 : fork();

	is_child |= !child;
	if (child > 0) {
		failed_children += waitpid(child, &status, 0) < 0 || status;
		handled++;
		/* Forget the alarms that came meanwhile, so that the thread moves on. */
		signal(number, SIG_IGN);
		start_alarms(fork_in_handler);
	}
}

/* Each child returns into the call that the signal interrupted. */
static void forks(void)
{
	long samples = 0;

	start_alarms(fork_in_handler);
	for (; handled < FORKS && !is_child; samples++) {
		record_two();
		cyclestat_lap(cyclestat_get("lap"));
	}
	stop_alarms();
	if (is_child) {
		time_regions("child", 100);
		_exit(figures_of(cyclestat_get("child")).count != 100);
	}
	REQUIRE(!failed_children);
	REQUIRE(figures_of(cyclestat_get("contested")).count == (uint64_t)samples);
}

/* The first use of all, with 8 KiB more than the kernel's own frame takes. */
static void small_stack(void)
{
	static char memory[65536];
	size_t size = getauxval(AT_MINSIGSTKSZ) + 8192;
	stack_t stack = { .ss_sp = memory + sizeof(memory) - size, .ss_size = size };
	struct sigaction action = { .sa_handler = record_in_handler, .sa_flags = SA_ONSTACK };

	REQUIRE(sigaltstack(&stack, NULL) == 0 && sigaction(SIGALRM, &action, NULL) == 0);
	raise(SIGALRM);
	for (size_t i = 0; i < sizeof(memory) - size; i++)
		REQUIRE(!memory[i]);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(contest), SCENARIO(laps),	  SCENARIO(jumps),
		SCENARIO(forks),   SCENARIO(small_stack),
	};

	return play(argc, argv, scenarios, ARRAY_SIZE(scenarios));
}
