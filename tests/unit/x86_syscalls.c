/* The model's system calls. */
#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "tests/harness.h"
#include "tests/unit/x86_event.h"

#define FIRST_PMU_TYPE 8
#define WRITES_TO_STOP_AND_START 8
#define SOFTWARE_STOP_OR_START_NS 100

static void release_if_unused(struct event *event)
{
	if (event->fd >= 0 || event->mapping)
		return;
	(munmap)(event->page, (size_t)getpagesize());
	*event = (struct event){ 0 };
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

	ck_assert(!ftruncate(fd, 2 * (off_t)page_size) && !fstat(fd, &status));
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
		event_is_counting(event) * kernel.register_write_ns * WRITES_TO_STOP_AND_START);
	event_stop(event);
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
	if (event_is_counting(event))
		event_update(event);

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
		event_publish(event);
	}
	return mapping;
}

static void move_mapping(const void *from, void *to)
{
	for (struct event *event = events; event < events + EVENTS; event++) {
		if (event->state && event->mapping == from) {
			event->mapping = to;
			release_if_unused(event);
		}
	}
}

int model_munmap(void *address, size_t size)
{
	move_mapping(address, NULL);
	return (munmap)(address, size);
}

void *model_mremap(void *address, size_t size, size_t new_size, int flags, void *new_address)
{
	move_mapping(new_address, NULL);
	move_mapping(address, new_address);
	return (mremap)(address, size, new_size, flags, new_address);
}

/* An opener that has passed its descriptor on leaves the closing of both to the receiver. */
int model_close(int fd)
{
	struct event *event = event_of(fd);

	if (event) {
		if (event->fd != fd)
			(close)(event->fd);
		event->fd = -1;
		release_if_unused(event);
	}
	return (close)(fd);
}
