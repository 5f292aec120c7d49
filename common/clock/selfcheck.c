#include "common/clock/selfcheck.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock/assess.h"
#include "common/clock/event_cost.h"
#include "common/clock/perf_page.h"
#include "common/clock/spin.h"

#define TRIAL_ROUNDS 200000
#define PAIRS 256
#define BATCHES 8
#define BATCH_READS 32
/* Enough to give the timer's rate to a few parts in a million. */
#define RATE_INTERVAL_NS 3000000

/* Only 64-bit kernels let programs read counters, and a 32-bit daemon may be running on one. */
#define COULD_BE_DIRECT(page) (ARCH_READS_PMU && (sizeof(long) == 8 || (page)->pmc_width))

struct test_counter {
	size_t count;
	int fds[PMUS_MAX];
	struct perf_event_mmap_page *pages[PMUS_MAX];

	/* The page of the core that the thread was last seen on, and what the others add up to. */
	const volatile struct perf_event_mmap_page *live;
	struct page_state state;
	uint64_t rest;
};

/* Each is called through a pointer, as a program calls into the library. */
typedef uint64_t reader(struct test_counter *counter);

static uint64_t read_timer(struct test_counter *counter)
{
	(void)counter;
	return timer_read();
}

static uint64_t read_monotonic(struct test_counter *counter)
{
	(void)counter;
	return clock_ns(CLOCK_MONOTONIC);
}

static uint64_t null_system_call(struct test_counter *counter)
{
	(void)counter;
	return (uint64_t)syscall(SYS_getppid);
}

static __attribute__((noinline)) void find_live_page(struct test_counter *counter)
{
	counter->rest = 0;
	counter->state.index = 0;
	for (size_t i = 0; i < counter->count; i++) {
		struct page_state state = page_state_read(counter->pages[i]);

		if (!counter->state.index) {
			counter->live = counter->pages[i];
			counter->state = state;
		}
		counter->rest += state.offset;
	}
}

/* As lean as the library's own reading, since it stands for that in the figures. */
static uint64_t read_pages(struct test_counter *counter)
{
	const struct page_state *state = &counter->state;

	for (;; find_live_page(counter)) {
		if (counter->live->lock != state->lock)
			continue;

		uint64_t count =
			state->index ? page_count(state->index, state->unused_bits, counter->rest)
				     : counter->rest;

		if (counter->live->lock == state->lock)
			return count;
	}
}

/* The library, too, checks each descriptor's identity first. */
static uint64_t read_descriptors(struct test_counter *counter)
{
	uint64_t sum = 0, id, count_and_times[3];

	for (size_t i = 0; i < counter->count; i++)
		if (ioctl(counter->fds[i], PERF_EVENT_IOC_ID, &id) == 0 &&
		    read(counter->fds[i], count_and_times, sizeof(count_and_times)) > 0)
			sum += count_and_times[0];
	return sum;
}

/* A pinned event that found no counter has nothing to read, until it is enabled again. */
static bool was_taken(const struct test_counter *counter)
{
	uint64_t count_and_times[3];

	for (size_t i = 0; i < counter->count; i++)
		if (read(counter->fds[i], count_and_times, sizeof(count_and_times)) == 0)
			return true;
	return false;
}

/*
 * Takes one of four lengths of time, further apart than any timer's step, and then a little more.
 * Two loops that differ by an instruction can make that little any number of cycles.
 */
static void spin_variously(size_t seed)
{
	spin(seed % 16 + seed / 64 * 100);
	for (size_t i = 0; i < seed / 16 % 4; i++)
		__asm__ volatile("nop" : "+r"(i));
}

static uint32_t cost_ps(reader *volatile read_clock, struct test_counter *counter)
{
	uint64_t best = UINT64_MAX, idle = UINT64_MAX;

	for (int batch = 0; batch < BATCHES; batch++) {
		uint64_t before = clock_ns(CLOCK_MONOTONIC), start = clock_ns(CLOCK_MONOTONIC);

		for (int i = 0; i < BATCH_READS; i++)
			read_clock(counter);

		uint64_t took = clock_ns(CLOCK_MONOTONIC) - start;

		best = MIN(best, took);
		idle = MIN(idle, start - before);
	}
	return (uint32_t)MIN((best - MIN(best, idle)) * 1000 / BATCH_READS, UINT32_MAX);
}

static void measure(reader *volatile read_clock, struct test_counter *counter,
		    struct clock_info *clock)
{
	uint64_t empty[PAIRS], varied[PAIRS];

	for (size_t i = 0; i < PAIRS; i++) {
		uint64_t start = read_clock(counter);

		spin_variously(i);
		varied[i] = read_clock(counter) - start;
		start = read_clock(counter);
		empty[i] = read_clock(counter) - start;
	}
	clock->resolution = judge_resolution(varied, PAIRS);
	clock->overhead = judge_overhead(empty, PAIRS, clock->resolution);
	clock->read_ps = cost_ps(read_clock, counter);
}

static int test_counter_open(struct test_counter *counter, const struct counter_recipe *recipe,
			     bool user_only)
{
	struct counter_recipe pinned = *recipe;

	pinned.is_pinned = true;

	int error = counter_open_all(&pinned, 0, user_only, counter->fds);

	counter->count = error ? 0 : recipe->count;
	for (size_t i = 0; i < counter->count; i++) {
		counter->pages[i] = mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED,
					 counter->fds[i], 0);
		if (counter->pages[i] == MAP_FAILED)
			error = errno == EPERM ? -ENOMEM : -errno; /* EPERM: out of locked memory */
	}
	return error;
}

static void test_counter_close(struct test_counter *counter)
{
	for (size_t i = 0; i < counter->count; i++) {
		if (counter->pages[i] != MAP_FAILED)
			munmap(counter->pages[i], (size_t)getpagesize());
		close(counter->fds[i]);
	}
}

static void run_trial(struct test_counter *counter, struct counter_trial *trial,
		      struct clock_info *clock)
{
	find_live_page(counter);
	trial->direct = counter->state.index != 0;
	trial->could_be = COULD_BE_DIRECT(counter->pages[0]);

	reader *read_clock = trial->direct ? read_pages : read_descriptors;
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC), start = read_clock(counter);

	spin(TRIAL_ROUNDS);
	trial->rounds = TRIAL_ROUNDS;
	trial->counted = read_clock(counter) - start;
	trial->elapsed_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
	clock->hz =
		(uint64_t)MIN((double)trial->counted * 1e9 / (double)(trial->elapsed_ns + 1), 1e18);

	measure(read_clock, counter, clock);
	trial->read_ps = clock->read_ps;
	trial->syscall_ps = cost_ps(null_system_call, counter);
	trial->was_taken = was_taken(counter);
	trial->switch_ns = clock->switch_ns = stop_and_start_ns(counter->fds, counter->count);
}

/* 0 if there can be no switch log. */
static uint32_t switch_log_switch_ns(int *error)
{
	int fd = switch_log_open(0);

	*error = MIN(fd, 0);
	if (fd < 0)
		return 0;

	uint32_t cost = stop_and_start_ns(&fd, 1);

	close(fd);
	return cost;
}

static struct clock_info check_cycles(const struct counter_recipe *recipe, bool user_only)
{
	struct clock_info clock = { 0 };
	struct test_counter counter;
	struct counter_trial trial = { .error = test_counter_open(&counter, recipe, user_only) };
	int ignored;

	trial.was_taken = was_taken(&counter);
	if (!trial.error && !trial.was_taken)
		run_trial(&counter, &trial, &clock);
	test_counter_close(&counter);
	if (trial.switch_ns)
		trial.software_switch_ns = switch_log_switch_ns(&ignored);
	clock.support = judge_trial(&trial);
	if (!clock.support.usable)
		return (struct clock_info){ .support = clock.support };
	clock.thread_ns = counter_setup_ns(recipe, user_only);
	return clock;
}

bool self_check_again(const struct counter_recipe *cycles, struct clock_info clocks[CLK_COUNT])
{
	bool tried = false;

	for (enum clock_id id = CLK_CYCLES; clock_counts_cycles(id); id++) {
		if (clocks[id].support.cause == CAUSE_TAKEN) {
			clocks[id] = check_cycles(cycles, id == CLK_CYCLES_USER);
			tried = true;
		}
	}
	return tried;
}

static uint64_t timer_hz(struct timer_pair start)
{
	uint64_t elapsed = clock_ns(CLOCK_MONOTONIC_RAW) - start.ns;

	if (!timer_stated_hz() && elapsed < RATE_INTERVAL_NS)
		usleep((useconds_t)(RATE_INTERVAL_NS - elapsed) / 1000);
	return timer_hz_since(start);
}

void self_check(const struct counter_recipe *cycles, struct clock_info clocks[CLK_COUNT])
{
	bool has_timer = timer_is_usable();
	struct timer_pair start = has_timer ? timer_pair_now() : (struct timer_pair){ 0 };
	struct clock_info *ticks = &clocks[CLK_TICKS];
	int log_error;
	uint32_t log_switch_ns = switch_log_switch_ns(&log_error);

	clocks[CLK_CYCLES] = check_cycles(cycles, false);
	clocks[CLK_CYCLES_USER] = check_cycles(cycles, true);

	ticks->support = support_of_errno(0);
	measure(has_timer ? read_timer : read_monotonic, NULL, ticks);
	ticks->hz = has_timer ? timer_hz(start) : NS_PER_SECOND;

	/* Between switches, it is the same timer. */
	clocks[CLK_CPUTICKS] = *ticks;
	clocks[CLK_CPUTICKS].support = support_of_errno(log_error);
	clocks[CLK_CPUTICKS].switch_ns = log_switch_ns;
	clocks[CLK_CPUTICKS].thread_ns = switch_log_setup_ns();
}
