/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What sched.bpf.c and the broker agree on. */
#pragma once

#include "bpf/sched_slot.h"

#define SCHED_USERS_MAX 256
#define SCHED_USER_SLOTS 16384
#define SCHED_THREADS_MAX 32768

/* Where a thread's totals are kept. */
struct sched_place {
	__u64 thread; /* its process's id in the upper half, its own in the lower */
	__u64 owner;
	__u32 slot_map; /* which user's array */
	__u32 slot;
};

static inline __u64 sched_thread_key(__u32 pid, __u32 tid)
{
	return (__u64)pid << 32 | tid;
}

#define SCHED_FILTER_BITS 16

/*
 * A zero here spares every other thread on the machine a hash look-up at each switch. Bytes are
 * only ever set, which needs no lock, until the programs are detached.
 */
struct sched_filters {
	__u8 threads[1 << SCHED_FILTER_BITS];
	__u8 tasks[1 << SCHED_FILTER_BITS];
};

static inline __u64 sched_filter_index(__u64 key)
{
	return key * 0x9e3779b97f4a7c15ULL >> (64 - SCHED_FILTER_BITS);
}
