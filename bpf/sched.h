/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What sched.bpf.c and the broker agree on. */
#pragma once

#include "bpf/sched_slot.h"

#define SCHED_USERS_MAX 256
#define SCHED_PROCESSES_MAX 16384
#define SCHED_THREADS_MAX 32768

/* A process whose threads get slots. */
struct sched_process {
	__u64 namespace_device; /* of its PID namespace; both are 0 for the machine's own */
	__u64 namespace_inode;
	__s64 clock_offset_ns; /* of its time namespace */
	__u32 slot_map;	       /* which user's */
	__u32 owner;
};

#define SCHED_FILTER_BITS 16

/* A zero here spares every other thread on the machine a hash look-up at each switch. */
struct sched_filters {
	__u8 processes[1 << SCHED_FILTER_BITS]; /* the broker's */
	__u8 tasks[1 << SCHED_FILTER_BITS];	/* only ever set, until the programs are detached */
};

static inline __u32 sched_process_filter_index(__u32 pid)
{
	return pid % (1 << SCHED_FILTER_BITS);
}

static inline __u64 sched_task_filter_index(__u64 task)
{
	return task * 0x9e3779b97f4a7c15ULL >> (64 - SCHED_FILTER_BITS);
}
