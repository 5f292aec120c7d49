/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Part of attach.bpf.c: which timed calls a call is inside. As in the library, a recursive call is
 * folded into the path of its function's outermost one.
 */
#pragma once

#include "bpf/attach.h"

/* There is room for each path, and the root, to have a child that stands for the others. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 2 * PATHS_MAX + 1);
	__type(key, struct path_key);
	__type(value, struct path_sums);
} paths SEC(".maps");

static __u64 path_count;

static __always_inline bool path_make(const struct path_key *key)
{
	static const struct path_sums fresh;
	bool is_counted = key->function != NO_FUNCTION;

	if (bpf_map_lookup_elem(&paths, key))
		return true;
	if (is_counted && path_count >= PATHS_MAX)
		return false;
	if (!bpf_map_update_elem(&paths, key, &fresh, BPF_NOEXIST))
		__sync_fetch_and_add(&path_count, is_counted);
	return bpf_map_lookup_elem(&paths, key);
}

/* Folded calls are not kept, so those that are still open below the top are lost with it. */
static __always_inline void stack_pop(struct call_stack *stack)
{
	struct stack_top *top = &stack->top;
	__u64 index = (__u64)top->unfolded_count - !top->is_folded - 1;

	barrier_var(index);
	if (index < PATH_DEPTH_MAX)
		*top = (struct stack_top){ stack->unfolded[index], (__u32)index + 1, false };
	else
		*top = (struct stack_top){ 0 };
}

static __always_inline bool fold_into_open_call(struct call_stack *stack, __u32 function)
{
#pragma nounroll
	for (__u64 i = 0; i < PATH_DEPTH_MAX; i++) {
		if (i < stack->top.unfolded_count && stack->unfolded[i].path.function == function) {
			stack->top.call.path = stack->unfolded[i].path;
			return true;
		}
	}
	return false;
}

/* Past the limits, a call and all inside it go to its caller's child for the others. */
static __always_inline void stack_push(struct call_stack *stack, __u32 function, __u64 frame,
				       __u32 site, __u32 return_address)
{
	struct stack_top *top = &stack->top;
	struct path_key *path = &top->call.path;

	top->call.frame = frame;
	top->call.site = site;
	top->call.return_address = return_address;
	top->is_folded = true;
	if (fold_into_open_call(stack, function) || path->function == NO_FUNCTION)
		return;
	*path = (struct path_key){ path->depth ? path_id(path) : 0, function, path->depth + 1 };

	__u64 index = top->unfolded_count;

	barrier_var(index);
	if (index < PATH_DEPTH_MAX && path_make(path)) {
		top->is_folded = false;
		top->unfolded_count++;
		stack->unfolded[index] = top->call;
	} else {
		path->function = NO_FUNCTION;
		path_make(path);
	}
}
