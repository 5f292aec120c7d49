/*
 * Regions that leave the CPU. Each scenario prints how long the kernel says that they waited: as
 * read inside them, and around them all.
 */
#include <inttypes.h>
#include <stdio.h>

#include "tests/programs/scenario.h"

static uint64_t kernel_wait_ns(void)
{
	char text[128] = "";
	int fd = open("/proc/thread-self/schedstat", O_RDONLY);

	REQUIRE(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	return strtoull(strchr(text, ' '), NULL, 10);
}

/* Times the same work on the thread's clock, as `name`, and as elapsed time. */
static void run_regions(const char *name, uint64_t work_us, useconds_t sleep_us)
{
	struct cyclestat *on_cpu = cyclestat_get(name);
	char elapsed_name[32];

	snprintf(elapsed_name, sizeof(elapsed_name), "%s elapsed", name);

	struct cyclestat *elapsed = cyclestat_get_elapsed(elapsed_name);

	await_daemon();
	time_regions("set-up", 1);

	uint64_t before = kernel_wait_ns(), inside = 0;

	for (int i = 0; i < 15; i++) {
		struct cyclestat_span outer = cyclestat_begin(elapsed);
		struct cyclestat_span inner = cyclestat_begin(on_cpu);
		uint64_t at_start = kernel_wait_ns();

		compute_us(work_us);
		if (sleep_us)
			usleep(sleep_us);
		inside += kernel_wait_ns() - at_start;
		cyclestat_end(&inner);
		cyclestat_end(&outer);
	}
	printf("%" PRIu64 " %" PRIu64 "\n", inside, kernel_wait_ns() - before);
}

static void sleepy(void)
{
	run_regions("work", 1000, 20000);
}

static void busy(void)
{
	run_regions("work", 10000, 0);
}

static void first_region(void)
{
	CYCLESTAT_SCOPE("first");
	compute_us(1000);
	usleep(50000);
}

static void *sleepy_thread(void *unused)
{
	sleepy();
	return unused;
}

static void late_thread(void)
{
	time_regions("early", 1);
	usleep(100000);
	in_threads(1, sleepy_thread, NULL);
}

/* Keeps recording meanwhile, since that is when the library looks for a daemon. */
static void sleepy_when_told(void)
{
	time_regions("early", 1);
	announce("started");
	await("restarted");
	while (access("go", F_OK) != 0) {
		CYCLESTAT_SCOPE("meanwhile");
		usleep(2000);
	}
	sleepy();
}

static pthread_barrier_t all_started;

static void *nap_when_all_have_started(void *unused)
{
	pthread_barrier_wait(&all_started);

	CYCLESTAT_SCOPE("nap");

	usleep(20000);
	return unused;
}

/* Its threads' ids fall, as they can once a PID namespace's have wrapped around. For guests. */
static void falling_tids(void)
{
	pthread_t threads[8];

	pthread_barrier_init(&all_started, NULL, ARRAY_SIZE(threads));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		int last_pid = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);

		REQUIRE(dprintf(last_pid, "%zu", 900 - 100 * i) > 0 && close(last_pid) == 0);
		REQUIRE(pthread_create(&threads[i], NULL, nap_when_all_have_started, NULL) == 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(sleepy),      SCENARIO(busy),	       SCENARIO(first_region),
		SCENARIO(late_thread), SCENARIO(falling_tids), SCENARIO(sleepy_when_told),
	};

	return play(argc, argv, scenarios, ARRAY_SIZE(scenarios));
}
