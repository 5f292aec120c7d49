/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What `cyclestatctl attach` and its BPF programs share. Layouts suit 32-bit loaders too. */
#pragma once

#include <linux/types.h>

#define THREADS_MAX 8192
#define OPEN_CALLS_MAX 16384
/* This many calls keep their place in the table when they end, to be used again. */
#define KEPT_CALLS_MAX 2048
/* How many timed functions can share one frame, by tail-calling one another. */
#define CHAIN_MAX 4
#define PATHS_MAX 4096
/* How many different timed functions a path can hold. */
#define PATH_DEPTH_MAX 32
#define NO_FUNCTION 0xffffffffU
#define ANY_SITE 0xffffffffU
#define SITE_INDEX_BITS 20
#define TICK_SCALE_BITS 28

/*
 * When a branch is taken. With v as the register XOR flip, the test is that v has any bit of
 * `any` set, or just one of the two bits of `differ`. Zeroed, the branch is always taken.
 */
struct condition {
	__u64 any;
	__u32 differ;
	__u32 flip;
	__u32 reg;	/* its offset in struct pt_regs */
	__u32 taken_if; /* 1 or 0: the test's result that takes the branch */
};

static inline int condition_holds(const struct condition *condition, __u64 reg)
{
	__u64 value = reg ^ condition->flip;
	__u64 pair = value & condition->differ;
	__u32 result = (value & condition->any) || (pair && pair != condition->differ);

	return result == condition->taken_if;
}

enum site_role {
	SITE_ENTRY = 1 << 0,
	SITE_RETURN = 1 << 1,
	SITE_JUMP = 1 << 2, /* to an entry: a tail call, or with SITE_LOOP no call at all */
	SITE_LOOP = 1 << 3,
	SITE_LEAVES = 1 << 4, /* a jump that is not followed, so the call ends there */
};

/* A probed instruction. Its probe's cookie is its index, below any generation's number. */
struct site {
	struct condition condition;
	__u32 roles;
	__u32 function; /* NO_FUNCTION in code that is probed only as the end of a tail call */
	__u32 entry;	/* the site where a jump arrives, or whose calls a return can end */
	__u16 stacked;	/* what the stack holds of this call, down from its return address */
	__u16 stepped;	/* the kernel single-steps it, which costs more than emulating */
	__u32 is_off;	/* the budget is taking its routine's probes out */
	__u32 unused;
	__u64 calls; /* of an entry, but for the tail calls that are all that it is probed for */
};

struct off_time {
	__u64 switches;
	__u64 off_ns;
	__u64 wait_ns;
};

/* One function's figures on one CPU. The bins are shared by all CPUs. */
struct totals {
	__u64 sum;
	__u64 self;	   /* with a sign, since errors in the probes' cost must cancel */
	__u64 nested_cost; /* of the probes inside, which is not in the sum */
	__u64 recursive;
	__u64 ended_at_jump;
	struct off_time off;

	__u64 unmatched;
	__u64 over_limit;
	__u64 other_thread;
	__u64 not_counting;
	__u64 reentered;

	__u64 writers;	   /* how many probes are updating the fields below */
	__u64 min_flipped; /* complemented, so that 0 means no sample */
	__u64 max;
	struct off_time slowest_off;
	__u64 slowest_ns; /* on CLOCK_MONOTONIC */
	__u64 slowest_tid;
};

struct attach_settings {
	__u64 pidns_device; /* the target's PID namespace */
	__u64 pidns_inode;
	__u64 tick_scale; /* ticks in a nanosecond, with TICK_SCALE_BITS of fraction */
	__u32 reads_pmu;
	__u32 counts_off_cpu; /* the clock is `ticks` */
};

/* A frame is known by where its caller's stack ends. Link 0 is the call that made it. */
struct call_key {
	__u64 frame;
	__u32 link;
	__u32 process;
};

/* A thread's running totals at one moment. */
struct attach_stamp {
	__u64 clock;
	__u64 faults; /* how often the counter could not be read */
	__u64 probe_cost;
	__u64 self_sum; /* of the calls that have ended */
	struct off_time off;
};

/* With NO_FUNCTION, it stands for the children that its parent had no room for. */
struct path_key {
	__u64 parent; /* its id; 0 at depth 1 */
	__u32 function;
	__u32 depth;
};

/* A hash, since BPF cannot hand out serial numbers on every supported machine. */
static inline __u64 path_id(const struct path_key *key)
{
	__u64 id = (key->parent + key->function + 1) * 0x9e3779b97f4a7c15ULL;

	return (id ^ id >> 29) * 0xbf58476d1ce4e5b9ULL;
}

struct path_sums {
	__u64 count;
	__u64 sum;
	__u64 self; /* with a sign */
	struct off_time off;
};

/* A call as its thread's stack has it. */
struct stacked_call {
	struct path_key path;
	__u64 frame;
	__u32 site;	      /* of its entry */
	__u32 return_address; /* the lower half */
};

/* A thread's innermost call. Zeroed, there is none. */
struct stack_top {
	struct stacked_call call;
	__u32 unfolded_count; /* of the open calls, this one included */
	__u32 is_folded;
};

struct call_stack {
	struct stack_top top;
	struct stacked_call unfolded[PATH_DEPTH_MAX];
};

struct attach_thread {
	__u64 skipped; /* by the raw clock, while others ran */
	__u64 faults;
	__u64 probe_cost;
	__u64 self_sum;
	struct off_time off;
	__u64 left_cycles; /* as it was last switched out */
	__u64 left_ns;	   /* 0 while it runs */
	__u64 runnable_ns;
	__u64 was_preempted;
	__u64 outermost_frame;
	struct call_stack stack;
};

/* A call in progress. */
struct call {
	struct attach_stamp start;
	__u32 function; /* NO_FUNCTION once it has ended */
	__u16 is_kept;
	__u8 stepped; /* as its entry site is */
	__u8 is_folded;
	struct path_key path;
	struct stack_top outer;

	/* The rest counts only in link 0. */
	__u64 task;
	__u32 links;	  /* 0 once it has ended */
	__u32 entry;	  /* the last entry site that it passed, or the one that it jumps to */
	__u64 jump_roles; /* of a jump that has yet to arrive; else 0 */
	__u64 jump_return_address;
};
