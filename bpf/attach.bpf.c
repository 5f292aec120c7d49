/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Times calls between probes on their first and last instructions. An exit ends the call that
 * has the same stack frame, so nothing here needs to follow a stack as it unwinds: a call that was
 * left by an exception is found, and dropped, when its frame is reused.
 *
 * It reads no kernel structure, and so needs no BTF. Everything is inline, and the only atomic
 * operation is addition, because that is all that some supported JITs have.
 */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "bpf/attach_clock.h"
#include "common/abi/bins.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Places in struct pt_regs. */
#if defined(__TARGET_ARCH_x86)
enum {
	REG_STACK = 19,
	REG_LINK = 0
};
#elif defined(__TARGET_ARCH_arm64)
enum {
	REG_STACK = 31,
	REG_LINK = 30
};
#else
enum {
	REG_STACK = 13,
	REG_LINK = 14
};
#endif

/* Off while probes come and go, so that no call meets only some of them. */
volatile __u32 enabled;
/* What an emulated and a single-stepped probe add to the clock. */
volatile __u64 hit_cost[2];
/* Of the optional probes that count: see placement.c. */
volatile __u32 generation;
static __u64 kept_calls;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct site);
} sites SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, OPEN_CALLS_MAX + KEPT_CALLS_MAX);
	__type(key, struct call_key);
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
struct probe_hit {
	const word *regs;
	struct site *site;
	__u32 index; /* of the site */
	__u32 process;
	struct attach_thread *thread;
	struct attach_stamp now;
	__u64 task;
	__u64 frame;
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

static __always_inline bool jump_is_taken(const struct probe_hit *hit)
{
	const struct condition *condition = &hit->site->condition;
	word value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), (void *)hit->regs + (condition->reg & 0x1ff));
	return condition_holds(condition, value);
}

static __always_inline __u64 return_address(const struct probe_hit *hit)
{
	word address = hit->regs[REG_LINK];

	if (hit->site->stacked)
		bpf_probe_read_user(&address, sizeof(address), (word *)hit->frame - 1);
	return address;
}

static __always_inline __u32 own_tid(void)
{
	struct bpf_pidns_info ids = { 0 };

	bpf_get_ns_current_pid_tgid(settings.pidns_device, settings.pidns_inode, &ids, sizeof(ids));
	return ids.pid;
}

/* Fails only if a thread that this one preempted was in here. */
static __always_inline bool note_extremes(struct totals *total, const struct attach_stamp *span)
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

enum ending {
	RETURNED,
	JUMPED,
	ABANDONED,
	MOVED,
};

static __always_inline void add_off_time(struct off_time *into, const struct off_time *off)
{
	if (!off->switches)
		return;
	add(into->switches, off->switches);
	add(into->off_ns, off->off_ns);
	add(into->wait_ns, off->wait_ns);
}

static __always_inline void add_to_path(const struct call *call, const struct attach_stamp *span,
					__u64 self)
{
	struct path_sums *sums = bpf_map_lookup_elem(&paths, &call->path);

	if (!sums)
		return;
	add(sums->count, 1);
	add(sums->self, self);
	if (!call->is_folded) {
		add(sums->sum, span->clock);
		add_off_time(&sums->off, &span->off);
	}
}

/* A sample keeps one probe of its own, as an empty function's does. The rest come off. */
static __always_inline void record(const struct probe_hit *hit, const struct call *call,
				   enum ending ending)
{
	struct totals *total = bpf_map_lookup_elem(&totals, &call->function);
	__u64 *counts = bpf_map_lookup_elem(&bins, &call->function);
	struct attach_stamp span = stamp_since(&hit->now, &call->start);
	__u64 own_cost = hit_cost[call->stepped & 1];
	__u64 net = span.clock - span.probe_cost;

	span.faults |= span.clock >> 63;
	if (span.probe_cost > own_cost)
		span.clock = (__s64)(net + own_cost) > 0 ? net + own_cost : 0;

	__u64 bin = log_bin(span.clock);

	if (!total || !counts)
		return;
	hit->thread->stack.top = call->outer;
	barrier_var(bin); /* the verifier must see the bound on the very register that is used */
	if (span.faults || bin >= LOG_BIN_COUNT) {
		add(total->not_counting, 1);
		return;
	}
	if (!note_extremes(total, &span)) {
		add(total->reentered, 1);
		return;
	}

	__u64 self = net - (hit->thread->self_sum - call->start.self_sum) + own_cost;

	add_to_path(call, &span, self);
	if (call->is_folded && call->path.function != NO_FUNCTION)
		add(total->recursive, span.clock);
	add(total->sum, span.clock);
	add(total->self, self);
	hit->thread->self_sum = call->start.self_sum + net;
	add(total->nested_cost, span.probe_cost - own_cost);
	if (ending == JUMPED)
		add(total->ended_at_jump, 1);
	add_off_time(&total->off, &span.off);
	add(counts[bin], 1);
}

static __always_inline struct call *find_call(const struct probe_hit *hit, __u32 link)
{
	struct call_key key = { hit->frame, link, hit->process };

	return bpf_map_lookup_elem(&calls, &key);
}

/* Inserting and deleting would cost more than all else here, hence the calls that are kept. */
static __always_inline struct call *insert_call(const struct probe_hit *hit, __u32 link)
{
	static const struct call passing = { .function = NO_FUNCTION };
	static const struct call kept = { .function = NO_FUNCTION, .is_kept = true };
	struct call_key key = { hit->frame, link, hit->process };

	if (kept_calls >= KEPT_CALLS_MAX)
		bpf_map_update_elem(&calls, &key, &passing, BPF_NOEXIST);
	else if (!bpf_map_update_elem(&calls, &key, &kept, BPF_NOEXIST))
		add(kept_calls, 1);
	return find_call(hit, link);
}

static __always_inline void remove_call(const struct probe_hit *hit, struct call *call, __u32 link)
{
	struct call_key key = { hit->frame, link, hit->process };

	call->function = NO_FUNCTION;
	call->links = 0;
	if (!call->is_kept)
		bpf_map_delete_elem(&calls, &key);
}

/* A call that the budget cut off is no more a drop than the later ones are. */
static __always_inline bool was_cut_off(const struct call *call)
{
	const struct site *entry = bpf_map_lookup_elem(&sites, &call->entry);

	return entry && entry->is_off && entry->function == call->function;
}

/* Ends every call that shares a frame, from the innermost. */
static __always_inline void end_calls(const struct probe_hit *hit, struct call *first,
				      enum ending ending)
{
	__u32 links = first->links;

#pragma nounroll
	for (__u32 link = CHAIN_MAX; link--;) {
		struct call *call = link >= links ? NULL : link ? find_call(hit, link) : first;

		if (!call)
			continue;
		if (ending == RETURNED || ending == JUMPED)
			record(hit, call, ending);
		else if (ending == MOVED)
			drop(call->function, other_thread);
		else if (!was_cut_off(call))
			drop(call->function, unmatched);
		remove_call(hit, call, link);
	}
}

/* `call` is what the table has for this link, if anything. */
static __always_inline struct call *begin_call(const struct probe_hit *hit, struct call *call,
					       __u32 function, __u32 link)
{
	if (!call && link < CHAIN_MAX)
		call = insert_call(hit, link);
	if (!call) {
		drop(function, over_limit);
		return NULL;
	}
	call->start = hit->now;
	call->function = function;
	call->stepped = (__u8)hit->site->stepped;
	call->task = hit->task;
	call->links = 1;
	call->entry = hit->index;
	call->jump_roles = 0;
	return call;
}

/* A jump may have gone elsewhere than planned, and this be a later call from the same frame. */
static __always_inline bool is_arrival(const struct probe_hit *hit, const struct call *first)
{
	return first->jump_roles && first->entry == hit->index && first->task == hit->task &&
	       first->jump_return_address == return_address(hit);
}

/* Whether no exception or longjmp has left it, and its exits are still probed. */
static __always_inline bool is_open(const struct stacked_call *call, __u64 lowest_frame)
{
	const struct site *entry = bpf_map_lookup_elem(&sites, &call->site);
	__u32 address = call->return_address;

#ifdef __TARGET_ARCH_x86 /* on ARM it has no fixed place */
	bpf_probe_read_user(&address, sizeof(address), (word *)call->frame - 1);
#endif
	return call->frame >= lowest_frame && address == call->return_address && entry &&
	       !entry->is_off;
}

static __always_inline void enter_path(const struct probe_hit *hit, struct call *call,
				       bool is_tail_call)
{
	struct call_stack *stack = &hit->thread->stack;

#pragma nounroll
	for (int round = 0; round <= PATH_DEPTH_MAX; round++) {
		if (!stack->top.call.frame || is_open(&stack->top.call, hit->frame + !is_tail_call))
			break;
		stack_pop(stack);
	}
	call->outer = stack->top;
	stack_push(stack, call->function, hit->frame, hit->index, (__u32)return_address(hit));
	call->path = stack->top.call.path;
	call->is_folded = (__u8)stack->top.is_folded;
}

/* Gives the call that begins, if any does. */
static __always_inline struct call *arrive(const struct probe_hit *hit, struct call *first)
{
	__u32 function = hit->site->function, link = first->links;
	struct call *call = NULL;

	if (function != NO_FUNCTION && !(first->jump_roles & SITE_LOOP))
		call = begin_call(hit, link < CHAIN_MAX ? find_call(hit, link) : NULL, function,
				  link);
	if (call)
		first->links++;
	first->jump_roles = 0;
	return call;
}

static __always_inline void on_entry(const struct probe_hit *hit)
{
	struct call *first = find_call(hit, 0), *call = NULL;
	__u32 function = hit->site->function;
	bool has_jumped = first && first->links && is_arrival(hit, first);

	if (has_jumped) {
		call = arrive(hit, first);
	} else {
		if (first && first->links) {
			end_calls(hit, first, ABANDONED);
			first = find_call(hit, 0);
		}
		if (function != NO_FUNCTION)
			call = begin_call(hit, first, function, 0);
	}
	if (function != NO_FUNCTION || !has_jumped)
		add(hit->site->calls, 1);
	if (call)
		enter_path(hit, call, has_jumped);
}

static __always_inline void on_jump(const struct probe_hit *hit)
{
	struct call *first = find_call(hit, 0);

	/* The call began before the probes. Its next round must not pass for a new one. */
	if ((!first || !first->links) && hit->site->roles & SITE_LOOP) {
		drop(hit->site->function, unmatched);
		first = begin_call(hit, first, NO_FUNCTION, 0);
	}
	if (first) {
		first->entry = hit->site->entry;
		first->jump_roles = hit->site->roles;
		first->jump_return_address = return_address(hit);
	}
}

static __always_inline void on_return(const struct probe_hit *hit, bool is_outermost,
				      enum ending ending)
{
	struct call *first = find_call(hit, 0);
	__u32 entry = hit->site->entry;

	if (!first || !first->links) {
		/* It began before the probes. A deeper call was counted as dropped at its entry. */
		if (is_outermost && !(hit->site->roles & SITE_ENTRY))
			drop(hit->site->function, unmatched);
	} else if (first->jump_roles ||
		   (ending == RETURNED && entry != first->entry && entry != ANY_SITE)) {
		end_calls(hit, first, ABANDONED);
	} else if (first->task != hit->task) {
		end_calls(hit, first, MOVED);
	} else {
		end_calls(hit, first, ending);
	}
}

static __always_inline bool is_followed(const struct site *site)
{
	const struct site *arrival = bpf_map_lookup_elem(&sites, &site->entry);

	return site->roles & SITE_JUMP && arrival && !arrival->is_off;
}

SEC("uprobe")
int on_probe(const word *regs)
{
	if (!enabled)
		return 0;

	__u32 cookie = (__u32)bpf_get_attach_cookie((void *)regs);
	__u32 index = cookie & ((1 << SITE_INDEX_BITS) - 1);
	struct site *site = bpf_map_lookup_elem(&sites, &index);

	if (!site || (!site->is_off && cookie != index && cookie >> SITE_INDEX_BITS != generation))
		return 0;

	struct probe_hit hit = { regs, site, index, (__u32)(bpf_get_current_pid_tgid() >> 32),
				 .task = task_key(bpf_get_current_task()) };
	struct attach_thread *thread = hit.thread = thread_get(hit.task);

	if (!thread) {
		if (site->roles & SITE_ENTRY)
			drop(site->function, over_limit);
		return 0;
	}
	stamp_take(thread, &hit.now);
	thread->probe_cost += hit_cost[site->stepped & 1];
	/* Until such a probe is gone, its cost must still come off its callers' samples. */
	if (site->is_off) {
		add(site->calls, site->roles & SITE_ENTRY);
		return 0;
	}
	hit.frame = (__u64)regs[REG_STACK] + site->stacked;

	bool is_outermost = hit.frame > thread->outermost_frame;

	if (is_outermost)
		thread->outermost_frame = hit.frame;
	if (site->roles & SITE_ENTRY)
		on_entry(&hit);
	if (!(site->roles & SITE_RETURN) &&
	    !(site->roles & (SITE_JUMP | SITE_LEAVES) && jump_is_taken(&hit)))
		return 0;
	if (is_followed(site))
		on_jump(&hit);
	else
		on_return(&hit, is_outermost, site->roles & SITE_RETURN ? RETURNED : JUMPED);
	return 0;
}
