/* cyclestat-check CLOCK: the tests of `cyclestatctl status --check`, as an ordinary program. */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/check/trial.h"
#include "ctl/verbs.h"

#define ROUNDS ((size_t)1000000)
#define SAMPLES 16
#define ATTEMPTS 3
#define SLEEP_US 2000
#define WORK_RATIO 4
/* Each opens five hardware events. Together they want more counters than any core has. */
#define RIVALS 4

static cpu_set_t allowed_cpus;

static void move_to_cpu(size_t cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_setaffinity(0, sizeof(only), &only) < 0)
		err(EXIT_FAILURE, "cannot move to CPU %zu", cpu);
}

static void move_to_next_cpu(void)
{
	size_t cpu = (size_t)sched_getcpu();

	do
		cpu = (cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET(cpu, &allowed_cpus));
	move_to_cpu(cpu);
}

static void nap(void)
{
	usleep(SLEEP_US);
}

static pthread_t start_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;
	int error = pthread_create(&thread, NULL, run, argument);

	if (error)
		errx(EXIT_FAILURE, "cannot start a thread: %s", strerror(error));
	return thread;
}

/* The least of several samples, taken in turn, leaves out whatever else the core was doing. */
static void test_known_work(struct trial *trial, const struct witness *witness)
{
	double least[2] = { 0, 0 };

	for (int i = 0; i < 4 * SAMPLES; i++) {
		size_t rounds = i % 2 ? ROUNDS : ROUNDS / WORK_RATIO;
		double value = trial_sample(trial, witness, rounds, NULL);

		if (value > 0 && (least[i % 2] <= 0 || value < least[i % 2]))
			least[i % 2] = value;
	}
	if (least[1] < least[0] * WORK_RATIO / 2 || least[1] > least[0] * WORK_RATIO * 2)
		trial_fault(trial, "%d times the work read %.0f, after %.0f", WORK_RATIO, least[1],
			    least[0]);
}

/* A hybrid may drop one sample on each kind of core. One that always does must not pass. */
static void sample_from_this_cpu(struct trial *trial, const struct witness *witness,
				 void (*midway)(void))
{
	size_t cpu = (size_t)sched_getcpu();

	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		unsigned dropped = trial->dropped;

		move_to_cpu(cpu);
		trial_sample(trial, witness, ROUNDS, midway);
		if (trial->dropped == dropped)
			return;
	}
	trial_fault(trial, "every sample that began on CPU %zu was dropped", cpu);
}

static void test_every_cpu(struct trial *trial, const struct witness *witness)
{
	for (int i = 0; i < CPU_COUNT(&allowed_cpus); i++) {
		move_to_next_cpu();
		sample_from_this_cpu(trial, witness, NULL);
	}
}

static void test_migration(struct trial *trial, const struct witness *witness)
{
	for (int i = 0; i < SAMPLES || i < CPU_COUNT(&allowed_cpus); i++)
		sample_from_this_cpu(trial, witness, move_to_next_cpu);
}

static void test_sleep(struct trial *trial, const struct witness *witness)
{
	for (int i = 0; i < SAMPLES; i++)
		trial_sample(trial, witness, ROUNDS, nap);
}

/* The kernel gives each event its turn every few milliseconds, so these regions are longer. */
static void test_rival(struct trial *trial, const struct witness *witness)
{
	struct attachments rivals[RIVALS];

	for (int i = 0; i < RIVALS; i++)
		rival_open(&rivals[i]);
	for (int i = 0; i < SAMPLES / 2; i++)
		trial_sample(trial, witness, 8 * ROUNDS, NULL);
	for (int i = 0; i < RIVALS; i++)
		attachments_close(&rivals[i]);
}

static void *sample_once(void *trial)
{
	struct witness witness;

	trial_join(trial, &witness);
	trial_sample(trial, &witness, ROUNDS, nap);
	witness_close(&witness);
	return NULL;
}

static void test_new_threads(struct trial *trial, const struct witness *witness)
{
	(void)witness;
	sched_setaffinity(0, sizeof(allowed_cpus), &allowed_cpus);
	for (int i = 0; i < SAMPLES; i++)
		pthread_join(start_thread(sample_once, trial), NULL);
}

static const struct {
	const char *name;
	void (*run)(struct trial *trial, const struct witness *witness);
	int cpus_needed;
} tests[] = {
	{ "known work", test_known_work, 1 },	   { "on every CPU", test_every_cpu, 1 },
	{ "across migration", test_migration, 2 }, { "across sleep", test_sleep, 1 },
	{ "beside other events", test_rival, 1 },  { "from new threads", test_new_threads, 1 },
};

/* The user's settings for the library must not change what is tested. */
static void set_environment(const char *clock)
{
	char *directory = strdup(runtime_dir());

	if (!directory || clearenv() || setenv("CYCLESTAT_DIR", directory, true) ||
	    setenv("CYCLESTAT_CLOCK", clock, true) || setenv("CYCLESTAT_TIMEOUT_MS", "10000", true))
		err(EXIT_FAILURE, "cannot set the environment");
	free(directory);
}

int main(int argc, char **argv)
{
	int clock = argc == 2 ? name_find(clock_names, CLK_COUNT, argv[1]) : -1;
	struct witness witness;
	bool passed = true;

	if (clock <= CLK_NONE)
		errx(EXIT_USAGE, "this takes a clock's name; run `cyclestatctl status --check`");
	if (sched_getaffinity(0, sizeof(allowed_cpus), &allowed_cpus) < 0)
		err(EXIT_FAILURE, "cannot list the CPUs");
	set_environment(clock_names[clock]);
	trial_join(&(struct trial){ .clock = (enum clock_id)clock }, &witness);
	for (size_t i = 0; i < ARRAY_SIZE(tests); i++) {
		struct trial trial = { .clock = (enum clock_id)clock, .name = tests[i].name };

		if (CPU_COUNT(&allowed_cpus) < tests[i].cpus_needed)
			continue;
		tests[i].run(&trial, &witness);
		passed &= trial_report(&trial);
	}
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
