/* An uneven pool: "busy" does 30 jobs and "idle" 3. With an argument, "busy" then goes on. */
#include <cyclestat.h>
#include <pthread.h>
#include <unistd.h>

static void copy(void)
{
	CYCLESTAT_SCOPE("copy");
	usleep(1000);
}

static void descend(int depth) /* NOLINT(misc-no-recursion) */
{
	CYCLESTAT_SCOPE("descend");
	if (depth)
		descend(depth - 1);
	else
		copy();
}

static void job(void)
{
	CYCLESTAT_SCOPE("job");
	copy();
	descend(9);
}

struct worker {
	const char *name;
	unsigned jobs;
	pthread_t thread;
};

static void *work(void *argument)
{
	const struct worker *worker = argument;

	pthread_setname_np(pthread_self(), worker->name);
	for (unsigned i = 0; i < worker->jobs; i++)
		job();
	return NULL;
}

int main(int argc, char **argv)
{
	struct worker workers[] = { { .name = "idle", .jobs = 3 },
				    { .name = "busy", .jobs = argc > 1 ? -1U : 30 } };

	(void)argv;
	for (int i = 0; i < 2; i++)
		if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) ||
		    pthread_join(workers[i].thread, NULL))
			return 1;
	return 0;
}
