/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Part of attach.bpf.c: a clock for each thread that has met a probe. It is the CPU's cycle
 * counter or the time, less whatever passed while the thread was switched out.
 */
#pragma once

#include "bpf/attach.h"

#ifdef __TARGET_ARCH_arm
typedef __u32 word;
#else
typedef __u64 word;
#endif

const volatile struct attach_settings settings;

struct attach_thread {
	__u64 skipped; /* by the raw clock, while others ran */
	__u64 faults;
	__u64 probe_cost;
	__u64 self_sum;
	struct off_time off;
	__u64 left_clock; /* the raw clock, as it was last switched out */
	__u64 left_ns;	  /* 0 while it runs */
	__u64 runnable_ns;
	__u64 was_preempted;
	__u64 outermost_frame;
};

/* Keyed by the address of the task_struct, which the scheduler's tracepoints give. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, THREADS_MAX);
	__type(key, __u64);
	__type(value, struct attach_thread);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} counters SEC(".maps");

/* A 32-bit kernel extends some pointers with their sign, and others with zeros. */
static __always_inline __u64 task_key(__u64 pointer)
{
	return (word)pointer;
}

static __always_inline struct attach_thread *thread_find(__u64 task)
{
	__u64 key = task_key(task);

	return bpf_map_lookup_elem(&threads, &key);
}

static __always_inline struct attach_thread *thread_get(__u64 key)
{
	static const struct attach_thread fresh;
	struct attach_thread *thread = thread_find(key);

	if (thread)
		return thread;
	bpf_map_update_elem(&threads, &key, &fresh, BPF_NOEXIST);
	return thread_find(key);
}

static __always_inline __u64 read_cycles(struct attach_thread *thread)
{
	const __s64 lowest_error = -4095;
	__s64 cycles = (__s64)bpf_perf_event_read(&counters, BPF_F_CURRENT_CPU);

	if (cycles < 0 && cycles >= lowest_error)
		thread->faults++;
	return (__u64)cycles;
}

static __always_inline bool stamp_try(struct attach_thread *thread, struct attach_stamp *stamp)
{
	volatile struct attach_thread *shared = thread;
	__u64 faults = shared->faults;

	stamp->off.switches = shared->off.switches;
	stamp->clock = settings.reads_pmu ? read_cycles(thread) : bpf_ktime_get_ns();
	stamp->clock -= shared->skipped;
	stamp->off.off_ns = shared->off.off_ns;
	stamp->off.wait_ns = shared->off.wait_ns;
	stamp->faults = faults;
	return stamp->off.switches == shared->off.switches && faults == shared->faults;
}

/* A stamp that fails gets a count of faults that no other has, which spoils its call. */
static __always_inline void stamp_take(struct attach_thread *thread, struct attach_stamp *stamp)
{
	stamp->probe_cost = thread->probe_cost;
	stamp->self_sum = thread->self_sum;
	if (stamp_try(thread, stamp) || stamp_try(thread, stamp))
		return;
	stamp->faults = thread->faults + 1;
	thread->faults += 2;
}

static __always_inline __u64 ticks_in(__u64 ns)
{
	__u64 low = ns & ((1 << TICK_SCALE_BITS) - 1);

	return (ns >> TICK_SCALE_BITS) * settings.tick_scale +
	       (low * settings.tick_scale >> TICK_SCALE_BITS);
}

static __always_inline struct attach_stamp stamp_since(const struct attach_stamp *now,
						       const struct attach_stamp *start)
{
	__u64 elapsed = now->clock - start->clock;

	return (struct attach_stamp){
		.clock = settings.reads_pmu ? elapsed : ticks_in(elapsed),
		.faults = (now->faults - start->faults) | elapsed >> 63,
		.probe_cost = now->probe_cost - start->probe_cost,
		.off.switches = now->off.switches - start->off.switches,
		.off.off_ns = now->off.off_ns - start->off.off_ns,
		.off.wait_ns = now->off.wait_ns - start->off.wait_ns,
	};
}

static __always_inline void switch_out(struct attach_thread *thread, __u64 was_preempted)
{
	if (!thread)
		return;
	thread->left_ns = bpf_ktime_get_ns();
	thread->left_clock = settings.reads_pmu ? read_cycles(thread) : thread->left_ns;
	thread->was_preempted = was_preempted;
	/* Unless a wake-up follows, it is waiting from now on. */
	thread->runnable_ns = thread->left_ns;
}

static __always_inline void switch_in(struct attach_thread *thread)
{
	if (!thread || !thread->left_ns)
		return;

	__u64 ns = bpf_ktime_get_ns();

	if (!settings.counts_off_cpu)
		thread->skipped +=
			(settings.reads_pmu ? read_cycles(thread) : ns) - thread->left_clock;
	thread->off.switches++;
	thread->off.off_ns += ns - thread->left_ns;
	thread->off.wait_ns += ns - thread->runnable_ns;
	thread->left_ns = 0;
}

SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *trace)
{
	switch_out(thread_find(trace->args[1]), trace->args[0]);
	switch_in(thread_find(trace->args[2]));
	return 0;
}

/* A thread that was preempted on its way to sleep is woken too, but has been waiting all along. */
SEC("raw_tp/sched_wakeup")
int on_wakeup(struct bpf_raw_tracepoint_args *trace)
{
	struct attach_thread *thread = thread_find(trace->args[0]);

	if (thread && !thread->was_preempted)
		thread->runnable_ns = bpf_ktime_get_ns();
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(struct bpf_raw_tracepoint_args *trace)
{
	__u64 key = task_key(trace->args[0]);

	bpf_map_delete_elem(&threads, &key);
	return 0;
}
