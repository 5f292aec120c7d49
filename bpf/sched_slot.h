/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Threads' scheduling totals: BPF writes them, and programs map them to read. */
#pragma once

#include <linux/types.h>

#define SCHED_BUCKETS 4096
#define SCHED_BUCKET_SLOTS 7

/*
 * A run is the sleeps in a row that were in one system call. It holds sched_run_at() of sleep_ns at
 * its start, and in these bits that call's number plus 1, or 0 for none.
 */
#define SCHED_RUN_SYSCALL 0xffffULL
#define SCHED_SLEEP_RUNS 4

enum sched_state {
	SCHED_STATE_RUNNING,
	SCHED_STATE_RUNNABLE,
	SCHED_STATE_BLOCKED,
	SCHED_STATE_LEFT, /* one of those two, on a kernel with no BTF to tell which */
};

/*
 * Only the thread itself reads this, while it runs, and again if `switches` moved meanwhile. If it
 * finds any state but RUNNING, the kernel skipped the tracepoint of its return.
 */
struct sched_slot {
	__u32 switches; /* counted as the thread leaves a CPU */
	__u32 tid;	/* in its own PID namespace */
	__u32 owner;	/* its process's number from WELCOME; 0 in a free slot */
	__u16 state;
	__u16 misses;	/* absences that are missing from the totals */
	__u64 since_ns; /* CLOCK_MONOTONIC at the last change of state, up to which the totals go */
	__u64 cpu_ns;	/* the thread's CPU-time clock as it last left a CPU; 0 with no BTF */
	__u64 off_ns;
	__u64 wait_ns;
	__u64 sleep_ns;
	__s64 clock_offset_ns; /* to add to since_ns, for a thread in a time namespace */
	__u64 sleep_runs[SCHED_SLEEP_RUNS]; /* the latest first; all 0 with no BTF */
};

/* A thread gets a slot as it first leaves a CPU. Until then it has only `arrivals` to watch. */
struct sched_bucket {
	__u32 arrivals; /* changes whenever a thread needs a slot here, even if there is none */
	__u32 reserved[15];
	struct sched_slot slots[SCHED_BUCKET_SLOTS];
};

#define SCHED_MAP_SIZE (SCHED_BUCKETS * sizeof(struct sched_bucket))

static inline __u32 sched_bucket_index(__u32 owner, __u32 tid)
{
	return (owner * 0x9e3779b1U + tid) % SCHED_BUCKETS;
}

/* In units of 1,024 ns, above the bits of the system call. */
static inline __u64 sched_run_at(__u64 sleep_ns)
{
	return sleep_ns >> 10 << 16;
}
