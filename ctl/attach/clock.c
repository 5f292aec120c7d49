#include "ctl/attach/clock.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/clock/selfcheck.h"
#include "ctl/attach/memory.h"

/* BPF cannot read a counter that new threads inherit, so each CPU has one instead. */
static int open_on_cpu(const struct counter_recipe *recipe, enum clock_id id, size_t cpu)
{
	int fd = -ENOENT;

	/* Only the PMU of this CPU's kind accepts. */
	for (size_t i = 0; fd < 0 && i < recipe->count; i++) {
		struct perf_event_attr event = {
			.size = sizeof(event),
			.type = recipe->pmus[i].type,
			.config = recipe->pmus[i].config,
			.disabled = true,
			/* If it cannot count, a read then fails instead of going stale. */
			.pinned = true,
			.exclude_kernel = id == CLK_CYCLES_USER,
			.exclude_hv = id == CLK_CYCLES_USER,
		};

		fd = counter_open_event(&event, -1, (int)cpu);
	}
	return fd;
}

static enum cause open_counters(struct probe_clock *clock)
{
	struct counter_recipe recipe =
		counter_recipe_for(PMU_DIRECTORY, &event_types[event_find("cycles")]);
	struct clock_info clocks[CLK_COUNT] = { 0 };
	int cpus = libbpf_num_possible_cpus(), error = -ENOENT;
	bool any_opened = false;

	for (int cpu = 0; cpu < cpus; cpu++) {
		int fd = open_on_cpu(&recipe, clock->id, clock->cpu_count);

		APPEND(clock->counters, clock->cpu_count, fd < 0 ? -1 : fd);
		any_opened |= fd >= 0;
		if (fd < 0 && fd != -ENODEV)
			error = fd;
	}
	if (!any_opened)
		return cause_of_errno(-error);

	/* Before these start: on ARMv7 they take the only counter that the check could use. */
	self_check(&recipe, clocks);
	if (!clocks[clock->id].support.usable)
		return clocks[clock->id].support.cause;
	for (size_t cpu = 0; cpu < clock->cpu_count; cpu++)
		if (clock->counters[cpu] >= 0)
			ioctl(clock->counters[cpu], PERF_EVENT_IOC_ENABLE, 0);
	return CAUSE_NONE;
}

/* BPF reads nanoseconds, and scales them to the ticks that the library counts. */
static uint64_t tick_rate(struct timer_pair start)
{
	const uint64_t shortest_ns = 1000000;

	if (!start.ns)
		return NS_PER_SECOND;
	while (!timer_stated_hz() && clock_ns(CLOCK_MONOTONIC_RAW) - start.ns < shortest_ns)
		continue;
	return timer_hz_since(start);
}

void probe_clock_prepare(struct probe_clock *clock)
{
	if (timer_is_usable())
		clock->start = timer_pair_now();
}

bool probe_clock_open(struct probe_clock *clock, enum clock_id wanted)
{
	clock->id = wanted == CLK_NONE ? CLK_CYCLES : wanted;
	if (clock_counts_cycles(clock->id)) {
		clock->cause = open_counters(clock);
		if (!clock->cause)
			return true;
		probe_clock_close(clock);
		if (wanted != CLK_NONE) {
			warnx("cannot count %s: %s; `cyclestatctl status` tells more",
			      clock_names[wanted], cause_texts[clock->cause]);
			return false;
		}
		clock->id = CLK_CPUTICKS;
	}
	clock->hz = tick_rate(clock->start);
	return true;
}

void probe_clock_close(struct probe_clock *clock)
{
	for (; clock->cpu_count; clock->cpu_count--)
		if (clock->counters[clock->cpu_count - 1] >= 0)
			close(clock->counters[clock->cpu_count - 1]);
	free(clock->counters);
	clock->counters = NULL;
}
