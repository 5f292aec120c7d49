/*
 * One thread adds a number that changes both halves of a 64-bit total, while another reads it.
 * Half an addition would leave a total that is no multiple of that number.
 */
#include <cyclestat.h>
#include <err.h>
#include <inttypes.h>
#include <pthread.h>

#define STEP UINT64_C(0xfffffffb)
#define READINGS 20000

static void *keep_adding(void *counter)
{
	for (;;)
		cyclestat_count(counter, STEP);
	return NULL;
}

int main(void)
{
	struct cyclestat *counter = cyclestat_get_counter("counter");
	struct cyclestat_figures figures = { 0 };
	pthread_t thread;

	if (pthread_create(&thread, NULL, keep_adding, counter))
		errx(1, "cannot start a thread");
	for (unsigned int readings = 0; readings < READINGS; readings += figures.total > 0) {
		uint64_t earlier = figures.total;

		if (cyclestat_read(counter, &figures) < 0)
			errx(1, "cannot read the counter");
		if (figures.total % STEP || figures.total < earlier)
			errx(1, "read %#" PRIx64 " after %#" PRIx64, figures.total, earlier);
	}
	return 0;
}
