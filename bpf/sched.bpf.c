// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Totals how long registered threads wait for a CPU.
 *
 * With no BTF, nothing can be read from a task. But a thread that leaves a CPU is the current
 * one, whose ids a helper gives: that is when its task's address is learnt, by which its wake-up
 * and its return are then recognised.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "bpf/sched.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* The slot's scratch words. The run queue's lock orders all access to them. */
#define RUNNABLE_SINCE 0 /* 0 while it runs */
#define PREEMPTED 1

struct places {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, SCHED_THREADS_MAX);
	__type(key, __u64);
	__type(value, struct sched_place);
};

struct places by_thread SEC(".maps"); /* the broker adds to this one */
struct places by_task SEC(".maps");

/* Not an array of maps: 32-bit kernels look those up with the wrong stride. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
	__uint(max_entries, SCHED_USERS_MAX);
	__type(key, __u32);
	__array(
		values, struct {
			__uint(type, BPF_MAP_TYPE_ARRAY);
			__uint(map_flags, BPF_F_MMAPABLE);
			__uint(max_entries, SCHED_USER_SLOTS);
			__uint(key_size, sizeof(__u32));
			__uint(value_size, sizeof(struct sched_slot));
		});
} slot_maps SEC(".maps");

/* Only a doorbell: it tells the broker that these programs may no longer be needed. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 65536); /* whole pages, whatever their size */
} endings SEC(".maps");

struct sched_filters filters;

static __always_inline struct sched_slot *find_slot(__u32 slot_map_index, __u32 slot_index)
{
	void *slot_map = bpf_map_lookup_elem(&slot_maps, &slot_map_index);

	return slot_map ? bpf_map_lookup_elem(slot_map, &slot_index) : NULL;
}

/* Never attached: the broker runs it, since it cannot write to a frozen map itself. */
SEC("raw_tp")
int set_owner(struct bpf_raw_tracepoint_args *context)
{
	struct sched_slot *slot = find_slot((__u32)context->args[0], (__u32)context->args[1]);

	if (slot)
		*slot = (struct sched_slot){ .owner = context->args[2] };
	return slot != NULL;
}

static __always_inline struct sched_slot *slot_at(const struct sched_place *place)
{
	struct sched_slot *slot = place ? find_slot(place->slot_map, place->slot) : NULL;

	return slot && slot->owner == place->owner ? slot : NULL;
}

static __always_inline struct sched_slot *slot_of_task(__u64 task)
{
	if (!filters.tasks[sched_filter_index(task)])
		return NULL;
	return slot_at(bpf_map_lookup_elem(&by_task, &task));
}

static __always_inline int learn_task(__u64 task, const struct sched_place *place)
{
	const struct sched_place *known = bpf_map_lookup_elem(&by_task, &task);

	filters.tasks[sched_filter_index(task)] = 1;
	if (known && known->owner == place->owner)
		return 0;
	return (int)bpf_map_update_elem(&by_task, &task, place, BPF_ANY);
}

/* Whether it is still runnable is not known here, but if not, a wake-up will restart the wait. */
static __always_inline void leave_cpu(__u64 task, __u64 preempted)
{
	__u64 thread = bpf_get_current_pid_tgid();

	if (!filters.threads[sched_filter_index(thread)])
		return;

	const struct sched_place *place = bpf_map_lookup_elem(&by_thread, &thread);
	struct sched_slot *slot = slot_at(place);

	if (!slot)
		return;
	if (learn_task(task, place) < 0)
		slot->owner = 0;
	slot->scratch[RUNNABLE_SINCE] = bpf_ktime_get_ns();
	slot->scratch[PREEMPTED] = preempted;
}

static __always_inline void enter_cpu(__u64 task)
{
	struct sched_slot *slot = slot_of_task(task);

	if (!slot || !slot->scratch[RUNNABLE_SINCE])
		return;

	/* Two CPUs' readings can be out of order by a few nanoseconds. */
	__s64 waited = (__s64)(bpf_ktime_get_ns() - slot->scratch[RUNNABLE_SINCE]);

	if (waited > 0)
		slot->wait_ns += (__u64)waited;
	slot->switches++;
	slot->scratch[RUNNABLE_SINCE] = 0;
}

SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *context)
{
	leave_cpu(context->args[1], context->args[0]);
	enter_cpu(context->args[2]);
	return 0;
}

/* A thread that was preempted on its way to sleep is woken too, but has been waiting all along. */
SEC("raw_tp/sched_wakeup")
int on_wakeup(struct bpf_raw_tracepoint_args *context)
{
	struct sched_slot *slot = slot_of_task(context->args[0]);

	if (slot && slot->scratch[RUNNABLE_SINCE] && !slot->scratch[PREEMPTED])
		slot->scratch[RUNNABLE_SINCE] = bpf_ktime_get_ns();
	return 0;
}

static __always_inline void end_slot(__u64 task, __u64 thread)
{
	const struct sched_place *known = bpf_map_lookup_elem(&by_task, &task);

	/* An exec that fails late has given the thread its process's id. */
	if (known) {
		if (slot_at(known))
			thread = known->thread;
		bpf_map_delete_elem(&by_task, &task);
	}

	const struct sched_place *place = bpf_map_lookup_elem(&by_thread, &thread);

	if (!place)
		return;

	struct sched_slot *slot = slot_at(place);

	if (slot)
		slot->owner = 0;
	bpf_map_delete_elem(&by_thread, &thread);
	bpf_ringbuf_output(&endings, &thread, sizeof(thread), 0);
}

SEC("raw_tp/sched_process_exit")
int on_thread_exit(struct bpf_raw_tracepoint_args *context)
{
	end_slot(context->args[0], bpf_get_current_pid_tgid());
	return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
	__u32 process = bpf_get_current_pid_tgid() >> 32, old_tid = (__u32)context->args[1];

	end_slot(context->args[0], sched_thread_key(process, old_tid));
	return 0;
}
