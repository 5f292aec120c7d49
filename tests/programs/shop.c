/*
 * A server with injected faults. Each scenario tags its requests, makes the file "done", and waits
 * to be killed unless it is given an argument.
 */
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

#include "tests/programs/scenario.h"

#define THREADS 4
#define REQUESTS 100000
#define FAULTS 20
#define FAULT_MS 200

/* The busy faults are briefer, since theirs is CPU time that a test must spend. */
#define CROWD_MS 150
#define LOOP_MS 60
#define RETRIES 2000
#define RETRY_US 25

enum fault {
	FAULT_SLEEP,
	FAULT_LOCK,
	FAULT_LOOP,
	FAULT_CROWD,
	FAULT_RETRIES,
	FAULT_NONE,
};

static const char *const fault_names[] = { "sleep", "lock", "loop", "crowd", "retries", "order" };

/* A thread that gets in one request's way. */
struct rival {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_barrier_t ready;
	atomic_bool is_wanted, may_end;
};

static void *hold_lock(void *context)
{
	struct rival *rival = context;

	pthread_mutex_lock(&rival->lock);
	pthread_barrier_wait(&rival->ready);
	while (!rival->is_wanted)
		usleep(1000);
	usleep(FAULT_MS * 1000);
	pthread_mutex_unlock(&rival->lock);
	return NULL;
}

static void *spin(void *context)
{
	struct rival *rival = context;

	pthread_barrier_wait(&rival->ready);
	while (!rival->may_end)
		continue;
	return NULL;
}

/* A rival that crowds it shares its one CPU. */
static void start_rival(struct rival *rival, enum fault fault)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET((size_t)sched_getcpu(), &one);
	REQUIRE(fault != FAULT_CROWD || sched_setaffinity(0, sizeof(one), &one) == 0);
	pthread_barrier_init(&rival->ready, NULL, 2);
	REQUIRE(!pthread_create(&rival->thread, NULL, fault == FAULT_LOCK ? hold_lock : spin,
				rival));
	pthread_barrier_wait(&rival->ready);
}

static void parse(enum fault fault)
{
	CYCLESTAT_SCOPE("parse");
	if (fault == FAULT_LOOP)
		compute_us(LOOP_MS * 1000);
}

static void take_lock(struct rival *rival)
{
	CYCLESTAT_SCOPE("lock");
	rival->is_wanted = true;
	pthread_mutex_lock(&rival->lock);
	pthread_mutex_unlock(&rival->lock);
}

static void query(enum fault fault, struct rival *rival)
{
	CYCLESTAT_SCOPE("db");
	take_lock(rival);
	if (fault == FAULT_SLEEP)
		usleep(FAULT_MS * 1000);
}

static void send_once(enum fault fault)
{
	CYCLESTAT_SCOPE("send");
	if (fault == FAULT_RETRIES)
		compute_us(RETRY_US);
}

static void render(enum fault fault)
{
	CYCLESTAT_SCOPE("render");
	if (fault != FAULT_CROWD)
		return;
	for (uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + CROWD_MS * NS_PER_MS;
	     clock_ns(CLOCK_MONOTONIC) < end_ns;)
		sched_yield();
}

static void request(enum fault fault, uint64_t number, struct rival *rival)
{
	CYCLESTAT_SCOPE("request");
	cyclestat_tag(fault_names[fault]);
	cyclestat_tag_number(number);
	parse(fault);
	query(fault, rival);
	for (int i = 0; i < (fault == FAULT_RETRIES ? RETRIES : 1); i++)
		send_once(fault);
	render(fault);
}

static void serve(enum fault fault, uint64_t number)
{
	struct rival rival = { .lock = PTHREAD_MUTEX_INITIALIZER };
	bool has_rival = fault == FAULT_LOCK || fault == FAULT_CROWD;
	cpu_set_t all;

	if (has_rival) {
		REQUIRE(sched_getaffinity(0, sizeof(all), &all) == 0);
		start_rival(&rival, fault);
	}
	request(fault, number, &rival);
	if (has_rival) {
		rival.may_end = true;
		pthread_join(rival.thread, NULL);
		sched_setaffinity(0, sizeof(all), &all);
	}
}

/* Each thread has one fault of each kind, in an order of its own. */
static void *serve_with_faults(void *threads_started)
{
	const uint64_t thread = (*(atomic_uint *)threads_started)++, gap = REQUESTS / FAULTS;

	await_daemon();
	for (uint64_t i = 0; i < REQUESTS / THREADS; i++)
		serve(i % gap == gap / 2 ? (enum fault)((i / gap + thread) % FAULT_NONE)
					 : FAULT_NONE,
		      thread * (REQUESTS / THREADS) + i);
	return NULL;
}

static void finish(void)
{
	announce("done");
	if (!argument)
		await("never");
}

static void faults(void)
{
	static atomic_uint threads_started;

	in_threads(THREADS, serve_with_faults, &threads_started);
	finish();
}

static void step(const char *tag, uint64_t compute, useconds_t sleep)
{
	CYCLESTAT_SCOPE("step");
	cyclestat_tag(tag);
	if (compute)
		compute_us(compute);
	if (sleep)
		usleep(sleep);
}

static void steps(const char *tag, int count, uint64_t compute)
{
	while (count--)
		step(tag, compute, 0);
}

/* The late call is far briefer on the CPU than those of the warm-up. */
static void warm_up(void)
{
	await_daemon();
	steps("warm-up", 20, 10000);
	steps("usual", 20000, 0);
	step("late", 4000, 0);
	finish();
}

static void new_regime(void)
{
	await_daemon();
	steps("usual", 5000, 0);
	step("early", 20000, 0);
	steps("usual", 5000, 0);
	steps("regime", 1000, 200);
	step("late", 20000, 0);
	finish();
}

/* One slow call when each of the files "1", "2" and so on is made, answered by "1.done". */
static void on_demand(void)
{
	await_daemon();
	for (int turn = 1;; turn++) {
		char name[32], tag[64];

		snprintf(name, sizeof(name), "%d", turn);
		snprintf(tag, sizeof(tag), "secret %d <b>\033[2J\"", turn);
		await(name);
		steps("usual", 5000, 0);
		step(tag, 5000, 20000);
		snprintf(name, sizeof(name), "%d.done", turn);
		announce(name);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = { SCENARIO(faults), SCENARIO(warm_up),
						     SCENARIO(new_regime), SCENARIO(on_demand) };

	return play(argc, argv, scenarios, ARRAY_SIZE(scenarios));
}
