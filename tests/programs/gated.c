/*
 * Work for diff to judge.
 *   gated requests SLEEP_US   each request computes, and then sleeps unless that is 0
 *   gated batches BYTES       the same bytes at the same cost each, in calls of that many
 *   gated steps               as many steps in each of ten calls as standard input says
 *   gated plain STEPS         the same with no stat, for attach
 */
#include <cyclestat.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CALLS 10
#define REQUEST_STEPS 300000
#define BYTES 3000000

void compute(unsigned long steps);

__attribute__((noinline)) void compute(unsigned long steps)
{
	for (unsigned long x = 1, i = 0; i < steps; i++) {
		x = x * x + i;
		__asm__ volatile("" : "+r"(x));
	}
}

static void serve(unsigned long steps, unsigned long sleep_us)
{
	for (int i = 0; i < CALLS; i++) {
		CYCLESTAT_SCOPE("request");

		compute(steps);
		if (sleep_us)
			usleep((useconds_t)sleep_us);
	}
}

static void sum_in_batches(unsigned long size)
{
	struct cyclestat *sum = cyclestat_get_work("sum", "byte");

	for (unsigned long done = 0; done < BYTES; done += size) {
		struct cyclestat_span span = cyclestat_begin(sum);

		compute(size);
		cyclestat_end_work(&span, size);
	}
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	unsigned long number = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
	char line[32];

	if (!strcmp(mode, "requests"))
		serve(REQUEST_STEPS, number);
	else if (!strcmp(mode, "batches") && number)
		sum_in_batches(number);
	else if (!strcmp(mode, "steps") && fgets(line, sizeof(line), stdin))
		serve(strtoul(line, NULL, 10), 0);
	else if (!strcmp(mode, "plain"))
		for (int i = 0; i < CALLS; i++)
			compute(number);
	else
		errx(EXIT_FAILURE, "no such mode, or no input");
	return EXIT_SUCCESS;
}
