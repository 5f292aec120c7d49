/*
 * every_kind MICROSECONDS [HZ]: records a stat of each kind, with 100 requests of about that
 * length. Given HZ, it passes for a program on a machine whose timer has that rate. With
 * LINGER in its environment, it stops itself before it exits. Given - for MICROSECONDS, it reads
 * the requests' lengths from standard input, one to a line.
 */
#include <cyclestat.h>
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/abi/segment.h"

#define REQUESTS 100

static struct segment_header *find_segment(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512];

	while (maps && fgets(line, sizeof(line), maps)) {
		if (strstr(line, " rw-s 00000000 ") && strstr(line, "memfd:cyclestat")) {
			fclose(maps);
			return (void *)(uintptr_t)strtoull(line, NULL, 16);
		}
	}
	errx(EXIT_FAILURE, "no segment is mapped");
}

static void handle(void)
{
	CYCLESTAT_SCOPE("handle");
	struct cyclestat *pool = cyclestat_get_pool("buffers");

	cyclestat_count(cyclestat_get_counter("hits"), 3);
	cyclestat_record(cyclestat_get_values("size", "bytes"), 1000);
	cyclestat_allocated(pool, 64);
	cyclestat_freed(pool, 48);
}

static void record_around(struct cyclestat *request, uint64_t ticks)
{
	for (uint64_t i = 1; i < REQUESTS; i++)
		cyclestat_record(request, ticks / 2 + ticks * i / REQUESTS);
}

static void record_input(struct cyclestat *request, uint64_t hz)
{
	char line[64];

	while (fgets(line, sizeof(line), stdin))
		cyclestat_record(request, (uint64_t)(strtod(line, NULL) * (double)hz / 1e6));
}

int main(int argc, char **argv)
{
	struct cyclestat *request = cyclestat_get_elapsed("request");
	struct cyclestat_span nap = cyclestat_begin(cyclestat_get("nap"));
	struct cyclestat_figures figures;

	usleep(2000);
	cyclestat_end(&nap);
	cyclestat_end(&nap); /* a counted misuse */

	/* The first sample tells the timer's rate, so that the others can be made up. */
	cyclestat_record(request, 0);
	if (argc < 2 || cyclestat_read(request, &figures))
		return EXIT_FAILURE;
	if (argc > 2)
		figures.hz = find_segment()->timer_hz = strtoull(argv[2], NULL, 10);

	if (strcmp(argv[1], "-") != 0)
		record_around(request, strtoull(argv[1], NULL, 10) * figures.hz / 1000000);
	else
		record_input(request, figures.hz);
	for (int i = 0; i < REQUESTS; i++)
		handle();
	if (getenv("LINGER"))
		raise(SIGSTOP);
	return EXIT_SUCCESS;
}
