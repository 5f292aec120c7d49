/*
 * Serves requests until the file "enough" exists. While "incident" does, one in twenty waits some
 * 31 ms for a lock. For each it prints the least and the most that it can have taken, in ns by the
 * system's clock.
 */
#include <inttypes.h>
#include <stdio.h>

#include "tests/programs/scenario.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t taken;

static void *hog(void *unused)
{
	pthread_mutex_lock(&lock);
	pthread_barrier_wait(&taken);
	usleep(31000);
	pthread_mutex_unlock(&lock);
	return unused;
}

static void request(struct cyclestat *stat)
{
	uint64_t before_ns = clock_ns(CLOCK_MONOTONIC_RAW);
	struct cyclestat_span span = cyclestat_begin(stat);
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC_RAW);

	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);

	uint64_t least_ns = clock_ns(CLOCK_MONOTONIC_RAW) - start_ns;

	cyclestat_end(&span);

	uint64_t most_ns = clock_ns(CLOCK_MONOTONIC_RAW) - before_ns;

	printf("[%" PRIu64 ",%" PRIu64 "]\n", least_ns, most_ns);
}

int main(void)
{
	struct cyclestat *stat = cyclestat_get_elapsed("request");

	pthread_barrier_init(&taken, NULL, 2);
	while (access("enough", F_OK) != 0) {
		bool is_hogged = access("incident", F_OK) == 0;
		pthread_t thread;

		for (int i = 0; i < 19; i++)
			request(stat);
		if (is_hogged) {
			REQUIRE(pthread_create(&thread, NULL, hog, NULL) == 0);
			pthread_barrier_wait(&taken);
		}
		request(stat);
		if (is_hogged)
			pthread_join(thread, NULL);
		usleep(2000);
	}
	return 0;
}
