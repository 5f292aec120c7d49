/* Scopes in programs that do unusual things with their stacks. */
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#include <cyclestat/usearch.h>

#include "tests/programs/scenario.h"

#define APART __attribute__((noinline))
#define myalloc(Type, N) calloc(N, sizeof(Type))
#define myfree free
#define FIBERS 8
#define FIBER_STACK 65536

static void spin(uint64_t ticks)
{
	for (uint64_t start = cyclestat_now(); cyclestat_now() - start < ticks;)
		continue;
}

static ucontext_t scheduler, contexts[FIBERS];

static void fiber(int number)
{
	for (int i = 0; i < 25; i++) {
		CYCLESTAT_SCOPE("switches");
		swapcontext(&contexts[number], &scheduler);
	}
	CYCLESTAT_SCOPE("does not switch");
}

static void fibers(void)
{
	CYCLESTAT_SCOPE("scheduler");

	for (int i = 0; i < FIBERS; i++) {
		getcontext(&contexts[i]);
		contexts[i].uc_stack =
			(stack_t){ .ss_sp = malloc(FIBER_STACK), .ss_size = FIBER_STACK };
		contexts[i].uc_link = &scheduler;
		makecontext(&contexts[i], (void (*)(void))fiber, 1, i);
	}
	for (int turn = 0; turn < 26 * FIBERS; turn++)
		swapcontext(&scheduler, &contexts[turn % FIBERS]);
}

static APART void pong(long depth);

/* NOLINTNEXTLINE(misc-no-recursion) */
static APART void ping(long depth)
{
	CYCLESTAT_FUNCTION();
	pong(depth - 1);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static APART void pong(long depth)
{
	CYCLESTAT_FUNCTION();
	if (depth > 1)
		ping(depth - 1);
}

static void recursion(void)
{
	ping(10000);
}

/* 400 callers of 400 leaves each. */
static void many_paths(void)
{
	struct cyclestat *stats[800];
	struct cyclestat_span caller, leaf;
	char name[16];

	for (int i = 0; i < 800; i++) {
		snprintf(name, sizeof(name), "%d", i);
		stats[i] = cyclestat_get(name);
	}
	for (int i = 0; i < 400; i++) {
		cyclestat_enter(&caller, stats[i]);
		for (int j = 400; j < 800; j++) {
			cyclestat_enter(&leaf, stats[j]);
			cyclestat_leave(&leaf);
		}
		cyclestat_leave(&caller);
	}
}

static APART struct cyclestat_span start_elsewhere(void)
{
	struct cyclestat_span scope;

	cyclestat_enter(&scope, cyclestat_get("moved"));
	return scope;
}

static void moved(void)
{
	struct cyclestat_span scope = start_elsewhere();

	time_regions("inside", 1);
	cyclestat_leave(&scope);
}

static sigjmp_buf restart;
static volatile sig_atomic_t jumps;

static void jump_out(int number)
{
	(void)number;
	jumps++;
	siglongjmp(restart, 1);
}

static APART void contested(void)
{
	CYCLESTAT_FUNCTION();
}

static APART void far_down_the_stack(void)
{
	volatile char room[32768] = { 0 };
	struct cyclestat *stat = cyclestat_get("contested");
	uint64_t count = figures_of(stat).count;

	contested();
	REQUIRE(figures_of(stat).count == count + 1 + (uint64_t)room[0]);
}

static void deeper_after_a_jump(void)
{
	contested();
	signal(SIGALRM, jump_out);
	while (jumps < 100) {
		if (!sigsetjmp(restart, 1)) {
			setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 50 }, NULL);
			for (;;)
				contested();
		}
		far_down_the_stack();
	}
}

static void jump_out_of_scope(int number)
{
	CYCLESTAT_SCOPE("handler");
	jump_out(number);
}

static APART void interrupted(void)
{
	CYCLESTAT_FUNCTION();
	raise(SIGUSR1);
}

/* A new scope comes after every jump but the last. */
static void off_the_signal_stack(void)
{
	static char memory[65536];
	stack_t stack = { .ss_sp = memory, .ss_size = sizeof(memory) };
	struct sigaction action = { .sa_handler = jump_out_of_scope, .sa_flags = SA_ONSTACK };
	CYCLESTAT_SCOPE("around");

	REQUIRE(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
	sigsetjmp(restart, 1);
	if (jumps < 100) {
		contested();
		interrupted();
	}
}

/* The last lap is open at the exit, and most of the run is in none. */
static void laps(void)
{
	spin(3000000);
	cyclestat_lap(cyclestat_get("first"));
	{
		CYCLESTAT_SCOPE("inside");
		spin(1000000);
	}
	cyclestat_lap(cyclestat_get("last"));
	spin(1000000);
}

static void usearch(void)
{
	SetBackgroundTimer(Background);
	for (int i = 0; i < 3; i++) {
		StartTimer(Resumed);
		spin(1000000);
		PauseTimer(Resumed);
		StartTimer(Other);
		spin(1000000);
		PauseTimer(Other);
	}
	StartTimer(Resumed);
	EndTimer(Resumed);
	StartTimer(Other);
	EndTimer(Other);
	StartTimer2(Nesting);
	spin(5000000);
	EndTimer2(Nesting);
	EndTimer(NeverStarted);
	IncCounter(Hits);
	AddCounter(Hits, 2);
	AddBytes(Index, 10);
	SubBytes(Index, 4);

	uint32_t *words = MYALLOC(uint32_t, 5, Words);

	MYFREE(words, 5, Words);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(fibers),     SCENARIO(recursion),
		SCENARIO(many_paths), SCENARIO(moved),
		SCENARIO(laps),	      SCENARIO(deeper_after_a_jump),
		SCENARIO(usearch),    SCENARIO(off_the_signal_stack),
	};

	return play(argc, argv, scenarios, ARRAY_SIZE(scenarios));
}
