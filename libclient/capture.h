/* Writing down what ran inside a scope that is ending. */
#pragma once

#include "common/abi/calls.h"
#include "libclient/base.h"

struct thread;

/*
 * `own` describes the thread's innermost scope. The record has `room` bytes for its items: gives
 * false if they needed more.
 */
bool capture_call(struct thread *thread, const struct segment_scope *own,
		  struct segment_call *record, uint32_t room);
