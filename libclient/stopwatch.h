/* Starting and stopping a span on any clock, with events, after anything at all. */
#pragma once

#include "libclient/thread.h"

static inline enum timebase_id span_timebase(const struct span *span)
{
	return span->stat ? (enum timebase_id)span->stat->timebase : TIMEBASE_THREAD;
}

static inline void span_set_fault(struct span *span, enum drop_reason fault)
{
	if (span->extras.fault == NOT_DROPPED)
		span->extras.fault = (uint8_t)fault;
}

void span_add_extras(struct span *span);

/* The thread as it was when the span began, if it has changed its clock since. */
struct thread *span_owner(struct thread *thread, const struct span *span);

/* Notes if the span began on another thread. Only elapsed time means the same there. */
void span_check_owner(const struct thread *thread, struct span *span);

/* Starts a span that is stopped, and gives the stamp. */
uint64_t span_run(struct thread *thread, struct span *span);

/* A span is stopped in two steps, unless the quick path has taken the stamp. */
struct stamp span_last_stamp(struct thread *thread, struct span *span);
void span_stop_at(struct thread *thread, struct span *span, const struct stamp *now);

/* What a span that has stopped has seen. */
struct sample span_sample(const struct thread *thread, const struct span *span);
