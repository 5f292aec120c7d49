/* What the self-check makes of its measurements. Nothing here touches the machine. */
#pragma once

#include "common/abi/protocol.h"

/* A cycle counter's trial on the daemon's own thread. */
struct counter_trial {
	int error;	     /* from opening it; if not 0, the rest is unknown */
	bool was_taken;	     /* others had the PMU for some of it, so the rest means nothing */
	bool direct;	     /* its page let user code read it */
	bool could_be;	     /* kernels for this CPU can allow that */
	uint64_t rounds;     /* of a loop, each of which takes at least a cycle */
	uint64_t counted;    /* over that loop */
	uint64_t elapsed_ns; /* the same */
	uint32_t read_ps;
	uint32_t syscall_ps;	     /* what a system call that does nothing costs */
	uint32_t switch_ns;	     /* stopping and starting it */
	uint32_t software_switch_ns; /* the same for an event that needs no PMU */
};

struct support support_of_errno(int error);
struct support judge_trial(const struct counter_trial *trial);

/* Both take differences between pairs of readings, and sort them. */
uint32_t judge_resolution(uint64_t *varied_regions, size_t count);
uint32_t judge_overhead(uint64_t *empty_regions, size_t count, uint32_t resolution);

/* The clock for a thread that wants `wanted`, where CLK_NONE is `auto`. */
enum clock_id choose_clock(const struct clock_info clocks[CLK_COUNT], enum clock_id wanted,
			   bool has_timer);
