#include "common/clock/event_cost.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/base/saturate.h"
#include "common/clock/timer.h"

/* Each cost is the least of this many, which leaves out interruptions. */
#define TRIES 8

static uint64_t time_requests(const int *fds, size_t count, unsigned first, unsigned second)
{
	uint64_t best = UINT32_MAX, id;

	for (int try = 0; try < TRIES; try++) {
		uint64_t start = clock_ns(CLOCK_MONOTONIC);

		for (size_t i = 0; i < count; i++) {
			ioctl(fds[i], first, first == PERF_EVENT_IOC_ID ? &id : NULL);
			ioctl(fds[i], second, second == PERF_EVENT_IOC_ID ? &id : NULL);
		}

		uint64_t took = clock_ns(CLOCK_MONOTONIC) - start;

		best = MIN(best, took);
	}
	return best;
}

/* A switch makes no system call, so what two idle ones take is left out. */
uint32_t stop_and_start_ns(const int *fds, size_t count)
{
	uint64_t idle = time_requests(fds, count, PERF_EVENT_IOC_ID, PERF_EVENT_IOC_ID);
	uint64_t busy = time_requests(fds, count, PERF_EVENT_IOC_DISABLE, PERF_EVENT_IOC_ENABLE);

	return (uint32_t)saturating_sub(busy, idle);
}

static void map_and_close(int fd, size_t pages)
{
	size_t size = pages * (size_t)getpagesize();
	void *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	if (mapping != MAP_FAILED) {
		(void)*(volatile char *)mapping;
		munmap(mapping, size);
	}
	close(fd);
}

/* With no recipe, it is a switch log's. */
static uint32_t setup_ns(const struct counter_recipe *recipe, bool user_only)
{
	uint64_t best = UINT32_MAX;

	for (int try = 0; try < TRIES; try++) {
		uint64_t start = clock_ns(CLOCK_MONOTONIC);
		int fds[PMUS_MAX];

		if (recipe ? counter_open_all(recipe, 0, user_only, fds) < 0
			   : (fds[0] = switch_log_open(0)) < 0)
			return 0;
		for (size_t i = 0; i < (recipe ? recipe->count : 1); i++)
			map_and_close(fds[i], recipe ? 1 : 2);

		uint64_t took = clock_ns(CLOCK_MONOTONIC) - start;

		best = MIN(best, took);
	}
	return (uint32_t)best;
}

uint32_t counter_setup_ns(const struct counter_recipe *recipe, bool user_only)
{
	return setup_ns(recipe, user_only);
}

uint32_t switch_log_setup_ns(void)
{
	return setup_ns(NULL, false);
}
