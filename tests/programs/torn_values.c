/*
 * One thread adds a number that often changes both halves of a 64-bit total, while another keeps
 * interrupting it to read. Half an addition would leave a total that is no multiple of it.
 */
#include <cyclestat.h>
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <unistd.h>

/* Larger amounts leave the quick path. */
#define STEP UINT64_C(0x7ffffffb)
#define READINGS 500

static struct cyclestat *counter, *values;

static void *keep_adding(void *unused)
{
	for (;;) {
		cyclestat_count(counter, STEP);
		cyclestat_record(values, STEP);
	}
	return unused;
}

/* Gives how many steps the total holds. */
static uint64_t check(struct cyclestat *stat, const char *name)
{
	struct cyclestat_figures figures;

	if (cyclestat_read(stat, &figures) < 0)
		errx(1, "cannot read %s", name);
	if (figures.total % STEP || (stat == values && figures.total / STEP != figures.count))
		errx(1, "%s: a total of %#" PRIx64 ", in %" PRIu64 " samples", name, figures.total,
		     figures.count);
	return figures.total / STEP;
}

int main(void)
{
	uint64_t earlier = 0;
	pthread_t thread;

	counter = cyclestat_get_counter("counter");
	values = cyclestat_get_values("values", "steps");
	if (pthread_create(&thread, NULL, keep_adding, NULL))
		errx(1, "cannot start a thread");
	for (unsigned int changes = 0; changes < READINGS;) {
		usleep(20 + changes % 17);

		uint64_t steps = check(counter, "counter");

		check(values, "values");
		if (steps < earlier)
			errx(1, "the counter fell");
		changes += steps > earlier;
		earlier = steps;
	}
	return 0;
}
