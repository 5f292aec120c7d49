/* What a region costs, beside the bare counter reads and the peers: region PLUGIN */
#include <cyclestat.h>
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/bench/peers.h"
#include "tests/bench/race.h"

#ifdef WITH_HDR
#include <hdr/hdr_histogram.h>
#endif

#define WAY(title, function)                       \
	{                                          \
		.name = (title), .run = (function) \
	}

struct bench_inputs inputs;

static void *plugin;
static struct peers peers;

/* A peer that is not installed has no loop. */
static loop *optional(void *object, const char *name)
{
	return (loop *)dlsym(object, name);
}

static void make_inputs(void)
{
	for (size_t i = 0; i < SCRIPT_LENGTH; i++) {
		inputs.values[i] = (uint64_t)(200 + lrand48() % 800) << lrand48() % 6;
		inputs.choices[i] = (uint16_t)(lrand48() % MANY_STATS);
	}
	for (size_t i = 0; i < MANY_STATS; i++) {
		char name[32];

		(void)snprintf(name, sizeof(name), "stat %zu", i);
		inputs.stats[i] = cyclestat_get(name);
#ifdef WITH_HDR
		hdr_init(1, INT64_MAX / 2, 2, &inputs.histograms[i]); /* 1% too */
#endif
	}
	/* Made far apart, so that they share no cache line. */
	inputs.own_histograms[0] = inputs.histograms[0];
	inputs.own_histograms[1] = inputs.histograms[MANY_STATS / 2];
	inputs.counter = cyclestat_get_counter("counter");
	inputs.count_by_call = (void (*)(void))dlsym(plugin, "count_by_call");
}

static void race_empty(int threads)
{
	enum {
		FLOOR,
		SCOPE,
		SPAN,
		IN_PLUGIN,
		IN_CXX,
		HDR,
		HDR_PLUGIN,
		HDR_CXX,
		HDR_ATOMIC,
		PAPI
	};
	struct way ways[] = {
		WAY("two counter reads", stamps),
		WAY("scope", scope),
		WAY("span", span),
		WAY("scope in a plug-in", optional(plugin, "scope")),
		WAY("scope in C++", cxx_scope),
		WAY("HdrHistogram_c, one for each thread", optional(RTLD_DEFAULT, "hdr")),
		WAY("HdrHistogram_c in a plug-in", optional(plugin, "hdr")),
		WAY("HdrHistogram_c in C++, shared", optional(RTLD_DEFAULT, "cxx_hdr")),
		WAY("HdrHistogram_c, atomic", optional(RTLD_DEFAULT, "hdr_atomic")),
		WAY("PAPI_get_virt_cyc", peers.papi),
		WAY("cyclestat_now and _record", now_and_record),
		WAY("static counters", peers.static_counters),
		WAY("Orc's profiler", peers.orc),
		WAY("prometheus-cpp", optional(RTLD_DEFAULT, "prometheus_cpp")),
		WAY("PCP MMV interval", peers.mmv),
		WAY("LTTng-UST", peers.lttng),
		{ 0 },
	};

	race(ways, threads);
	print_ways(threads == 1 ? "An empty region" : "An empty region, two threads on one stat",
		   ways);
	for (int way = SCOPE; way <= IN_CXX; way++)
		print_target(&ways[way], &ways[FLOOR], NULL, 1.15);
	print_target(&ways[SCOPE], &ways[PAPI], NULL, 1.0 / 50);
	if (threads == 1) {
		print_target(&ways[IN_PLUGIN], &ways[HDR_PLUGIN], NULL, 1);
		print_target(&ways[IN_CXX], &ways[HDR_CXX], NULL, 1);
	} else {
		print_target(&ways[SCOPE], &ways[HDR_ATOMIC], NULL, 1.0 / 3);
	}
}

static void race_work(int threads)
{
	enum {
		FLOOR,
		WORK,
		SCOPE,
		HDR
	};
	struct way ways[] = {
		WAY("two counter reads", stamps_work),
		WAY("the work alone", work),
		WAY("scope", scope_work),
		WAY("HdrHistogram_c, one for each thread", optional(RTLD_DEFAULT, "hdr_work")),
		WAY("HdrHistogram_c, atomic", optional(RTLD_DEFAULT, "hdr_atomic_work")),
		WAY("span", span_work),
		{ 0 },
	};

	race(ways, threads);
	print_ways(threads == 1 ? "A region with work in it"
				: "A region with work in it, two threads on one stat",
		   ways);
	print_target(&ways[SCOPE], &ways[HDR], &ways[WORK], 1.1);
}

static void race_pair(const char *title, struct way peer, struct way ours, double at_most)
{
	struct way ways[] = { peer, ours, { 0 } };

	if (!peer.run)
		return;
	race(ways, 1);
	print_ways(title, ways);
	print_target(&ways[1], &ways[0], NULL, at_most);
}

#define RACE_PAIR(title, peer, ours, at_most) \
	race_pair(title, (struct way)peer, (struct way)ours, at_most) /* NOLINT: initialisers */

static void race_other_calls(void)
{
	RACE_PAIR("Regions over 1,000 stats in random order",
		  WAY("HdrHistogram_c", optional(RTLD_DEFAULT, "many_hdr")),
		  WAY("span", many_spans), 1);
	RACE_PAIR("Recording a value",
		  WAY("HdrHistogram_c, atomic", optional(RTLD_DEFAULT, "hdr_record_atomic")),
		  WAY("cyclestat_record", record), 0.5);
	RACE_PAIR("A lap", WAY("one counter read", stamp), WAY("cyclestat_lap", lap), 1.3);
	RACE_PAIR("A counter", WAY("thread-local, inline", plain_count),
		  WAY("cyclestat_count", count), 2);
	RACE_PAIR("A counter", WAY("thread-local, in a library", called_count),
		  WAY("cyclestat_count", count), 2);
}

int main(int argc, char **argv)
{
	struct cyclestat_figures figures;

	if (argc != 2)
		errx(2, "usage: region PLUGIN");
	plugin = dlopen(argv[1], RTLD_NOW);
	if (!plugin)
		errx(1, "%s", dlerror());
	make_inputs();
	span(1);
	cyclestat_read(inputs.stats[0], &figures);
	if (!figures.clock) {
		RACE_PAIR("A scope with CYCLESTAT=off", WAY("two counter reads", stamps),
			  WAY("scope", scope), 0.1);
		RACE_PAIR("A span with CYCLESTAT=off", WAY("two counter reads", stamps),
			  WAY("span", span), 0.1);
		return 0;
	}
	printf("clock: %s\n", figures.clock);
	peers = peers_set_up();
	race_empty(1);
	race_empty(2);
	race_work(1);
	race_work(2);
	race_other_calls();
	return 0;
}
