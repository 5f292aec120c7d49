/* Free of races and of bad accesses, for the tools that look for them. */
#include <pthread.h>
#include <setjmp.h>

#include <cyclestat.h>

#define THREADS 4

static void fail(jmp_buf handler)
{
	CYCLESTAT_FUNCTION();
	longjmp(handler, 1);
}

static void attempt(void)
{
	CYCLESTAT_FUNCTION();
	jmp_buf handler;

	if (!setjmp(handler))
		fail(handler);
}

static void *work(void *unused)
{
	CYCLESTAT_FUNCTION();

	for (int i = 0; i < 100; i++) {
		cyclestat_lap(cyclestat_get("lap"));
		cyclestat_count(cyclestat_get_counter("counter"), 1);
		cyclestat_allocated(cyclestat_get_pool("pool"), 1);
		attempt();
	}
	return unused;
}

int main(void)
{
	pthread_t threads[THREADS];
	struct cyclestat_figures figures;

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	cyclestat_read(cyclestat_get("attempt"), &figures);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	cyclestat_read(cyclestat_get("attempt"), &figures);
	return figures.count != (uint64_t)THREADS * 100;
}
