/* What a tag costs, and how long a slow call takes to end, its capture included. */
#include <cyclestat.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/abi/names.h"
#include "common/base/saturate.h"
#include "tests/bench/loops.h"
#include "tests/bench/race.h"

/* The first ones get new memory. Later ones take the place of another. */
#define FIRST_CAPTURES 20
#define CAPTURES 150

/* clang-format off */
static LOOP(text_tag, cyclestat_tag("GET /orders/1234?expand=customer"))
static LOOP(number_tag, cyclestat_tag_number((uint64_t)i))

static void race_tags(void)
/* clang-format on */
{
	CYCLESTAT_SCOPE("tagged");
	struct way ways[] = {
		{ .name = "cyclestat_tag, 32 bytes", .run = text_tag },
		{ .name = "cyclestat_tag_number", .run = number_tag },
		{ 0 },
	};

	race(ways, 1);
	print_ways("A tag (at most 10 ns)", ways);
}

/* Gives the time that leaving it took. */
static uint64_t request(struct cyclestat *stat, int scopes_inside, uint64_t work_ns)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC), end;
	struct cyclestat_span scope;

	cyclestat_enter(&scope, stat);
	cyclestat_tag_number(start);
	while (scopes_inside--) {
		CYCLESTAT_SCOPE("inside");
	}
	do
		end = clock_ns(CLOCK_MONOTONIC);
	while (end - start < work_ns);
	cyclestat_leave(&scope);
	return clock_ns(CLOCK_MONOTONIC) - end;
}

static int compare(const void *a, const void *b)
{
	return compare_u64(*(const uint64_t *)a, *(const uint64_t *)b);
}

static double median_us(uint64_t *ns, size_t count)
{
	qsort(ns, count, sizeof(*ns), compare);

	uint64_t median = ns[count / 2];

	return (double)median / 1000;
}

/* Each is longer than the last, so that it wins a place. */
static void time_captures(int count)
{
	struct cyclestat *stat = cyclestat_get("request");
	uint64_t ns[CAPTURES];

	for (uint64_t i = 0; i < CAPTURES; i++) {
		for (int usual = 0; usual < 1000; usual++)
			request(stat, 0, 0);
		ns[i] = request(stat, count, 1000000 + 40000 * i);
	}

	double later = median_us(ns + CAPTURES / 2, CAPTURES / 2);

	printf("  %-6s %.2f us (at most 2): with %d scopes inside; a thread's first ones %.2f us\n",
	       later <= 2 ? "met" : "MISSED", later, count, median_us(ns, FIRST_CAPTURES));
}

int main(void)
{
	static const int sizes[] = { 10, 100, 1000 };

	race_tags();
	puts("\nLeaving a slow call");
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		(void)fflush(stdout);
		/* A child starts with no captures. */
		if (!fork()) {
			time_captures(sizes[i]);
			exit(0);
		}
		wait(NULL);
	}
	return 0;
}
