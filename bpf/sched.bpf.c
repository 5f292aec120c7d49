// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Totals the time that the threads of registered processes spend off the CPU.
 *
 * With no BTF, nothing can be read from a task. But a thread that leaves a CPU is the current
 * one, whose ids a helper gives: that is when it gets its slot, and when its task's address is
 * learnt, by which its wake-up and its return are then recognised. The run queue's lock orders
 * all that happens to one slot.
 */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/sched.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define EXITS_REMEMBERED 4096

#ifdef WITHOUT_BTF
#define SWITCH_SECTION "raw_tp/sched_switch"
#define state_of(task) ((void)(task), SCHED_STATE_LEFT)
#define cpu_ns_of(task) 0
#define note_syscall(slot, task) ((void)0)
#else
#define SWITCH_SECTION "tp_btf/sched_switch"
#define state_of(task) ((task)->__state ? SCHED_STATE_BLOCKED : SCHED_STATE_RUNNABLE)
#define cpu_ns_of(task) ((task)->se.sum_exec_runtime)
#endif

struct sched_entity {
	__u64 sum_exec_runtime;
} __attribute__((preserve_access_index));

struct task_struct {
	unsigned int __state; /* NOLINT: the kernel's name */
	struct sched_entity se;
} __attribute__((preserve_access_index));

struct pt_regs___x86 {
	unsigned long orig_ax;
} __attribute__((preserve_access_index));

struct pt_regs___arm64 {
	int syscallno;
} __attribute__((preserve_access_index));

struct place {
	__u32 slot_map;
	__u16 bucket;
	__u16 slot;
};

struct followed {
	__u64 thread; /* its process's id in the upper half, its own in the lower */
	struct place place;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, SCHED_PROCESSES_MAX);
	__type(key, __u32);
	__type(value, struct sched_process);
} processes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, SCHED_THREADS_MAX);
	__type(key, __u64);
	__type(value, struct followed);
} by_task SEC(".maps");

/* Inserting here stands in for an atomic exchange, which 32-bit ARM's BPF lacks. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, SCHED_THREADS_MAX);
	__type(key, struct place);
	__type(value, __u8);
} taken SEC(".maps");

/* Not an array of maps: 32-bit kernels look those up with the wrong stride. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
	__uint(max_entries, SCHED_USERS_MAX);
	__type(key, __u32);
	__array(
		values, struct {
			__uint(type, BPF_MAP_TYPE_ARRAY);
			__uint(map_flags, BPF_F_MMAPABLE);
			__uint(max_entries, SCHED_BUCKETS);
			__uint(key_size, sizeof(__u32));
			__uint(value_size, sizeof(struct sched_bucket));
		});
} slot_maps SEC(".maps");

struct sched_filters filters;

/* A thread still leaves the CPU after its exit's tracepoint, and must not get a slot again. */
static struct recent_exit {
	__u32 tid;
	__u32 second;
} exits[EXITS_REMEMBERED];

/*
 * The verifier will not hash a pointer that has a type, but it forgets the type of a negated one.
 */
static __always_inline __u64 address_of(const struct task_struct *task)
{
	__u64 address = (__u64)task;

	__asm__ volatile("%0 = -%0; %0 = -%0" : "+r"(address));
	return address;
}

static __always_inline struct recent_exit exit_now(__u64 thread, __u64 now)
{
	return (struct recent_exit){ (__u32)thread, (__u32)(now >> 30) };
}

static __always_inline bool has_exited(__u64 thread, __u64 now)
{
	const struct recent_exit *last = &exits[thread % EXITS_REMEMBERED];
	struct recent_exit current = exit_now(thread, now);

	return last->tid == current.tid && current.second - last->second <= 1;
}

static __always_inline struct sched_bucket *bucket_at(struct place place)
{
	__u32 map_index = place.slot_map, bucket_index = place.bucket;
	void *map = bpf_map_lookup_elem(&slot_maps, &map_index);

	return map ? bpf_map_lookup_elem(map, &bucket_index) : NULL;
}

static __always_inline struct sched_slot *slot_at(struct place place)
{
	struct sched_bucket *bucket = bucket_at(place);
	__u64 index = place.slot;

	if (!bucket || index >= SCHED_BUCKET_SLOTS)
		return NULL;
	__asm__ volatile(
		""
		: "+r"(index)); /* or clang adds before it checks, which the verifier refuses */
	return &bucket->slots[index];
}

static __always_inline const struct followed *find_task(__u64 task)
{
	if (!filters.tasks[sched_task_filter_index(task)])
		return NULL;
	return bpf_map_lookup_elem(&by_task, &task);
}

static __always_inline struct sched_slot *slot_of_task(__u64 task)
{
	const struct followed *followed = find_task(task);

	return followed ? slot_at(followed->place) : NULL;
}

static __always_inline void release_slot(__u64 task)
{
	const struct followed *followed = find_task(task);

	if (!followed)
		return;

	struct place place = followed->place;
	struct sched_slot *slot = slot_at(place);

	if (slot)
		slot->owner = 0;
	bpf_map_delete_elem(&by_task, &task);
	bpf_map_delete_elem(&taken, &place);
}

/* The id by which the current thread knows itself; 0 once it has none. */
static __always_inline __u32 own_tid(const struct sched_process *process, __u64 thread)
{
	struct bpf_pidns_info ids = { 0 };

	if (!process->namespace_inode)
		return (__u32)thread;
	bpf_get_ns_current_pid_tgid(process->namespace_device, process->namespace_inode, &ids,
				    sizeof(ids));
	return ids.pid;
}

static __always_inline bool take_place(__u64 task, struct followed *followed)
{
	const __u8 yes = 1;

	for (__u16 slot = 0; slot < SCHED_BUCKET_SLOTS; slot++) {
		followed->place.slot = slot;
		if (bpf_map_update_elem(&taken, &followed->place, &yes, BPF_NOEXIST))
			continue;
		filters.tasks[sched_task_filter_index(task)] = 1;
		if (!bpf_map_update_elem(&by_task, &task, followed, BPF_ANY))
			return true;
		bpf_map_delete_elem(&taken, &followed->place);
		break;
	}
	return false;
}

static __always_inline struct sched_slot *give_slot(__u64 task, __u64 thread, __u64 now)
{
	__u32 pid = (__u32)(thread >> 32);
	const struct sched_process *process = bpf_map_lookup_elem(&processes, &pid);
	__u32 tid = process ? own_tid(process, thread) : 0;

	if (!process || !tid)
		return NULL;

	struct followed followed = {
		thread, { process->slot_map, (__u16)sched_bucket_index(process->owner, tid), 0 }
	};
	struct sched_bucket *bucket = bucket_at(followed.place);

	if (!bucket)
		return NULL;
	/* Not a count, which two CPUs that race could bring back to what a thread has seen. */
	bucket->arrivals = (__u32)now ^ (__u32)thread;
	if (has_exited(thread, now) || !take_place(task, &followed))
		return NULL;

	struct sched_slot *slot = slot_at(followed.place);

	if (slot)
		*slot = (struct sched_slot){ .tid = tid,
					     .owner = process->owner,
					     .clock_offset_ns = process->clock_offset_ns };
	return slot;
}

static __always_inline struct sched_slot *current_slot(__u64 task, __u64 thread, __u64 now)
{
	const struct followed *followed = find_task(task);

	if (followed && followed->thread == thread)
		return slot_at(followed->place);
	release_slot(task); /* that of a dead thread whose task was at this address */
	return give_slot(task, thread, now);
}

/* Two CPUs' readings can be out of order by a few nanoseconds. */
static __always_inline __u64 add_time_off(struct sched_slot *slot, __u64 until)
{
	__u64 off_ns = until > slot->since_ns ? until - slot->since_ns : 0;

	slot->off_ns += off_ns;
	slot->since_ns = until;
	return off_ns;
}

/* If it is still BLOCKED its wake-up was skipped, and its time off stays unexplained. */
static __always_inline void come_back(struct sched_slot *slot, __u64 when)
{
	__u64 off_ns = add_time_off(slot, when);

	if (slot->state != SCHED_STATE_BLOCKED)
		slot->wait_ns += off_ns;
	slot->state = SCHED_STATE_RUNNING;
}

#ifndef WITHOUT_BTF
/* Outside a system call, as in a page fault, the kernel has -1 for its number. */
static __always_inline __u64 syscall_of(struct task_struct *task)
{
	const struct pt_regs___x86 *x86 = (const void *)bpf_task_pt_regs(task); /* NOLINT */
	const struct pt_regs___arm64 *arm64 = (const void *)x86;

	if (bpf_core_field_exists(x86->orig_ax))
		return x86->orig_ax + 1;
	return bpf_core_field_exists(arm64->syscallno) ? (__u32)(arm64->syscallno + 1) : 0;
}

static __always_inline void note_syscall(struct sched_slot *slot, struct task_struct *task)
{
	__u64 syscall = syscall_of(task);

	if (syscall > SCHED_RUN_SYSCALL)
		syscall = 0;
	if (syscall == (slot->sleep_runs[0] & SCHED_RUN_SYSCALL))
		return;
	for (int i = SCHED_SLEEP_RUNS - 1; i > 0; i--)
		slot->sleep_runs[i] = slot->sleep_runs[i - 1];
	slot->sleep_runs[0] = sched_run_at(slot->sleep_ns) | syscall;
}
#endif

static __always_inline void leave_cpu(struct task_struct *task, __u64 thread,
				      enum sched_state state)
{
	__u64 now = bpf_ktime_get_ns(), cpu_ns = cpu_ns_of(task);
	struct sched_slot *slot = current_slot(address_of(task), thread, now);

	if (!slot)
		return;
	/* Some kernels skip the tracepoint for the odd switch. CPU time tells when that was. */
	if (slot->state != SCHED_STATE_RUNNING && cpu_ns)
		come_back(slot, now - (cpu_ns - slot->cpu_ns));
	else if (slot->state != SCHED_STATE_RUNNING)
		slot->misses++;
	if (state == SCHED_STATE_BLOCKED)
		note_syscall(slot, task);
	slot->state = (__u16)state;
	slot->since_ns = now;
	slot->cpu_ns = cpu_ns;
	slot->switches++;
}

static __always_inline void enter_cpu(__u64 task)
{
	struct sched_slot *slot = slot_of_task(task);

	if (!slot)
		return;
	if (slot->state != SCHED_STATE_RUNNING) {
		come_back(slot, bpf_ktime_get_ns());
	} else { /* its departure was skipped, and only the thread can work out when that was */
		slot->misses++;
		slot->switches++;
	}
}

static __always_inline bool may_be_followed(__u64 thread)
{
	return filters.processes[sched_process_filter_index((__u32)(thread >> 32))];
}

/* The arguments are: was preempted, previous, next. */
SEC(SWITCH_SECTION)
int on_switch(const __u64 *arguments)
{
	struct task_struct *previous = (void *)arguments[1]; /* NOLINT: it is one */
	__u64 thread = bpf_get_current_pid_tgid();

	if (may_be_followed(thread))
		leave_cpu(previous, thread,
			  arguments[0] ? SCHED_STATE_RUNNABLE : state_of(previous));
	enter_cpu(address_of((const void *)arguments[2])); /* NOLINT: it is one */
	return 0;
}

/* A thread that was preempted on its way to sleep is woken too, but has been waiting all along. */
SEC("raw_tp/sched_wakeup")
int on_wakeup(const __u64 *arguments)
{
	struct sched_slot *slot = slot_of_task(arguments[0]);

	if (slot && slot->state >= SCHED_STATE_BLOCKED) {
		slot->sleep_ns += add_time_off(slot, bpf_ktime_get_ns());
		slot->state = SCHED_STATE_RUNNABLE;
	}
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_thread_exit(const __u64 *arguments)
{
	__u64 thread = bpf_get_current_pid_tgid();

	if (may_be_followed(thread))
		exits[thread % EXITS_REMEMBERED] = exit_now(thread, bpf_ktime_get_ns());
	release_slot(arguments[0]);
	return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(const __u64 *arguments)
{
	__u32 pid = (__u32)(bpf_get_current_pid_tgid() >> 32);

	bpf_map_delete_elem(&processes, &pid);
	release_slot(arguments[0]);
	return 0;
}
