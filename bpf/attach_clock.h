/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Part of attach.bpf.c: a clock for each thread that has met a probe. It is the CPU's cycle
 * counter or the time, less whatever passed while the thread was switched out.
 */
#pragma once

#include "bpf/attach_paths.h"

#ifdef __TARGET_ARCH_arm
typedef __u32 word;
#else
typedef __u64 word;
#endif

const volatile struct attach_settings settings;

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

/* The time of each CPU's latest switch. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} last_switch SEC(".maps");

__u64 missed_returns;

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

static __always_inline __u64 *last_switch_ns(void)
{
	return bpf_map_lookup_elem(&last_switch, &(__u32){ 0 });
}

/* Gives what the raw clock skipped, unless that counts cycles. */
static __always_inline __u64 add_absence(struct off_time *off, const struct attach_thread *thread,
					 __u64 back_ns)
{
	off->switches++;
	off->off_ns += back_ns - thread->left_ns;
	off->wait_ns += back_ns - thread->runnable_ns;
	return settings.counts_off_cpu ? 0 : back_ns - thread->left_ns;
}

/*
 * Some kernels skip the tracepoint for the odd switch, so a thread can be running while it seems
 * away. It came back after its wake-up, and after the last switch that its CPU did report.
 */
static __always_inline __u64 earliest_return_ns(const struct attach_thread *thread)
{
	const __u64 *switch_ns = last_switch_ns();

	return switch_ns && *switch_ns > thread->runnable_ns ? *switch_ns : thread->runnable_ns;
}

/* This can be preempted, so it leaves a missed return for switch_out() to settle. */
static __always_inline bool stamp_try(struct attach_thread *thread, struct attach_stamp *stamp)
{
	volatile struct attach_thread *shared = thread;
	__u64 faults = shared->faults, switches = shared->off.switches;

	stamp->clock = settings.reads_pmu ? read_cycles(thread) : bpf_ktime_get_ns();
	stamp->clock -= shared->skipped;
	stamp->off = (struct off_time){ switches, shared->off.off_ns, shared->off.wait_ns };
	stamp->faults = faults;
	if (shared->left_ns && settings.reads_pmu)
		stamp->faults++;
	else if (shared->left_ns)
		stamp->clock -= add_absence(&stamp->off, thread, earliest_return_ns(thread));
	barrier();
	return switches == shared->off.switches && faults == shared->faults;
}

/* A stamp that fails gets a count of faults that no other has, which spoils its call. */
static __always_inline void stamp_take(struct attach_thread *thread, struct attach_stamp *stamp)
{
	stamp->probe_cost = thread->probe_cost;
	stamp->self_sum = thread->self_sum;
	if (stamp_try(thread, stamp) || stamp_try(thread, stamp))
		return;
	stamp->faults = thread->faults + 2;
	thread->faults += 3;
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

static __always_inline void switch_out(struct attach_thread *thread, __u64 ns, __u64 was_preempted)
{
	if (!thread)
		return;
	if (thread->left_ns) {
		__sync_fetch_and_add(&missed_returns, 1);
		thread->skipped += add_absence(&thread->off, thread, earliest_return_ns(thread));
		/* The time says nothing of cycles. No stamp from before may match a later one. */
		thread->faults += settings.reads_pmu ? 2 : 0;
	}
	thread->left_ns = ns;
	thread->left_cycles = settings.reads_pmu ? read_cycles(thread) : 0;
	thread->was_preempted = was_preempted;
	/* Unless a wake-up follows, it is waiting from now on. */
	thread->runnable_ns = ns;
}

static __always_inline void switch_in(struct attach_thread *thread, __u64 ns)
{
	if (!thread || !thread->left_ns)
		return;

	__u64 skipped_ns = add_absence(&thread->off, thread, ns);

	thread->skipped +=
		settings.reads_pmu ? read_cycles(thread) - thread->left_cycles : skipped_ns;
	thread->left_ns = 0;
}

SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *trace)
{
	__u64 ns = bpf_ktime_get_ns(), *switch_ns = last_switch_ns();

	switch_out(thread_find(trace->args[1]), ns, trace->args[0]);
	switch_in(thread_find(trace->args[2]), ns);
	if (switch_ns)
		*switch_ns = ns;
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
