/*
 * daemon_chaos SEED COMMAND...: forks workers that record, fork, churn threads, exec and crash,
 * until the file "enough" appears. It then prints how many samples they recorded, and their sum.
 * Workers never wait for the daemon, and on a busy machine would leave it ever further behind, so
 * now and then this runs the command, which does wait.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "tests/programs/scenario.h"

#define WORKERS 6
#define DEPTH_MAX 2
#define ROUNDS_PER_WAIT 4

static struct recorded {
	uint64_t count, sum;
} * recorded;

static void *record_some(void *unused)
{
	struct cyclestat *stat = cyclestat_get_values("v", "things");

	for (long count = random() % 200; count--;) {
		uint64_t value = (uint64_t)random() >> random() % 31;

		cyclestat_record(stat, value);
		__atomic_add_fetch(&recorded->count, 1, __ATOMIC_RELAXED);
		__atomic_add_fetch(&recorded->sum, value, __ATOMIC_RELAXED);
	}
	return unused;
}

static _Noreturn void end_somehow(void)
{
	switch (random() % 4) {
	case 0:
		raise(SIGKILL);
		break;
	case 1:
		execlp("true", "true", NULL);
		break;
	case 2:
		exit(0);
	default:
		break;
	}
	_exit(0);
}

static _Noreturn void work(unsigned seed)
{
	int depth = 0;

	srandom(seed);
	for (long steps = 1 + random() % 8; steps--;) {
		seed = (unsigned)random();
		record_some(NULL);
		if (seed % 5 == 0)
			in_threads(3, record_some, NULL);
		else if (seed % 5 == 1)
			usleep(seed % 20000);
		else if (seed % 5 == 2 && depth++ < DEPTH_MAX && !fork())
			srandom(seed);
	}
	end_somehow();
}

int main(int argc, char **argv)
{
	REQUIRE(argc > 2);
	srandom((unsigned)strtoul(argv[1], NULL, 0));
	recorded = mmap(NULL, sizeof(*recorded), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			-1, 0);
	REQUIRE(recorded != MAP_FAILED && prctl(PR_SET_CHILD_SUBREAPER, 1L) == 0);
	for (int round = 1; access("enough", F_OK) != 0; round++) {
		if (round % ROUNDS_PER_WAIT == 0 && !fork()) {
			REQUIRE(freopen("/dev/null", "w", stdout));
			close(STDERR_FILENO); /* the daemon may be killed under it */
			execv(argv[2], argv + 2);
			_exit(1);
		}
		for (int i = 0; i < WORKERS; i++) {
			unsigned seed = (unsigned)random();

			if (!fork())
				work(seed);
		}
		while (wait(NULL) > 0)
			;
	}
	printf("[%" PRIu64 ",%" PRIu64 "]\n", recorded->count, recorded->sum);
	return 0;
}
