/* The model's PMU. It follows arch/x86/events/core.c and kernel/events/core.c in Linux 6.12. */
#include <string.h>

#include "common/base/saturate.h"
#include "common/clock/spin.h"
#include "tests/harness.h"
#include "tests/unit/x86_event.h"

#define LONGEST_ABSENCE_NS 1000000
#define REGISTER_MASK (UINT64_MAX >> (64 - kernel.width))
#define REGISTER_SIGN (UINT64_C(1) << (kernel.width - 1))

struct x86_kernel kernel;

struct event events[EVENTS];
static uint64_t registers[MODEL_COUNTERS], absent_ns;

bool event_is_counting(const struct event *event)
{
	return event->state == ACTIVE && event->is_hardware;
}

void event_publish(const struct event *event)
{
	struct perf_event_mmap_page *page = event->page;

	if (!event->mapping)
		return;
	page->lock += 2;
	page->cap_user_rdpmc = !kernel.rdpmc_is_off;
	page->pmc_width = (uint16_t)kernel.width;
	page->index = event_is_counting(event) && !kernel.rdpmc_is_off ? event->counter + 1 : 0;
	page->offset = (int64_t)(event->count - (page->index ? event->last_read : 0));
	page->time_enabled = event->enabled_ns;
	page->time_running = event->running_ns;
}

/* This leaves last_read without its sign, and does not touch the page. */
void event_update(struct event *event)
{
	uint64_t delta = (registers[event->counter] - event->last_read) & REGISTER_MASK;

	event->last_read = registers[event->counter];
	event->count += delta;
	event->period_left -= (int64_t)delta;
}

static void set_period(struct event *event)
{
	if (event->period_left <= 0)
		event->period_left += (int64_t)kernel.max_period;
	event->last_read = -(uint64_t)(event->period_left < 2 ? 2 : event->period_left);
	registers[event->counter] = event->last_read & REGISTER_MASK;
	event_publish(event);
}

void kernel_interrupt(void)
{
	for (struct event *event = events; event < events + EVENTS; event++) {
		if (!event_is_counting(event))
			continue;
		event_update(event);
		if (!(event->last_read & REGISTER_SIGN))
			set_period(event);
	}
}

/* Gives whether a counter overflowed. */
static bool advance(uint64_t cycles)
{
	uint64_t ns = (kernel.cycles % MODEL_CYCLES_PER_NS + cycles) / MODEL_CYCLES_PER_NS;
	bool overflowed = false;

	kernel.cycles += cycles;
	for (struct event *event = events; event < events + EVENTS; event++) {
		event->enabled_ns += event->state >= WAITING ? ns : 0;
		event->running_ns += event->state == ACTIVE ? ns : 0;
		if (event_is_counting(event) && !kernel.counters_are_stuck) {
			uint64_t *value = &registers[event->counter];

			*value = (*value + cycles) & REGISTER_MASK;
			overflowed |= !(*value & REGISTER_SIGN);
		}
	}
	return overflowed;
}

/* An overflow's interrupt comes late: in short runs, after the code has read the counter again. */
void kernel_run(uint64_t cycles)
{
	static bool is_pending;

	while (cycles) {
		uint64_t step = min_u64(cycles, kernel.max_period / 4);

		if (is_pending)
			kernel_interrupt();
		is_pending = advance(step);
		cycles -= step;
	}
}

void take_ns(uint64_t ns)
{
	kernel_run(ns * MODEL_CYCLES_PER_NS);
}

void spin(size_t rounds)
{
	kernel_run(rounds);
}

void event_stop(struct event *event)
{
	if (event->state != ACTIVE)
		return;
	if (event->is_hardware) {
		event_update(event);
		registers[event->counter] = random_u64() & REGISTER_MASK; /* someone else's now */
	}
	event->state = WAITING;
	event_publish(event);
}

static bool is_candidate(const struct event *event, bool is_pinned)
{
	return event->state == WAITING && event->is_pinned == is_pinned &&
	       event->core_kind == kernel.core_kind;
}

static void start(struct event *event, unsigned counter)
{
	event->state = ACTIVE;
	event->counter = counter % MODEL_COUNTERS;
	set_period(event);
}

/* The order is the CPU's pinned events, the task's, the CPU's flexible events, and the task's. */
void kernel_rotate(void)
{
	unsigned used = kernel.pinned_on_cpu, first = (unsigned)random_below(MODEL_COUNTERS);

	for (struct event *event = events; event < events + EVENTS; event++) {
		event_stop(event);
		if (event->state == WAITING && !event->is_hardware)
			event->state = ACTIVE;
	}
	for (struct event *event = events; event < events + EVENTS; event++) {
		if (is_candidate(event, true) && used < MODEL_COUNTERS)
			start(event, first + used++);
		else if (is_candidate(event, true))
			event->state = FAILED;
	}
	used += kernel.flexible_on_cpu + (unsigned)random_below(kernel.flexible_on_task + 1);
	for (struct event *event = events; event < events + EVENTS; event++) {
		if (is_candidate(event, false) && used < MODEL_COUNTERS)
			start(event, first + used++);
		else if (is_candidate(event, false))
			event_publish(event);
	}
}

void kernel_switch(unsigned core_kind)
{
	absent_ns += random_below(LONGEST_ABSENCE_NS);
	kernel.core_kind = core_kind;
	kernel_rotate();
}

void kernel_disturb(void)
{
	uint64_t choice = random_below(3);

	if (choice == 0)
		kernel_interrupt();
	else if (choice == 1)
		kernel_rotate();
	else
		kernel_switch((unsigned)random_below(kernel.core_kinds));
}

void maybe_disturb(void)
{
	if (kernel.disturbance_odds && !random_below(kernel.disturbance_odds))
		kernel_disturb();
}

void kernel_corrupt(int64_t cycles)
{
	for (struct event *event = events; event < events + EVENTS; event++)
		if (event_is_counting(event))
			registers[event->counter] =
				(registers[event->counter] + (uint64_t)cycles) & REGISTER_MASK;
}

uint64_t model_rdpmc(uint32_t counter)
{
	ck_assert(counter < MODEL_COUNTERS && !kernel.rdpmc_is_off);
	maybe_disturb();
	take_ns(kernel.rdpmc_ns);

	uint64_t value = registers[counter];

	maybe_disturb();
	return value;
}

uint64_t model_now_ns(void)
{
	return NS_PER_SECOND + kernel.cycles / MODEL_CYCLES_PER_NS + absent_ns;
}

int model_clock_gettime(clockid_t clock, struct timespec *now)
{
	uint64_t ns = model_now_ns() - (clock == CLOCK_THREAD_CPUTIME_ID ? absent_ns : 0);

	*now = (struct timespec){ (time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND) };
	return 0;
}

void kernel_boot(void)
{
	memset(events, 0, sizeof(events));
	/* A 32-bit program can read no wider counter. */
	kernel = (struct x86_kernel){ .width = sizeof(long) == 8 ? 48 : 32, .core_kinds = 1 };
	kernel.max_period = REGISTER_SIGN - 1;
}
