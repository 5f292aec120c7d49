/*
 * busy COUNT [scopes]: that many processes, each with 20 stats of some 300 bins that keep changing.
 * With "scopes", each also serves requests, and has a slow one every few seconds.
 */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cyclestat.h>

#define STATS 20
#define REQUESTS 100
#define SLOW_ONE_IN 1000

static void record(struct cyclestat *const *stats, int rounds)
{
	while (rounds--)
		for (int i = 0; i < STATS; i++)
			cyclestat_record(stats[i], (uint64_t)(1024 + random() % 1024)
							   << (i % 8 + random() % 5));
}

static void serve(int count)
{
	while (count--) {
		CYCLESTAT_SCOPE("request");

		cyclestat_tag_number((uint64_t)count);
		for (int i = 0; i < 3; i++) {
			CYCLESTAT_SCOPE("query");

			if (!i && random() % SLOW_ONE_IN == 0)
				usleep(1000);
		}
	}
}

static _Noreturn void work(int ready, bool serves)
{
	struct cyclestat *stats[STATS];

	prctl(PR_SET_PDEATHSIG, (long)SIGKILL);
	srandom((unsigned)getpid());
	for (int i = 0; i < STATS; i++) {
		char name[32];

		snprintf(name, sizeof(name), "region %d", i);
		stats[i] = cyclestat_get(name);
	}
	record(stats, 1000);
	serve(serves ? 10 * REQUESTS : 0);
	close(ready);
	for (;; record(stats, 1)) {
		usleep(500000);
		serve(serves ? REQUESTS : 0);
	}
}

int main(int argc, char **argv)
{
	for (long i = argc > 1 ? strtol(argv[1], NULL, 10) : 1; i--;) {
		int ready[2];
		char byte = 0;

		if (pipe(ready) < 0)
			return 1;
		if (!fork())
			work(ready[1], argc > 2);
		close(ready[1]);
		if (read(ready[0], &byte, 1) < 0)
			return 1;
		close(ready[0]);
	}
	puts("ready");
	fflush(stdout);
	return pause();
}
