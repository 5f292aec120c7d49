#include "common/clock/assess.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/clock/counters.h"
#include "common/clock/perf_page.h"
#include "common/clock/spin.h"

/*
 * Stopping and starting a counter is a software event's work, which scales with the machine, and
 * about eight register writes. Those take under a microsecond in all, or over one each if they
 * trap.
 */
#define SWITCH_SOFTWARE_FACTOR 4
#define SWITCH_REGISTERS_NS_MAX 3000

/* A step that is not a whole number of ticks shows as two or three neighbouring values. */
#define STEP_BLUR 3
/* A median of fewer steps than this says more about the step than about the region. */
#define COARSE_STEPS 4

struct support support_of_errno(int error)
{
	return (struct support){
		.usable = !error,
		.cause = (uint8_t)cause_of_errno(error),
		.error = (uint8_t)abs(error),
	};
}

struct support judge_trial(const struct counter_trial *trial)
{
	if (trial->error)
		return support_of_errno(trial->error);
	if (trial->was_taken)
		return (struct support){ .cause = CAUSE_TAKEN };
	if (trial->counted < trial->rounds / ROUNDS_PER_CYCLE_MAX ||
	    trial->counted / CYCLES_PER_NS_MAX > trial->elapsed_ns)
		return (struct support){ .cause = CAUSE_IMPLAUSIBLE };

	struct support support = { .usable = true, .by_read = !trial->direct };

	/* A trap to a hypervisor costs several system calls; a true read, a fraction of one. */
	if (!trial->direct)
		support.cause = trial->could_be ? CAUSE_NO_USER_ACCESS : CAUSE_SLOW;
	else if (trial->read_ps > trial->syscall_ps)
		support.cause = CAUSE_SLOW;
	else if (trial->switch_ns > SWITCH_SOFTWARE_FACTOR * (uint64_t)trial->software_switch_ns +
					    SWITCH_REGISTERS_NS_MAX)
		support.cause = CAUSE_SLOW_SWITCH;
	return support;
}

static int ascending(const void *a, const void *b)
{
	const uint64_t *left = a, *right = b;

	return (*left > *right) - (*left < *right);
}

/* A clock with a coarse step gives values in clusters, a step apart. */
uint32_t judge_resolution(uint64_t *varied_regions, size_t count)
{
	qsort(varied_regions, count, sizeof(uint64_t), ascending);

	uint64_t cluster = varied_regions[0], step = UINT32_MAX;
	size_t undisturbed = count - count / 8; /* the longest may have been interrupted */

	for (size_t i = 1; i < undisturbed; i++) {
		uint64_t distance = varied_regions[i] - cluster;

		if (varied_regions[i] - varied_regions[i - 1] > 1) {
			step = MIN(step, distance);
			cluster = varied_regions[i];
		} else if (distance >= STEP_BLUR) {
			return 1;
		}
	}
	return step < UINT32_MAX ? (uint32_t)step : 1;
}

uint32_t judge_overhead(uint64_t *empty_regions, size_t count, uint32_t resolution)
{
	qsort(empty_regions, count, sizeof(uint64_t), ascending);

	uint64_t median = empty_regions[count / 2], sum = 0;
	size_t used = 0;

	if (median >= (uint64_t)COARSE_STEPS * resolution)
		return (uint32_t)median;
	while (used < count && empty_regions[used] <= median + 2 * (uint64_t)resolution)
		sum += empty_regions[used++];
	return used ? (uint32_t)((sum + used / 2) / used) : 0;
}

enum clock_id choose_clock(const struct clock_info clocks[CLK_COUNT], enum clock_id wanted,
			   bool has_timer)
{
	if (wanted != CLK_NONE && clocks[wanted].support.usable)
		return wanted;
	for (enum clock_id clock = wanted + 1; clock < CLK_TICKS; clock++) {
		const struct support *support = &clocks[clock].support;

		/* With no timer, every clock costs a system call. */
		if (support->usable && (!support->cause || !has_timer))
			return clock;
	}
	return CLK_TICKS;
}
