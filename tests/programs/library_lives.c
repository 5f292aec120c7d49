/* Programs that fork, exec, load plug-ins and churn threads. */
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>

#include "tests/programs/scenario.h"

static void fork_with_a_region_open(void)
{
	time_regions("region", 100);

	struct cyclestat_span open = cyclestat_begin(cyclestat_get("region"));
	pid_t child = fork();

	cyclestat_end(&open);
	if (!child) {
		time_regions("region", 50);
		exit(0);
	}
	reap(child);
}

/* The parent's lap, phase, scope and report are not the child's. */
static void fork_with_everything_open(void)
{
	cyclestat_background(cyclestat_get("phase"));
	cyclestat_count(cyclestat_get_counter("counter"), 10);
	cyclestat_lap(cyclestat_get("lap"));
	{
		CYCLESTAT_SCOPE("scope");
		pid_t child = fork();

		if (child)
			reap(child);
	}
	cyclestat_lap(NULL);
	cyclestat_count(cyclestat_get_counter("counter"), 1);
}

/* No atfork handler runs. */
static void raw_fork(void)
{
	time_regions("region", 100);

	pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	if (!child) {
		time_regions("region", 50);
		_exit(0);
	}
	reap(child);
}

static void *register_stats(void *stop)
{
	char name[32];

	for (unsigned i = 0; !__atomic_load_n((bool *)stop, __ATOMIC_RELAXED); i++) {
		snprintf(name, sizeof(name), "stat %u", i % 1000);
		cyclestat_restart(cyclestat_get(name));
		time_regions(name, 1);
	}
	return NULL;
}

/* A lock that another thread holds at the fork would never be released in the child. */
static void fork_beside_a_thread(void)
{
	bool stop = false;
	pthread_t thread;

	REQUIRE(pthread_create(&thread, NULL, register_stats, &stop) == 0);
	for (int i = 0; i < 30; i++) {
		pid_t child = fork();

		if (!child) {
			time_regions("child", 1);
			_exit(0);
		}
		reap(child);
	}
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	pthread_join(thread, NULL);
}

static void daemonise(void)
{
	time_regions("before", 10);
	REQUIRE(daemon(0, 1) == 0);
	closefrom(0);
	time_regions("after", 20);
}

static void record_and_exec(void)
{
	time_regions("before", 10);
	execlp("sh", "sh", "-c", argument, NULL);
	err(1, "sh");
}

static void *record_once(void *unused)
{
	time_regions("thread", 1);
	return unused;
}

static void thread_churn(void)
{
	long pages = 0;

	for (int i = 0; i < 500; i++) {
		in_threads(4, record_once, NULL);
		if (i == 50)
			pages = resident_pages();
	}
	REQUIRE(getenv("MEMORY_MAY_GROW") || resident_pages() - pages < 100);
}

static void *record_and_wait(void *barrier)
{
	time_regions("thread", 1);
	pthread_barrier_wait(barrier);
	time_regions("thread", 1);
	return NULL;
}

static void live_threads(void)
{
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, (unsigned)number_argument());
	in_threads((size_t)number_argument(), record_and_wait, &barrier);
}

static void *record_while_cancelled(void *unused)
{
	pthread_cancel(pthread_self());
	time_regions("cancelled", 10);
	pthread_testcancel();
	return unused;
}

/* Were set-up a cancellation point, the thread would die inside it. */
static void cancelled(void)
{
	in_threads(2, record_while_cancelled, NULL);
}

static void *record_for_ever(void *started)
{
	time_regions("endless", 1);
	pthread_barrier_wait(started);
	for (;;)
		time_regions("endless", 1);
	return NULL;
}

static void exit_beside_a_thread(void)
{
	static pthread_barrier_t started;
	pthread_t thread;

	pthread_barrier_init(&started, NULL, 2);
	REQUIRE(pthread_create(&thread, NULL, record_for_ever, &started) == 0);
	pthread_barrier_wait(&started);
}

static pthread_key_t key;

/* It asks to run again, so that it also runs after the library's own destructor. */
static void record_at_thread_exit(void *rounds)
{
	time_regions("thread destructor", 1);
	pthread_setspecific(key, (void *)((uintptr_t)rounds - 1));
}

static void *set_key(void *rounds)
{
	pthread_setspecific(key, rounds);
	return record_once(NULL);
}

static void record_at_exit(void)
{
	time_regions("atexit", 1);
}

static void destructors(void)
{
	atexit(record_at_exit);
	time_regions("main", 1);
	pthread_key_create(&key, record_at_thread_exit);
	for (int i = 0; i < 10; i++)
		in_threads(2, set_key, (void *)3);
}

__attribute__((constructor(101), destructor(101))) static void record_outside_main(void)
{
	if (getenv("RECORD_OUTSIDE_MAIN"))
		time_regions("outside main", 1);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(fork_with_a_region_open),
		SCENARIO(fork_with_everything_open),
		SCENARIO(raw_fork),
		SCENARIO(fork_beside_a_thread),
		SCENARIO(daemonise),
		SCENARIO(record_and_exec),
		SCENARIO(thread_churn),
		SCENARIO(live_threads),
		SCENARIO(cancelled),
		SCENARIO(exit_beside_a_thread),
		SCENARIO(destructors),
	};

	return play(argc, argv, scenarios, ARRAY_SIZE(scenarios));
}
