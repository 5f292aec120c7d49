#include "libclient/pause.h"

#include "libclient/scope_end.h"
#include "libclient/settings.h"
#include "libclient/shard_lookup.h"
#include "libclient/stopwatch.h"

struct frame *span_reopen(struct thread *thread, struct span *span, uintptr_t sp)
{
	span->home = span;
	return scopes_push(thread, span->stat,
			   &(struct scope_place){ &span->scope, sp, sp + 1, NULL });
}

void frame_end_pause(struct thread *thread, struct frame *frame, uint64_t now)
{
	if (frame->is_paused)
		frame->span.mark +=
			saturating_sub(self_so_far(thread, frame, now), frame->self_at_pause);
	frame->is_paused = false;
}

static bool is_paused(const struct span *span)
{
	return span->totals.epoch & EPOCH_HAS_EXTRAS && span->extras.is_paused;
}

/* Whether the span can be paused or resumed. If not, that is counted or will be at its end. */
static bool can_toggle(struct thread *thread, struct span *span, bool to_paused)
{
	if (!span || LOAD(settings.off))
		return false;
	if (!thread) {
		span_add_extras(span);
		span_set_fault(span, thread_obstacle());
		return false;
	}
	if (span->totals.epoch && is_paused(span) != to_paused)
		return true;
	span_count_drop(thread, span, DROP_MISUSE);
	return false;
}

/* The innermost scope leaves the stack, so that it is no parent and may resume in any order. */
static void set_aside(struct thread *thread, struct span *span, const struct stamp *now)
{
	struct segment_shard *shard = thread_shard(thread, span->stat, KIND_TIME);
	struct sample sample = span_sample(thread, span);

	if (shard && span->extras.fault == NOT_DROPPED && guard_take(&shard->guard)) {
		scope_pause(thread, shard, &sample, now);
		guard_release(&shard->guard);
	}
	span->path = thread->scopes.top->path;
	span->home = NULL;
	scopes_pop(&thread->scopes);
}

static struct frame *frame_of(const struct thread *thread, const struct span *span)
{
	return span->scope && !span->extras.has_strayed ? scopes_find(&thread->scopes, span->scope)
							: NULL;
}

void cyclestat_pause(struct cyclestat_span *opaque)
{
	struct span *span = (struct span *)opaque;
	struct thread *thread = span_owner(thread_get(), span);

	if (!can_toggle(thread, span, true))
		return;

	struct stamp now = span_last_stamp(thread, span);

	span_stop_at(thread, span, &now);
	if (span->scope && span->scope != thread->scopes.top->id)
		scopes_drop_abandoned_at(&thread->scopes, STACK_POSITION());

	struct frame *frame = frame_of(thread, span);

	if (frame == thread->scopes.top) {
		set_aside(thread, span, &now);
	} else if (frame) {
		frame->is_paused = true;
		frame->self_at_pause = self_so_far(thread, frame, now.value);
	}
}

static void bring_back(struct thread *thread, struct span *span, uintptr_t sp)
{
	scopes_drop_abandoned_at(&thread->scopes, sp);

	struct frame *frame = span_reopen(thread, span, sp);

	if (frame) {
		frame->is_resumed = true;
		frame->span.value = span->value;
		frame->span.totals = span->totals;
	}
	span_run(thread, span);
	if (frame)
		frame_note_start(frame, span->mark, ticks_now(), frame->is_folded);
}

void cyclestat_resume(struct cyclestat_span *opaque)
{
	struct span *span = (struct span *)opaque;
	struct thread *thread = span_owner(thread_get(), span);

	if (!can_toggle(thread, span, false))
		return;
	span_check_owner(thread, span);
	if (span_is_set_aside(span)) {
		bring_back(thread, span, STACK_POSITION());
		return;
	}

	uint64_t now = span_run(thread, span);
	struct frame *frame = frame_of(thread, span);

	if (frame)
		frame_end_pause(thread, frame, now);
}
