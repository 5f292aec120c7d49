/* It follows arch/x86/events/core.c and kernel/events/core.c in Linux 6.12. */
#include "tests/unit/x86_kernel.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/base/saturate.h"
#include "common/clock/spin.h"
#include "tests/harness.h"

#define EVENTS 16
#define FIRST_PMU_TYPE 8
#define WRITES_TO_STOP_AND_START 8
#define SOFTWARE_STOP_OR_START_NS 100
#define LONGEST_ABSENCE_NS 1000000
#define REGISTER_MASK (UINT64_MAX >> (64 - kernel.width))
#define REGISTER_SIGN (UINT64_C(1) << (kernel.width - 1))

struct event {
	enum {
		UNUSED,
		FAILED,
		DISABLED,
		WAITING,
		ACTIVE
	} state;
	int fd; /* the opener's, or -1 */
	ino_t inode;
	struct perf_event_mmap_page *page;
	void *mapping; /* the user's */
	bool is_hardware, is_pinned;
	unsigned core_kind, counter;
	uint64_t count, last_read, enabled_ns, running_ns;
	int64_t period_left;
};

struct x86_kernel kernel;

static struct event events[EVENTS];
static uint64_t registers[MODEL_COUNTERS], absent_ns;

static bool is_counting(const struct event *event)
{
	return event->state == ACTIVE && event->is_hardware;
}

static void publish(const struct event *event)
{
	struct perf_event_mmap_page *page = event->page;

	if (!event->mapping)
		return;
	page->lock += 2;
	page->cap_user_rdpmc = !kernel.rdpmc_is_off;
	page->pmc_width = (uint16_t)kernel.width;
	page->index = is_counting(event) && !kernel.rdpmc_is_off ? event->counter + 1 : 0;
	page->offset = (int64_t)(event->count - (page->index ? event->last_read : 0));
	page->time_enabled = event->enabled_ns;
	page->time_running = event->running_ns;
}

/* This leaves last_read without its sign, and does not touch the page. */
static void update(struct event *event)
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
	publish(event);
}

void kernel_interrupt(void)
{
	for (struct event *event = events; event < events + EVENTS; event++) {
		if (!is_counting(event))
			continue;
		update(event);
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
		if (is_counting(event) && !kernel.counters_are_stuck) {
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

static void take_ns(uint64_t ns)
{
	kernel_run(ns * MODEL_CYCLES_PER_NS);
}

void spin(size_t rounds)
{
	kernel_run(rounds);
}

static void stop(struct event *event)
{
	if (event->state != ACTIVE)
		return;
	if (event->is_hardware) {
		update(event);
		registers[event->counter] = random_u64() & REGISTER_MASK; /* someone else's now */
	}
	event->state = WAITING;
	publish(event);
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
		stop(event);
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
			publish(event);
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

static void maybe_disturb(void)
{
	if (kernel.disturbance_odds && !random_below(kernel.disturbance_odds))
		kernel_disturb();
}

void kernel_corrupt(int64_t cycles)
{
	for (struct event *event = events; event < events + EVENTS; event++)
		if (is_counting(event))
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

static void release_if_unused(struct event *event)
{
	if (event->fd >= 0 || event->mapping)
		return;
	(munmap)(event->page, (size_t)getpagesize());
	*event = (struct event){ 0 };
}

void kernel_boot(void)
{
	memset(events, 0, sizeof(events));
	/* A 32-bit program can read no wider counter. */
	kernel = (struct x86_kernel){ .width = sizeof(long) == 8 ? 48 : 32, .core_kinds = 1 };
	kernel.max_period = REGISTER_SIGN - 1;
}

struct counter_recipe kernel_cycles_recipe(void)
{
	struct counter_recipe recipe = { .count = kernel.core_kinds };

	for (uint64_t kind = 0; kind < kernel.core_kinds; kind++)
		recipe.pmus[kind].config = (FIRST_PMU_TYPE + kind) << PERF_PMU_TYPE_SHIFT;
	return recipe;
}

static void enter_kernel(void)
{
	take_ns(kernel.syscall_ns);
	maybe_disturb();
}

/* Enters the kernel, if the descriptor is an event's. */
static struct event *event_of(int fd)
{
	struct stat status;

	for (struct event *event = events; event < events + EVENTS; event++) {
		if (event->state && !fstat(fd, &status) && status.st_ino == event->inode) {
			enter_kernel();
			return event;
		}
	}
	return NULL;
}

static int refusal_of(const struct perf_event_attr *attr)
{
	if (attr->type != PERF_TYPE_HARDWARE)
		return 0;
	if (kernel.excludes == MUST_EXCLUDE_GUESTS && !attr->exclude_guest)
		return EOPNOTSUPP;
	if (kernel.excludes == EXCLUDES_NOTHING && (attr->exclude_guest || attr->exclude_kernel))
		return EINVAL;
	return 0;
}

static int open_event(const struct perf_event_attr *attr)
{
	unsigned pmu_type = (unsigned)(attr->config >> PERF_PMU_TYPE_SHIFT);
	size_t page_size = (size_t)getpagesize();
	struct event *event = events;
	struct stat status;

	if (refusal_of(attr)) {
		errno = refusal_of(attr);
		return -1;
	}
	while (event->state)
		ck_assert(++event < events + EVENTS);

	int fd = memfd_create("event", MFD_CLOEXEC);

	ck_assert(!ftruncate(fd, (off_t)page_size) && !fstat(fd, &status));
	*event = (struct event){
		.state = WAITING,
		.fd = fd,
		.inode = status.st_ino,
		.page = (mmap)(NULL, page_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
		.is_hardware = attr->type == PERF_TYPE_HARDWARE,
		.is_pinned = attr->pinned,
		.core_kind = pmu_type ? pmu_type - FIRST_PMU_TYPE : 0,
	};
	kernel_rotate();
	if (kernel.opens_while_running) {
		kernel.opens_while_running--;
		take_ns(1 + random_below(10000));
	}
	return fd;
}

long model_syscall(long number, ...)
{
	va_list list;
	long result = 0;

	va_start(list, number);
	if (number == SYS_perf_event_open) {
		result = open_event(va_arg(list, const struct perf_event_attr *));
	} else if (number == SYS_read) {
		int fd = va_arg(list, int);
		void *buffer = va_arg(list, void *);

		result = model_read(fd, buffer, va_arg(list, size_t));
	} else {
		ck_assert_int_eq(number, SYS_getppid);
		enter_kernel();
	}
	va_end(list);
	return result;
}

int model_ioctl(int fd, unsigned long request, void *argument)
{
	struct event *event = event_of(fd);

	if (!event)
		return (ioctl)(fd, request, argument);
	if (request == PERF_EVENT_IOC_ID) {
		*(uint64_t *)argument = event->inode;
		return 0;
	}
	if (request == PERF_EVENT_IOC_ENABLE && event->state >= WAITING)
		return 0;
	take_ns(SOFTWARE_STOP_OR_START_NS +
		is_counting(event) * kernel.register_write_ns * WRITES_TO_STOP_AND_START);
	stop(event);
	event->state = request == PERF_EVENT_IOC_ENABLE ? WAITING : DISABLED;
	kernel_rotate();
	return 0;
}

ssize_t model_read(int fd, void *buffer, size_t size)
{
	struct event *event = event_of(fd);

	if (!event)
		return (read)(fd, buffer, size);
	if (event->state == FAILED)
		return 0;
	if (is_counting(event))
		update(event);

	const uint64_t answer[] = { event->count, event->enabled_ns, event->running_ns };

	ck_assert_uint_eq(size, sizeof(answer));
	memcpy(buffer, answer, size);
	return (ssize_t)size;
}

void *model_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	struct event *event = event_of(fd);
	void *mapping = (mmap)(address, size, protection, flags, fd, offset);

	if (event) {
		if (kernel.interrupts_before_mmap)
			kernel_interrupt();
		event->mapping = mapping;
		publish(event);
	}
	return mapping;
}

int model_munmap(void *address, size_t size)
{
	for (struct event *event = events; event < events + EVENTS; event++) {
		if (event->state && event->mapping == address) {
			event->mapping = NULL;
			release_if_unused(event);
		}
	}
	return (munmap)(address, size);
}

int model_close(int fd)
{
	for (struct event *event = events; event < events + EVENTS; event++) {
		if (event->state && event->fd == fd) {
			event->fd = -1;
			release_if_unused(event);
		}
	}
	return (close)(fd);
}
