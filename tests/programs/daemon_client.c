/* Programs for the daemon to collect from. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

#include "common/abi/segment.h"
#include "tests/programs/scenario.h"

static void record(long count, uint64_t value)
{
	struct cyclestat *stat = cyclestat_get_values("v", "things");

	while (count--)
		cyclestat_record(stat, value);
}

static void brief(void)
{
	record(number_argument(), 7);
}

/* Records so many ones at once, so many twos at the first SIGUSR1, and so on until SIGTERM. */
static void steps(void)
{
	sigset_t signals;
	uint64_t step = 1;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	do
		record(number_argument(), step++);
	while (sigwaitinfo(&signals, NULL) != SIGTERM);
}

/* Each records three samples, and every seventh is killed. */
static void children(void)
{
	for (long i = 0; i < number_argument(); i++) {
		pid_t child = fork();

		REQUIRE(child >= 0);
		if (!child) {
			record(3, (uint64_t)i);
			if (i % 7 == 0)
				raise(SIGKILL);
			_exit(0);
		}
		waitpid(child, NULL, 0);
	}
}

static void record_stats(long first, long count, uint64_t bins)
{
	for (long i = first; i < first + count; i++) {
		char name[32];

		snprintf(name, sizeof(name), "stat %ld", i);

		struct cyclestat *stat = cyclestat_get_values(name, "things");

		for (uint64_t value = 0; value < bins; value++)
			cyclestat_record(stat, value);
	}
}

/* So many stats of 100 samples, which no other process has. */
static void wide(void)
{
	record_stats(getpid() * 10000L, number_argument(), 100);
}

static void wide_and_waits(void)
{
	wide();
	announce("recorded");
	pause();
}

/* Its segment grows for as long as anyone looks. */
static void grows(void)
{
	for (long i = 0; i < 4000; i++) {
		record_stats(i, 1, 100);
		usleep(100);
	}
}

static void timed(void)
{
	time_regions("region", 10);
}

static void execs(void)
{
	record(5, 7);
	execlp("sleep", "sleep", "100", NULL);
}

static struct segment_header *find_own_segment(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512];
	void *start = NULL;

	REQUIRE(maps);
	while (!start && fgets(line, sizeof(line), maps))
		if (strstr(line, "memfd:cyclestat:") && strstr(line, " rw-s "))
			sscanf(line, "%p", &start);
	fclose(maps);
	REQUIRE(start);
	return start;
}

static void scribbles(void)
{
	record_stats(0, 50, 1000);

	struct segment_header *header = find_own_segment();
	size_t used = header->used;

	await("scribble");
	for (long round = 0; round < 300; round++, usleep(1000))
		((volatile uint32_t *)header)[100 + (size_t)random() % (used / 4 - 100)] =
			(uint32_t)random() % (uint32_t)used;
	header->stats = 3;
	announce("scribbled");
	pause();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(brief), SCENARIO(steps),	   SCENARIO(children),
		SCENARIO(wide),	 SCENARIO(wide_and_waits), SCENARIO(grows),
		SCENARIO(timed), SCENARIO(execs),	   SCENARIO(scribbles),
	};

	return play(argc, argv, scenarios, ARRAY_SIZE(scenarios));
}
