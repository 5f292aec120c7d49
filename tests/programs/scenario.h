/* For programs that play one of several users of the library: PROGRAM SCENARIO [ARGUMENT]. */
#pragma once

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <cyclestat.h>

#include "common/abi/names.h"
#include "common/clock/timer.h"

#define REQUIRE(condition) \
	((condition) ? (void)0 : err(1, "%s:%d: not so: %s; errno", __FILE__, __LINE__, #condition))

struct scenario {
	const char *name;
	void (*play)(void);
};

#define SCENARIO(function)          \
	{                           \
#function, function \
	}

static const char *argument __attribute__((unused));

static inline int play(int argc, char **argv, const struct scenario *scenarios, size_t count)
{
	for (size_t i = 0; argc > 1 && i < count; i++) {
		if (!strcmp(argv[1], scenarios[i].name)) {
			argument = argv[2];
			scenarios[i].play();
			return 0;
		}
	}
	errx(2, "no such scenario");
}

static inline long number_argument(void)
{
	REQUIRE(argument);
	return strtol(argument, NULL, 0);
}

/* The test and the program take turns by making files. */
static inline void announce(const char *path)
{
	REQUIRE(close(open(path, O_WRONLY | O_CREAT, 0644)) == 0);
}

static inline void await(const char *path)
{
	while (access(path, F_OK) != 0)
		usleep(2000);
}

static inline void time_regions(const char *name, long count)
{
	struct cyclestat *stat = cyclestat_get(name);

	while (count--) {
		struct cyclestat_span span = cyclestat_begin(stat);

		cyclestat_end(&span);
	}
}

/* Uses this much CPU time, however long that takes. */
static inline void compute_us(uint64_t microseconds)
{
	uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + microseconds * 1000;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)
		;
}

static inline struct cyclestat_figures figures_of(struct cyclestat *stat)
{
	struct cyclestat_figures figures;

	REQUIRE(cyclestat_read(stat, &figures) == 0);
	return figures;
}

/* Recording does not wait for the daemon's answer, but reading does. */
static inline void await_daemon(void)
{
	figures_of(cyclestat_get_counter("counter"));
	usleep(1000);
}

static inline void in_threads(size_t count, void *(*run)(void *), void *shared)
{
	pthread_t threads[count];
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	for (size_t i = 0; i < count; i++)
		REQUIRE(pthread_create(&threads[i], &small, run, shared) == 0);
	for (size_t i = 0; i < count; i++)
		REQUIRE(pthread_join(threads[i], NULL) == 0);
	pthread_attr_destroy(&small);
}

static inline void reap(pid_t child)
{
	int status;

	REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
	if (status)
		errx(1, "a child ended with status %#x", (unsigned)status);
}

/* Without the daemon's map of slots, which all of a user's programs share. */
static inline long resident_pages(void)
{
	FILE *mappings = fopen("/proc/self/smaps", "re");
	bool is_slot_map = false;
	long kib = 0;

	REQUIRE(mappings);
	for (char line[512]; fgets(line, sizeof(line), mappings);) {
		is_slot_map |= strstr(line, "bpf-map") != NULL;
		if (!strncmp(line, "Rss:", strlen("Rss:"))) {
			kib += is_slot_map ? 0 : strtol(line + strlen("Rss:"), NULL, 10);
			is_slot_map = false;
		}
	}
	fclose(mappings);
	return kib * 1024 / getpagesize();
}
