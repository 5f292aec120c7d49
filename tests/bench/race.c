#include "tests/bench/race.h"

#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock/timer.h"

#define BATCH_NS 2000000

/* The second thread runs whichever way is posted, until NULL is. */
static struct {
	pthread_t thread;
	pthread_barrier_t barrier;
	const struct way *way;
	int at_start;
	cpu_set_t allowed;
} partner;

static double time_batch(const struct way *way)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC);

	way->run(way->times);
	return (double)(clock_ns(CLOCK_MONOTONIC) - start);
}

/* Waking from a barrier takes long enough for one thread to run alone. */
static void start_together(void)
{
	int arrived = __atomic_add_fetch(&partner.at_start, 1, __ATOMIC_SEQ_CST);

	while (arrived % 2 && __atomic_load_n(&partner.at_start, __ATOMIC_SEQ_CST) == arrived)
		continue;
}

/* The scheduler would often run both on one CPU. */
static void pin(int rank)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &partner.allowed) && rank-- == 0)
			CPU_SET(cpu, &one);
	if (sched_setaffinity(0, sizeof(one), &one) < 0)
		errx(1, "two threads need two CPUs");
}

static void *run_partner(void *unused)
{
	pin(1);
	while (pthread_barrier_wait(&partner.barrier), partner.way) {
		start_together();
		time_batch(partner.way);
		pthread_barrier_wait(&partner.barrier);
	}
	return unused;
}

static void start_partner(void)
{
	if (sched_getaffinity(0, sizeof(partner.allowed), &partner.allowed) ||
	    pthread_barrier_init(&partner.barrier, NULL, 2) ||
	    pthread_create(&partner.thread, NULL, run_partner, NULL))
		errx(1, "cannot start a second thread");
	pin(0);
}

static void stop_partner(void)
{
	partner.way = NULL;
	pthread_barrier_wait(&partner.barrier);
	pthread_join(partner.thread, NULL);
	pthread_barrier_destroy(&partner.barrier);
	sched_setaffinity(0, sizeof(partner.allowed), &partner.allowed);
}

static double run_batch(const struct way *way, int threads)
{
	if (threads == 1)
		return time_batch(way);
	partner.way = way;
	pthread_barrier_wait(&partner.barrier);
	start_together();

	double ns = time_batch(way);

	pthread_barrier_wait(&partner.barrier);
	return ns;
}

static void warm_up(struct way *way, int threads)
{
	way->times = 1;
	for (int long_batches = 0; long_batches < 3;) {
		if (run_batch(way, threads) < BATCH_NS) {
			way->times *= 2;
			long_batches = 0;
		} else {
			long_batches++;
		}
	}
}

void race(struct way *ways, int threads)
{
	if (threads > 1)
		start_partner();
	for (struct way *way = ways; way->name; way++)
		if (way->run)
			warm_up(way, threads);
	for (int round = 0; round < RACE_ROUNDS; round++)
		for (struct way *way = ways; way->name; way++)
			if (way->run)
				way->ns[round] = run_batch(way, threads) / (double)way->times;
	if (threads > 1)
		stop_partner();
}

static int compare_doubles(const void *a, const void *b)
{
	double first = *(const double *)a, second = *(const double *)b;

	return (first > second) - (first < second);
}

static double median(const double *rounds)
{
	double sorted[RACE_ROUNDS];

	memcpy(sorted, rounds, sizeof(sorted));
	qsort(sorted, RACE_ROUNDS, sizeof(*sorted), compare_doubles);
	return sorted[RACE_ROUNDS / 2];
}

static double median_ratio(const struct way *way, const struct way *peer, const struct way *base)
{
	double ratios[RACE_ROUNDS];

	for (int round = 0; round < RACE_ROUNDS; round++) {
		double common = base ? base->ns[round] : 0;

		ratios[round] = (way->ns[round] - common) / (peer->ns[round] - common);
	}
	return median(ratios);
}

void print_ways(const char *title, const struct way *ways)
{
	printf("\n%s\n", title);
	for (const struct way *way = ways; way->name; way++) {
		if (way->run)
			printf("  %-36s %10.2f ns %8.2fx\n", way->name, median(way->ns),
			       median_ratio(way, ways, NULL));
		else
			printf("  %-36s not installed\n", way->name);
	}
}

void print_target(const struct way *way, const struct way *peer, const struct way *base,
		  double at_most)
{
	if (!way->run || !peer->run)
		return;

	double ratio = median_ratio(way, peer, base);

	printf("  %-6s %.3f (at most %.3g): %s / %s%s\n", ratio <= at_most ? "met" : "MISSED",
	       ratio, at_most, way->name, peer->name, base ? ", time added" : "");
}
