/*
 * Keeps timing within its share of the threads' time on the CPU. All of the command's processes
 * draw on one credit, which must also pay for setting up. While it cannot, a thread whose latest
 * calls cost more than they earned patches out the function that it called most.
 */
#include "common/base/saturate.h"
#include "common/clock/timer.h"
#include "patcher/patcher.h"

#define WINDOW_SAMPLES 64
/* Patching a function out costs about as much as timing a thousand calls. */
#define SAMPLES_MIN (1000 / SAMPLE_STRIDE)
#define PPM 1000000

static PER_THREAD struct {
	uint32_t ids[WINDOW_SAMPLES];
	uint32_t count;
	uint64_t charged;
	uint64_t cpu_ns; /* at its start */
} window;

/*
 * The running mean of what an entry hook takes, with one more reading of the timer. It has a
 * fraction, since some timers tick less than once a hook.
 */
#define FRACTION_BITS 8
static uint64_t hook_cost;

void budget_start(void)
{
	const unsigned pairs = 8;

	hook_cost = UINT64_MAX;
	for (int attempt = 0; attempt < 3; attempt++) {
		uint64_t began = timer_read();

		for (unsigned i = 0; i < 2 * pairs; i++)
			timer_read();
		hook_cost = min_u64(hook_cost, ((timer_read() - began) << FRACTION_BITS) / pairs);
	}
}

/* An interrupt or a page fault must not pass for the usual cost. */
void budget_note_cost(uint64_t ticks)
{
	uint64_t mean = PEEK(hook_cost);
	uint64_t sample = min_u64(ticks << FRACTION_BITS, 2 * mean + (1 << FRACTION_BITS));

	POKE(hook_cost, (15 * mean + sample) / 16);
}

/* A thread that was preempted meanwhile did not spend all that time. */
void budget_charge(uint64_t ticks)
{
	window.charged += min_u64(ticks, board->hz / 2000);
}

static bool may_patch_out(const struct function *function)
{
	return PEEK(function->is_on) && !(function->flags & PATCH_IS_PINNED) &&
	       PEEK(function->samples) >= SAMPLES_MIN;
}

static struct function *most_called(void)
{
	struct function *most = NULL;
	uint32_t most_count = 0;

	for (uint32_t i = 0; i + most_count < window.count; i++) {
		struct function *function = &functions[window.ids[i]];
		uint32_t count = 0;

		if (!may_patch_out(function))
			continue;
		for (uint32_t j = i; j < window.count; j++)
			count += window.ids[j] == window.ids[i];
		if (count > most_count) {
			most = function;
			most_count = count;
		}
	}
	return most;
}

/* A forked child's clock starts again. */
static uint64_t cpu_ticks_of_window(void)
{
	uint64_t before = window.cpu_ns;

	window.cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	return (window.cpu_ns - (window.cpu_ns < before ? 0 : before)) / 100 * (board->hz / 10000) /
	       1000;
}

/* The extra reading of the timer in hook_cost stands for the saving of registers. */
static bool close_window(void)
{
	uint64_t cost =
		((uint64_t)window.count * SAMPLE_STRIDE * 2 * PEEK(hook_cost) >> FRACTION_BITS) +
		window.charged;
	uint64_t earned =
		saturating_sub(cpu_ticks_of_window(), cost) / 100 * board->budget_ppm / (PPM / 100);
	int64_t credit = ADD(board->credit, (int64_t)(earned - cost));
	uint64_t spent = ADD(board->spent, cost);

	window.charged = 0;
	for (uint32_t i = 0; i < window.count; i++) {
		struct function *function = &functions[window.ids[i]];

		if (PEEK(function->samples) < SAMPLES_MIN)
			ADD(function->samples, 1);
	}
	return board->budget_ppm && credit < (int64_t)PEEK(board->set_up) &&
	       spent > board->first_allowance && cost > earned;
}

void budget_settle(void)
{
	if (!window.count || objects_have_stopped())
		return;

	struct function *costliest = close_window() ? most_called() : NULL;

	if (PEEK(board->has_stopped)) {
		objects_patch_out_all();
	} else if (costliest) {
		uint64_t began = timer_read();

		objects_patch_out(costliest);
		budget_charge(timer_read() - began);
	}
	window.count = 0;
}

bool budget_sample(struct function *function)
{
	if (window.count == WINDOW_SAMPLES)
		budget_settle();
	window.count %= WINDOW_SAMPLES;
	window.ids[window.count++] = (uint32_t)(function - functions);
	return window.count == WINDOW_SAMPLES / 2;
}
