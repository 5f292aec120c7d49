/* cyclestatctl status: what the daemon can measure here, and what would let it measure more. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "common/abi/message.h"
#include "common/report/table.h"
#include "ctl/client.h"
#include "ctl/status/advice.h"
#include "ctl/status/bpf_cost.h"
#include "ctl/status/check.h"
#include "ctl/status/machine.h"
#include "ctl/verbs.h"

#define LINE_WIDTH 80
#define SUBJECTS_MAX (CLK_COUNT + EVENT_TYPES_MAX + 2)

static const char usage[] =
	"Usage: cyclestatctl status [--check]\n"
	"Says which clocks and events work here, and why others do not.\n\n"
	"  --check  also test each clock against known work and the kernel's count\n";

/* Things that do not work, to be explained once for all that share a cause. */
struct problems {
	struct {
		const char *name;
		struct advice advice;
	} all[SUBJECTS_MAX];
	size_t count;
};

static void add_problem(struct problems *problems, const char *name, struct advice advice)
{
	if (!advice.cause)
		return;
	problems->all[problems->count].name = name;
	problems->all[problems->count++].advice = advice;
}

/* Prints a word of a list that starts at `*column`, or on a new line if it does not fit. */
static void print_listed(const char *word, bool is_first, size_t *column)
{
	bool fits = *column + strlen(word) + 3 <= LINE_WIDTH;

	printf("%s%s", is_first ? "" : fits ? ", " : ",\n", word);
	*column = (fits ? *column : 0) + strlen(word) + 2;
}

static void print_problems(struct problems *problems)
{
	for (size_t first = 0; first < problems->count; first++) {
		struct advice advice = problems->all[first].advice;
		size_t column = 0;

		if (!advice.cause)
			continue;
		for (size_t i = first; i < problems->count; i++) {
			if (problems->all[i].advice.cause != advice.cause)
				continue;
			print_listed(problems->all[i].name, i == first, &column);
			problems->all[i].advice.cause = NULL;
		}
		printf("\n  Cause:  %s\n  Remedy: %s\n\n", advice.cause, advice.remedy);
	}
}

/* Cycles are never turned into time. */
static struct formatted reading(enum clock_id id, const struct clock_info *clock, uint32_t value)
{
	if (clock_counts_cycles(id) || !clock->hz)
		return format_join(format_count(value).text, value == 1 ? " cycle" : " cycles");
	return format_ns(value * 1e9 / (double)clock->hz);
}

static struct formatted cost(uint32_t ns)
{
	return ns ? format_ns(ns) : (struct formatted){ "" };
}

static const char *clock_state(const struct message_features *features, enum clock_id id)
{
	const struct support *support = &features->clocks[id].support;

	if (id == features->default_clock)
		return id == features->set_clock ? "default, as set" : "default";
	if (!support->usable)
		return "unavailable";
	return support->cause ? "on request" : "available";
}

static void print_clocks(struct table *table, const struct message_features *features,
			 struct problems *problems)
{
	const char *timer = features->has_timer ? "timer" : "CLOCK_MONOTONIC";

	table_begin(table, "<clock|<state|<source|read cost|switch cost|thread cost|empty "
			   "region|resolution|rate");
	for (enum clock_id id = CLK_CYCLES; id < CLK_COUNT; id++) {
		const struct clock_info *clock = &features->clocks[id];
		const char *pmu = clock->support.by_read ? "PMU, by read(2)" : "PMU";
		bool is_pmu = clock_counts_cycles(id);

		add_problem(problems, clock_names[id], advise_on_counter(clock->support));
		table_text(table, clock_names[id]);
		table_text(table, clock_state(features, id));
		if (!clock->support.usable) {
			table_skip(table, 7);
			continue;
		}
		table_text(table, is_pmu ? pmu : timer);
		table_number(table, format_ns(clock->read_ps / 1e3));
		table_number(table, cost(clock->switch_ns));
		table_number(table, cost(clock->thread_ns));
		table_number(table, clock->overhead ? reading(id, clock, clock->overhead)
						    : (struct formatted){ "under a step" });
		table_number(table, reading(id, clock, clock->resolution));
		table_text(table,
			   is_pmu ? ""
				  : format_join(format_scaled((double)clock->hz).text, "Hz").text);
	}
	table_end(table);
	if (!features->has_timer)
		puts("This CPU has no timer that programs can read and the kernel trusts.\n");
}

static void print_events(const struct message_features *features, struct problems *problems)
{
	bool has_pmu = features->clocks[CLK_CYCLES_USER].support.cause != CAUSE_NO_PMU;

	for (int by_read = 0; by_read < 2; by_read++) {
		size_t column = 0;

		for (size_t i = 0; i < features->event_count && i < event_type_count; i++) {
			const struct support *event = &features->events[i];

			if (!event->usable || event->by_read != by_read)
				continue;
			if (!column)
				printf("Events that cost %s system call to read:\n",
				       by_read ? "a" : "no");
			print_listed(event_types[i].name, !column, &column);
		}
		if (column)
			puts("\n");
	}
	for (size_t i = 0; i < features->event_count && i < event_type_count; i++) {
		const char *name = event_types[i].name;

		add_problem(problems, !strcmp(name, "cycles") ? "cycles as an event" : name,
			    advise_on_event(features->events[i], has_pmu));
	}
}

static void print_off_cpu(const struct message_features *features, struct problems *problems)
{
	if (!features->clocks[CLK_CPUTICKS].support.usable)
		puts("Time off the CPU is not measured: that needs what cputicks needs.\n");
	else if (features->bpf.usable)
		puts("Time off the CPU is measured, and BPF tells waiting from sleeping.\n");
	else
		puts("Time off the CPU is measured, but only BPF tells waiting from sleeping.\n");
	add_problem(problems, "BPF", advise_on_bpf(features->bpf));
}

static void print_collector(const char *directory, const struct daemon_status *status)
{
	printf("cyclestatd is running in %s.\n", directory);
	printf("Processes: %s running, %s exited. Programs with earlier totals: %s.\n",
	       format_count(status->running).text, format_count(status->exited).text,
	       format_count(status->programs).text);
	for (size_t i = 0; i < REFUSAL_COUNT; i++)
		if (status->refused[i])
			printf("%s %s.\n", format_count(status->refused[i]).text, refusal_texts[i]);
	putchar('\n');
}

int verb_status(int argc, char **argv)
{
	if (argc == 2 && (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")))
		return fputs(usage, stdout) < 0;

	bool checks = argc > 1 && !strcmp(argv[1], "--check");

	if (argc > 1 + checks) {
		warnx("status takes only --check, but got '%s'", argv[1 + checks]);
		return EXIT_USAGE;
	}

	const char *directory = runtime_dir();
	struct message_features features;
	struct daemon_status status;
	int error = client_status(directory, &status);

	if (!error)
		error = client_features(directory, &features);
	if (error) {
		client_explain(directory, error);
		return EXIT_FAILURE;
	}

	struct problems problems = { 0 };
	struct table table = { .out = stdout };

	if (checks)
		print_machine();
	if (features.bpf.usable)
		bpf_cost_measure(directory, &features.clocks[CLK_CPUTICKS]);
	print_collector(directory, &status);
	print_clocks(&table, &features, &problems);
	print_events(&features, &problems);
	print_off_cpu(&features, &problems);
	add_problem(&problems, "uprobes for attach", advise_on_lockdown(kernel_is_locked_down()));
	print_problems(&problems);
	return table_finish(&table) || (checks && !check_clocks(&features)) ? EXIT_FAILURE
									    : EXIT_SUCCESS;
}
