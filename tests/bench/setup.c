/* What happens once for a name, a thread or a program: setup PLAIN PROFILED LIBRARY RATIO */
#include <cyclestat.h>
#include <err.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/bench/race.h"

#define FEW_NAMES 10
#define MANY_NAMES 4096
#define SIZED_STATS 1000

static char names[MANY_NAMES][32];
static char *plain_program, *profiled_program, *library;

static void look_up(long times, unsigned long among)
{
	for (unsigned long i = 0; i < (unsigned long)times; i++)
		cyclestat_get(names[(i * 2654435761U >> 8) % among]);
}

static void look_up_few(long times)
{
	look_up(times, FEW_NAMES);
}

static void look_up_many(long times)
{
	look_up(times, MANY_NAMES);
}

/* The few are timed before the rest exist. */
static void race_look_up(void)
{
	struct way few[] = { { .name = "among 10", .run = look_up_few }, { 0 } };
	struct way many[] = { { .name = "among 4,096", .run = look_up_many }, { 0 } };

	for (int i = 0; i < MANY_NAMES; i++)
		(void)snprintf(names[i], sizeof(names[i]), "module/function_%04d", i);
	race(few, 1);
	for (int i = 0; i < MANY_NAMES; i++)
		cyclestat_get(names[i]);
	race(many, 1);
	print_ways("cyclestat_get of an existing name", (struct way[]){ few[0], many[0], { 0 } });
	print_target(many, few, NULL, 2);
}

static void *do_nothing(void *unused)
{
	return unused;
}

static void *take_a_sample(void *unused)
{
	CYCLESTAT_SCOPE("first");
	return unused;
}

static void start_threads(long times, void *(*body)(void *))
{
	for (pthread_t thread; times > 0; times--)
		if (pthread_create(&thread, NULL, body, NULL) || pthread_join(thread, NULL))
			errx(1, "cannot start a thread");
}

static void idle_threads(long times)
{
	start_threads(times, do_nothing);
}

static void sampling_threads(long times)
{
	start_threads(times, take_a_sample);
}

static void race_threads(void)
{
	struct way ways[] = { { .name = "create and join", .run = idle_threads },
			      { .name = "the same with one sample", .run = sampling_threads },
			      { 0 } };

	race(ways, 1);
	print_ways("A new thread", ways);
	print_target(&ways[1], &ways[0], NULL, 1.4);
}

static void run_program(long times, char *path)
{
	int status;

	for (pid_t pid; times > 0; times--)
		if (posix_spawn(&pid, path, NULL, NULL, (char *[]){ path, NULL }, environ) ||
		    waitpid(pid, &status, 0) < 0 || status)
			errx(1, "cannot run %s", path);
}

static void run_plain(long times)
{
	run_program(times, plain_program);
}

/* The library is found with no search, as an installed one is in the dynamic linker's cache. */
static void run_profiled(long times)
{
	setenv("LD_PRELOAD", library, 1);
	run_program(times, profiled_program);
	unsetenv("LD_PRELOAD");
}

static void race_programs(double at_most)
{
	struct way ways[] = { { .name = "compiled out", .run = run_plain },
			      { .name = "with one region", .run = run_profiled },
			      { 0 } };

	race(ways, 1);
	print_ways("A short program", ways);
	print_target(&ways[1], &ways[0], NULL, at_most);
}

/* Rss would count a page twice where the segment is mapped twice. */
static double resident_kib(void)
{
	FILE *file = fopen("/proc/self/smaps_rollup", "re");
	char line[128] = "";

	if (!file)
		err(1, "/proc/self/smaps_rollup");
	while (strncmp(line, "Pss:", strlen("Pss:")) != 0)
		if (!fgets(line, sizeof(line), file))
			err(1, "/proc/self/smaps_rollup");
	(void)fclose(file);
	return strtod(line + strlen("Pss:"), NULL);
}

/* Each stat's values spread over a factor of 256. */
static void *fill_stats(void *unused)
{
	for (int i = 0; i < SIZED_STATS; i++)
		for (int sample = 0; sample < 1000; sample++)
			cyclestat_record(cyclestat_get(names[i]),
					 (uint64_t)(1024 + lrand48() % 1024) << lrand48() % 8);
	return unused;
}

static void measure_memory(void)
{
	double before = resident_kib();

	start_threads(1, fill_stats);

	double first = resident_kib();

	start_threads(10, fill_stats);

	double each = (first - before) / SIZED_STATS;

	printf("\nResident memory\n  %-6s %.1f KiB (at most 8) per thread and stat\n",
	       each <= 8 ? "met" : "MISSED", each);
	printf("  %.0f KiB more after ten further such threads, one after another\n",
	       resident_kib() - first);
}

int main(int argc, char **argv)
{
	if (argc != 5)
		errx(2, "usage: setup PLAIN PROFILED LIBRARY RATIO");
	plain_program = argv[1];
	profiled_program = argv[2];
	library = argv[3];
	race_programs(strtod(argv[4], NULL));
	race_threads();
	race_look_up();
	measure_memory();
	return 0;
}
