/*
 * A model of what Linux does on x86 with one thread's perf events: their periods, updates and
 * overflows, interrupts, rotation, switches, and migration between kinds of core. Code that is
 * compiled with this header makes its system calls to the model, and reads the model's clocks.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define MODEL_COUNTERS 4
#define MODEL_CYCLES_PER_NS 3

struct x86_kernel {
	/* The machine. */
	unsigned width;	     /* of a counter */
	uint64_t max_period; /* the most that a counter is left to count before it overflows */
	unsigned core_kinds;
	bool rdpmc_is_off, counters_are_stuck;
	enum {
		EXCLUDES_ANYTHING,
		MUST_EXCLUDE_GUESTS,
		EXCLUDES_NOTHING
	} excludes;
	uint64_t rdpmc_ns, syscall_ns, register_write_ns;

	/* Other users' events, which take effect at the next switch or rotation. */
	unsigned pinned_on_cpu;	   /* as the NMI watchdog's */
	unsigned flexible_on_cpu;  /* as those of `perf stat -a` */
	unsigned flexible_on_task; /* and of `perf stat -p` */

	/* One time in this many, a random event comes just before or after the code calls in. */
	unsigned disturbance_odds;
	bool interrupts_before_mmap;
	unsigned opens_while_running; /* the thread runs after each of the next so many */

	/* What has happened. */
	uint64_t cycles; /* that the thread has run for */
	unsigned core_kind;
};

extern struct x86_kernel kernel;

/* Forgets every event, and is a quiet machine with one kind of core. */
void kernel_boot(void);

/* The cycle counters of kernel.core_kinds kinds of core. */
struct counter_recipe kernel_cycles_recipe(void);

void kernel_run(uint64_t cycles);
void kernel_switch(unsigned core_kind); /* the thread leaves its CPU, and comes back on that kind */
void kernel_rotate(void);
void kernel_interrupt(void); /* from the PMU, for anyone's event */
void kernel_disturb(void);   /* one of those three */

/* The running counters jump, unknown to the kernel, as under a faulty hypervisor. */
void kernel_corrupt(int64_t cycles);

uint64_t model_rdpmc(uint32_t counter);
uint64_t model_now_ns(void);
long model_syscall(long number, ...);
int model_ioctl(int fd, unsigned long request, void *argument);
ssize_t model_read(int fd, void *buffer, size_t size);
void *model_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset);
int model_munmap(void *address, size_t size);
void *model_mremap(void *address, size_t size, size_t new_size, int flags, void *new_address);
int model_close(int fd);
int model_clock_gettime(clockid_t clock, struct timespec *now);

#define syscall(...) model_syscall(__VA_ARGS__)
#define ioctl(...) model_ioctl(__VA_ARGS__)
#define read(...) model_read(__VA_ARGS__)
#define mmap(...) model_mmap(__VA_ARGS__)
#define munmap(...) model_munmap(__VA_ARGS__)
#define mremap(...) model_mremap(__VA_ARGS__)
#define close(...) model_close(__VA_ARGS__)
#define clock_gettime(...) model_clock_gettime(__VA_ARGS__)

#include "common/clock/counters.h"
#include "common/clock/timer.h"

#define PMU_READ model_rdpmc
#define timer_read() model_now_ns()
#define timer_stated_hz() NS_PER_SECOND
