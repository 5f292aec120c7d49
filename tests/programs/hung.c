/*
 * A server whose last request hangs, inside a main loop that never ends.
 * Files set the pace: it makes "served", awaits "hang", makes "hung", and awaits "go".
 */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "tests/programs/scenario.h"

#define REQUESTS 2000

static void (*ending)(void);

/* Only the last request does more than it must, and it records nothing meanwhile. */
static void request(bool hangs)
{
	CYCLESTAT_SCOPE("request");
	{
		CYCLESTAT_SCOPE("db \033[2J");

		if (hangs) {
			announce("hung");
			await("go");
			ending();
		}
	}
}

static void *idle(void *ready)
{
	prctl(PR_SET_NAME, "idler");

	CYCLESTAT_SCOPE("idle loop");

	pthread_barrier_wait(ready);
	for (;;)
		pause();
	return NULL;
}

static void serve(void (*end)(void))
{
	static pthread_barrier_t ready;
	pthread_t idler;

	ending = end;
	await_daemon();
	pthread_barrier_init(&ready, NULL, 2);
	REQUIRE(pthread_create(&idler, NULL, idle, &ready) == 0);
	pthread_barrier_wait(&ready);

	CYCLESTAT_SCOPE("main loop");

	for (int i = 0; i < REQUESTS; i++)
		request(false);
	announce("served");
	await("hang");
	request(true);
	for (;;)
		pause();
}

static void carry_on(void)
{
}

static void crash(void)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	abort();
}

static void quit(void)
{
	_exit(3);
}

static void become_another(void)
{
	execlp("sleep", "sleep", "600", NULL);
}

static void evaluate(void)
{
	CYCLESTAT_SCOPE("evaluate");

	compute_us(200);
}

/* Its outermost call never ends, but others of the same stat do. */
static void interprets(void)
{
	CYCLESTAT_SCOPE("evaluate");

	for (;; usleep(1000))
		evaluate();
}

static void recovers(void)
{
	serve(carry_on);
}

static void aborts(void)
{
	serve(crash);
}

static void quits(void)
{
	serve(quit);
}

static void execs(void)
{
	serve(become_another);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = { SCENARIO(recovers), SCENARIO(aborts),
						     SCENARIO(quits), SCENARIO(execs),
						     SCENARIO(interprets) };

	return play(argc, argv, scenarios, ARRAY_SIZE(scenarios));
}
