/* Regions whose length is known. */
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/prctl.h>

#include "tests/programs/scenario.h"

static void work_and_sleep(void)
{
	for (int i = 0; i < 9; i++) {
		CYCLESTAT_SCOPE("work");
		CYCLESTAT_SCOPE_ELAPSED("elapsed");
		compute_us(1000);
		usleep(20000);
	}
}

static void time_work(const char *name, int count, uint64_t microseconds)
{
	while (count--) {
		struct cyclestat_span elapsed = cyclestat_begin(cyclestat_get_elapsed("elapsed"));
		struct cyclestat_span span = cyclestat_begin(cyclestat_get(name));

		compute_us(microseconds);
		cyclestat_end(&span);
		cyclestat_end(&elapsed);
	}
}

static void shared_cpu(void)
{
	cpu_set_t one = { 0 };

	CPU_SET((size_t)sched_getcpu(), &one);
	REQUIRE(sched_setaffinity(0, sizeof(one), &one) == 0);
	time_work("alone", 9, 10000);

	pid_t rival = fork();

	REQUIRE(rival >= 0);
	if (!rival) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		compute_us(10000000);
		_exit(0);
	}
	time_work("shared", 9, 10000);
	kill(rival, SIGKILL);
}

static void after_sleeping_and_running(void)
{
	for (int i = 0; i < 5; i++) {
		usleep(40000);
		time_work("after a sleep", 1, 200);
		compute_us(40000);
		time_work("after a run", 1, 200);
		compute_us(40000);

		/* Any error in the clock's rate since the last switch would land here. */
		CYCLESTAT_SCOPE("first switch after a run");
		compute_us(200);
		usleep(1);
	}
}

static void many_switches(void)
{
	cyclestat_now();

	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	{
		CYCLESTAT_SCOPE_ELAPSED("elapsed");
		CYCLESTAT_SCOPE("interrupted");
		for (int i = 0; i < 700; i++) {
			compute_us(50);
			usleep(200);
		}
	}
	cyclestat_record(cyclestat_get_values("CPU time", "ns"),
			 clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

/* The next daemon gets the samples as it exits. */
static void outlive_the_daemon(void)
{
	cyclestat_now();
	announce("ready");
	await("go");
	work_and_sleep();
	announce("finished");
	await("stop");
}

static void never_back(void)
{
	uint64_t last = 0;

	for (int i = 0; i < 1000000; i++) {
		uint64_t now = cyclestat_now();

		REQUIRE(now >= last);
		last = now;
		if (i % 1000 == 0)
			usleep(1);
	}
	time_regions("clock", 1);
}

static void recurse(int depth)
{
	CYCLESTAT_FUNCTION();
	compute_us(4000);
	if (depth > 1)
		recurse(depth - 1);
}

static void escape(jmp_buf *to)
{
	CYCLESTAT_SCOPE("abandoned");
	compute_us(5000);
	{
		CYCLESTAT_SCOPE("finished");
		compute_us(10000);
	}
	longjmp(*to, 1);
}

static void catch_escape(void)
{
	jmp_buf here;

	if (!setjmp(here))
		escape(&here);
}

/* Self times in ms: outer 15, recurse 12, finished 10, paused 10, meanwhile 8; 10 in no scope. */
static void nested(void)
{
	struct cyclestat_span paused;

	{
		CYCLESTAT_SCOPE("outer");
		compute_us(10000);
		recurse(3);
		catch_escape();
		cyclestat_enter(&paused, cyclestat_get("paused"));
		compute_us(5000);
		cyclestat_pause(&paused);
		{
			CYCLESTAT_SCOPE("meanwhile");
			compute_us(8000);
		}
		cyclestat_resume(&paused);
		compute_us(5000);
		cyclestat_leave(&paused);
	}
	compute_us(10000);
	CYCLESTAT_SCOPE("last");
}

static void phase_open_at_exit(void)
{
	cyclestat_background(cyclestat_get("phase"));
	compute_us(10000);
	time_work("region", 1, 10000);
	usleep(20000);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(work_and_sleep),
		SCENARIO(shared_cpu),
		SCENARIO(after_sleeping_and_running),
		SCENARIO(many_switches),
		SCENARIO(outlive_the_daemon),
		SCENARIO(never_back),
		SCENARIO(nested),
		SCENARIO(phase_open_at_exit),
	};

	return play(argc, argv, scenarios, ARRAY_SIZE(scenarios));
}
