/*
 * A stand-in for the daemon and the kernel, which grants the real library perf pages that the test
 * writes. The library is compiled with this header, so that its counter reads come here too.
 */
#pragma once

#include <linux/perf_event.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

uint64_t simulated_pmu_read(uint32_t counter);
#define PMU_READ simulated_pmu_read

#include "common/clock/timer.h"

/* Simulated work takes no time, so the timer is said to be slow enough to allow any count. */
#define timer_stated_hz() 1

#define SIMULATED_PARTS 2

struct simulation {
	struct perf_event_mmap_page *cycles[SIMULATED_PARTS]; /* one for each kind of core */
	struct perf_event_mmap_page *log;
	uint64_t hardware; /* what the counter's register holds */
	uint64_t reads;
	bool is_slow; /* set it before the start: the daemon then grants only when `answers` is
			 posted */
	sem_t answers;
	void (*during_read)(void); /* called once, as if an interrupt came just then */
};

extern struct simulation simulation;

/* The first part counts from the start. */
void simulation_start(int parts, uint16_t width);

/* The running part counts this many cycles, in as many nanoseconds. */
void simulate_work(uint64_t cycles);

/* The thread runs, and no part counts. */
void simulate_uncounted_work(uint64_t ns);

/* The kernel stops the running part and starts this one, or none for -1, from a register value. */
void simulate_schedule(int part, uint64_t hardware);

/* The thread leaves its CPU for that long. */
void simulate_absence(uint64_t ns, bool preempted);
