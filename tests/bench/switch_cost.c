/* What the BPF programs add to a context switch between two processes that they do not follow. */
#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "bpf/sched.h"
#include "bpf/sched.skel.h"
#include "common/clock/timer.h"

#define ROUNDS 201
#define TRIPS 4000
#define FOLLOWED 1000

static int to_partner[2], from_partner[2];

static void start_partner(void)
{
	cpu_set_t cpus;
	char byte;

	CPU_ZERO(&cpus);
	CPU_SET((size_t)sched_getcpu(), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) || pipe(to_partner) || pipe(from_partner))
		err(1, "cannot set up");
	if (fork())
		return;
	close(to_partner[1]);
	while (read(to_partner[0], &byte, 1) == 1 && write(from_partner[1], &byte, 1) == 1)
		;
	_exit(0);
}

static double switch_ns(void)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC);
	char byte = 0;

	for (int i = 0; i < TRIPS; i++)
		if (write(to_partner[1], &byte, 1) != 1 || read(from_partner[0], &byte, 1) != 1)
			err(1, "the partner has gone");
	return (double)(clock_ns(CLOCK_MONOTONIC) - start) / (2 * TRIPS);
}

static int ascending(const void *a, const void *b)
{
	const double *left = a, *right = b;

	return (*left > *right) - (*left < *right);
}

static double median(double *values)
{
	qsort(values, ROUNDS, sizeof(*values), ascending);
	return values[ROUNDS / 2];
}

int main(void)
{
	double detached[ROUNDS], ratios[ROUNDS];

	start_partner();
	libbpf_set_print(NULL);

	/* Through a daemon, each round would wait a second for the programs to be detached. */
	struct sched_bpf *bpf = sched_bpf__open_and_load();

	if (!bpf)
		return puts("skipped: loading BPF programs needs root") < 0;
	for (__u32 i = 0; i < FOLLOWED; i++) {
		bpf->bss->filters
			.processes[sched_process_filter_index((__u32)getpid() + 1000 + i)] = 1;
		bpf->bss->filters.tasks[sched_task_filter_index(i)] = 1;
	}
	for (int round = 0; round < ROUNDS; round++) {
		detached[round] = switch_ns();
		if (sched_bpf__attach(bpf))
			err(1, "cannot attach");
		ratios[round] = switch_ns() / detached[round];
		sched_bpf__detach(bpf);
	}
	sched_bpf__destroy(bpf);

	double ratio = median(ratios);

	printf("A context switch between other processes, through pipes on one CPU\n");
	printf("  %.0f ns with the programs detached\n", median(detached));
	printf("  %-6s %.3f (at most 1.05) times that with them attached\n",
	       ratio <= 1.05 ? "met" : "MISSED", ratio);
	return 0;
}
