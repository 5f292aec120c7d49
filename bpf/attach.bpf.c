/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Times calls between probes on their first and last instructions. An exit ends the call that
 * has the same stack frame and return address, so nothing here needs to follow a stack as it
 * unwinds: a call that was left by an exception is found, and dropped, when its frame is reused.
 *
 * It reads no kernel structure, and so needs no BTF. Everything is inline, and the only atomic
 * operation is addition, because that is all that some supported JITs have.
 */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "bpf/attach_clock.h"
#include "common/bins.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Off while probes come and go, so that no call meets only some of them. */
volatile __u32 enabled;
/* What an emulated and a single-stepped probe add to the clock. */
volatile __u64 hit_cost[2];

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct site);
} sites SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, OPEN_CALLS_MAX);
	__type(key, __u64);
	__type(value, struct call);
} calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__type(key, __u32);
	__type(value, struct totals);
} totals SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, __u64[LOG_BIN_COUNT]);
} bins SEC(".maps");

/* One firing of a probe. */
struct hit {
	struct stamp now;
	__u64 task;
	__u64 frame;
	__u64 return_address;
};

/* A probe can be preempted, so even a CPU's own totals take atomic additions. */
#define add(cell, amount) ((void)__sync_fetch_and_add(&(cell), amount))

#define drop(function, reason)                                               \
	do {                                                                 \
		__u32 index = (function);                                    \
		struct totals *total = bpf_map_lookup_elem(&totals, &index); \
                                                                             \
		if (total)                                                   \
			add(total->reason, 1);                               \
	} while (0)

static __always_inline __u64 read_register(void *regs, __u32 offset)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, settings.word_size, regs + (offset & 0x1ff));
	return value;
}

static __always_inline void locate(void *regs, const struct site *site, struct hit *hit)
{
	hit->frame = read_register(regs, settings.stack_reg) + site->stacked;
	if (site->stacked)
		bpf_probe_read_user(&hit->return_address, settings.word_size,
				    (void *)(hit->frame - settings.word_size));
	else
		hit->return_address = read_register(regs, settings.link_reg);
}

static __always_inline __u32 own_tid(void)
{
	struct bpf_pidns_info ids = { 0 };

	bpf_get_ns_current_pid_tgid(settings.pidns_device, settings.pidns_inode, &ids, sizeof(ids));
	return ids.pid;
}

/* Fails only if a thread that this one preempted was in here. */
static __always_inline bool note_extremes(struct totals *total, const struct stamp *span)
{
	if (~span->clock <= total->min_flipped && span->clock <= total->max)
		return true;

	add(total->writers, 1);

	bool alone = *(volatile __u64 *)&total->writers == 1;

	if (alone) {
		if (~span->clock > total->min_flipped)
			total->min_flipped = ~span->clock;
		if (span->clock >= total->max) {
			total->max = span->clock;
			total->slowest_off = span->off;
			total->slowest_ns = bpf_ktime_get_ns();
			total->slowest_tid = own_tid();
		}
	}
	add(total->writers, -1);
	return alone;
}

static __always_inline void record(const struct call *call, const struct stamp *now)
{
	struct totals *total = bpf_map_lookup_elem(&totals, &call->function);
	__u64 *counts = bpf_map_lookup_elem(&bins, &call->function);
	struct stamp span = stamp_since(now, &call->start);
	__u64 bin = log_bin(span.clock);

	if (!total || !counts)
		return;
	barrier_var(bin); /* the verifier must see the bound on the very register that is used */
	if (span.faults || (__s64)span.clock < 0 || bin >= LOG_BIN_COUNT) {
		add(total->not_counting, 1);
		return;
	}
	if (!note_extremes(total, &span)) {
		add(total->reentered, 1);
		return;
	}
	add(total->sum, span.clock);
	add(total->probe_cost, span.probe_cost);
	if (span.off.switches) {
		add(total->off.switches, span.off.switches);
		add(total->off.off_ns, span.off.off_ns);
		add(total->off.wait_ns, span.off.wait_ns);
	}
	add(counts[bin], 1);
}

enum ending {
	RETURNED,
	ABANDONED,
	MOVED
};

/* Ends every call that shares a frame. */
static __always_inline void end_calls(const struct call *first, const struct hit *hit,
				      enum ending ending)
{
	__u32 links = first->links;

#pragma nounroll
	for (__u32 link = 0; link < CHAIN_MAX && link < links; link++) {
		__u64 key = call_key(hit->frame, link);
		struct call *call = link ? bpf_map_lookup_elem(&calls, &key) : (void *)first;

		if (!call)
			return;
		if (ending == RETURNED)
			record(call, &hit->now);
		else if (ending == MOVED)
			drop(call->function, other_thread);
		else
			drop(call->function, unmatched);
		bpf_map_delete_elem(&calls, &key);
	}
}

static __always_inline bool begin_call(const struct hit *hit, __u32 function, __u32 link)
{
	__u64 key = call_key(hit->frame, link);
	struct call call = {
		.start = hit->now,
		.function = function,
		.links = 1,
		.task = hit->task,
		.return_address = hit->return_address,
	};

	if (link < CHAIN_MAX && !bpf_map_update_elem(&calls, &key, &call, BPF_ANY))
		return true;
	drop(function, over_limit);
	return false;
}

static __always_inline struct call *first_call(const struct hit *hit)
{
	__u64 key = call_key(hit->frame, 0);

	return bpf_map_lookup_elem(&calls, &key);
}

static __always_inline void on_entry(const struct hit *hit, __u32 index, __u32 function)
{
	struct call *first = first_call(hit);

	if (first && first->jump_roles && first->jump_target == index && first->task == hit->task &&
	    first->return_address == hit->return_address) {
		if (function != NO_FUNCTION && !(first->jump_roles & SITE_LOOP) &&
		    begin_call(hit, function, first->links))
			first->links++;
		first->jump_roles = 0;
		return;
	}
	if (first)
		end_calls(first, hit, ABANDONED);
	if (function != NO_FUNCTION)
		begin_call(hit, function, 0);
}

static __always_inline void on_jump(const struct hit *hit, const struct site *site)
{
	struct call *first = first_call(hit);

	/* The call began before the probes. Its next round must not pass for a new one. */
	if (!first && site->roles & SITE_LOOP && begin_call(hit, NO_FUNCTION, 0)) {
		drop(site->function, unmatched);
		first = first_call(hit);
	}
	if (first) {
		first->jump_roles = site->roles;
		first->jump_target = site->target;
	}
}

static __always_inline void on_return(const struct hit *hit, __u32 function, bool is_outermost)
{
	struct call *first = first_call(hit);

	if (!first) {
		/* It began before the probes. Deeper strays were counted as they began. */
		if (is_outermost)
			drop(function, unmatched);
	} else if (first->return_address != hit->return_address || first->jump_roles) {
		end_calls(first, hit, ABANDONED);
	} else if (first->task != hit->task) {
		end_calls(first, hit, MOVED);
	} else {
		end_calls(first, hit, RETURNED);
	}
}

SEC("uprobe")
int on_probe(void *regs)
{
	if (!enabled)
		return 0;

	__u32 index = (__u32)bpf_get_attach_cookie(regs);
	struct site *site = bpf_map_lookup_elem(&sites, &index);
	struct hit hit = { .task = task_key(bpf_get_current_task()) };
	struct thread *thread = thread_get(hit.task);

	if (!site)
		return 0;
	if (!thread) {
		if (site->roles & SITE_ENTRY)
			drop(site->function, over_limit);
		return 0;
	}
	stamp_take(thread, &hit.now);
	thread->probe_cost += hit_cost[site->stepped & 1];
	locate(regs, site, &hit);

	bool is_outermost = hit.frame > thread->outermost_frame;

	if (is_outermost)
		thread->outermost_frame = hit.frame;
	if (site->roles & SITE_ENTRY)
		on_entry(&hit, index, site->function);
	if (site->roles & SITE_RETURN)
		on_return(&hit, site->function, is_outermost && !(site->roles & SITE_ENTRY));
	else if (site->roles & SITE_JUMP &&
		 condition_holds(&site->condition, read_register(regs, site->condition.reg)))
		on_jump(&hit, site);
	return 0;
}
