/*
 * Scopes over 10,000 paths, with work between them. The order is made up to be like a program's:
 * depth first through a call tree, in which a few callees take most of the calls.
 */
#include <cyclestat.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/bench/loops.h"
#include "tests/bench/race.h"

#ifdef WITH_HDR
#include <hdr/hdr_histogram.h>
#endif

#define FAN_OUT 10
#define LEVELS 4 /* 11,110 paths */
#define STATS_PER_LEVEL (MANY_STATS / LEVELS)
#define CALLS_PER_CALL 3

struct bench_inputs inputs;

static size_t next_choice;

/* Gives the callee's number among the paths of its level. */
static unsigned choose_callee(unsigned caller)
{
	return caller * FAN_OUT + inputs.choices[next_choice++ % SCRIPT_LENGTH];
}

/* NOLINTBEGIN(misc-no-recursion,bugprone-macro-parentheses) */
#define CALL_TREE(name, before, after)                                            \
	static void name##_call(unsigned path, unsigned level)                    \
	{                                                                         \
		unsigned stat = level * STATS_PER_LEVEL + path % STATS_PER_LEVEL; \
		before;                                                           \
		some_work(stat);                                                  \
		for (int i = 0; level + 1 < LEVELS && i < CALLS_PER_CALL; i++)    \
			name##_call(choose_callee(path), level + 1);              \
		after;                                                            \
	}                                                                         \
	static LOOP(name, name##_call(choose_callee(0), 0))

CALL_TREE(untimed, , )
CALL_TREE(stamped, uint64_t start = timer_read(), KEEP(timer_read() - start))
CALL_TREE(scoped, struct cyclestat_span span;
	  cyclestat_enter(&span, inputs.stats[stat]), cyclestat_leave(&span))
#ifdef WITH_HDR
CALL_TREE(with_hdr, uint64_t start = timer_read(),
	  hdr_record_value(inputs.histograms[stat], (int64_t)(timer_read() - start)))
#else
#define with_hdr NULL
#endif
/* NOLINTEND(misc-no-recursion,bugprone-macro-parentheses) */

int main(void)
{
	struct way ways[] = {
		{ .name = "two counter reads", .run = stamped },
		{ .name = "the work alone", .run = untimed },
		{ .name = "scope", .run = scoped },
		{ .name = "HdrHistogram_c, one for each stat", .run = with_hdr },
		{ 0 },
	};

	for (size_t i = 0; i < SCRIPT_LENGTH; i++)
		inputs.choices[i] = (uint16_t)(FAN_OUT * drand48() * drand48());
	for (size_t i = 0; i < MANY_STATS; i++) {
		char name[32];

		(void)snprintf(name, sizeof(name), "stat %zu", i);
		inputs.stats[i] = cyclestat_get(name);
#ifdef WITH_HDR
		hdr_init(1, INT64_MAX / 2, 2, &inputs.histograms[i]);
#endif
	}
	scoped(SCRIPT_LENGTH);
	race(ways, 1);
	print_ways("40 nested calls, in a tree of 11,110 paths", ways);
	print_target(&ways[2], &ways[3], &ways[1], 1);
	return 0;
}
