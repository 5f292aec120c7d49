#include "libclient/span.h"

#include "libclient/pause.h"
#include "libclient/scope_end.h"
#include "libclient/settings.h"
#include "libclient/shard_lookup.h"
#include "libclient/stopwatch.h"
#include "libclient/tail.h"

void span_start(struct thread *thread, struct span *span, struct cyclestat *stat)
{
	span->stat = stat;
	span->totals = (struct thread_totals){ .epoch = EPOCH_HAS_EXTRAS };
	span->value = span->foreground = 0;
	span->extras = (struct span_extras){ .fault = (uint8_t)(thread ? NOT_DROPPED
								       : thread_obstacle()) };
	if (!thread)
		return;
	span->totals.epoch |= (uint64_t)thread->serial << 32;
	span->extras.counted_events = thread->open_events;
	span_run(thread, span);
}

void span_add_foreground(struct thread *thread, const struct span *span, const struct stamp *now)
{
	const struct span *phase = &thread->background;

	if (!phase->stat || span->extras.has_strayed || span->extras.fault != NOT_DROPPED ||
	    thread->times_on[span_timebase(span)] != thread->times_on[span_timebase(phase)])
		return;

	uint64_t background =
		saturating_sub(now->value - phase->value, thread->foreground - phase->foreground);

	thread->foreground += min_u64(saturating_sub(span->value, span->foreground), background);
}

struct segment_shard *span_take_shard(struct thread *thread, struct span *span)
{
	struct segment_shard *shard = thread_shard(thread, span->stat, KIND_TIME);

	span->totals.epoch = 0;
	if (!shard || span->extras.fault == NOT_DROPPED)
		return shard;
	shard_drop(shard, (enum drop_reason)span->extras.fault);
	return NULL;
}

void span_count_drop(struct thread *thread, const struct span *span, enum drop_reason reason)
{
	struct segment_shard *shard = thread_shard(thread, span->stat, KIND_TIME);

	if (shard)
		shard_drop(shard, reason);
}

/* The scope's frame, now at the top; NULL if it has none here. */
static struct frame *unwind_to(struct thread *thread, struct span *span)
{
	struct scope_stack *stack = &thread->scopes;

	if (!span->scope || span->extras.has_strayed)
		return NULL;

	bool is_open = scopes_find(stack, span->scope);

	/* The program moved it, and it looked abandoned. */
	if (!is_open && span->home != span) {
		struct frame *frame = span->home ? span_reopen(thread, span, 0) : NULL;

		if (frame)
			frame_note_start(frame, span->mark, ticks_now(), frame->is_folded);
		return frame;
	}
	if (!scopes_unwind_to(thread, stack, span->scope) || !is_open)
		span_set_fault(span, DROP_MISUSE);
	return is_open ? stack->top : NULL;
}

/* A recursive call is judged as part of the outermost one, and a paused one not at all. */
static bool is_slow(const struct frame *frame, struct segment_shard *shard,
		    const struct sample *sample, const struct stamp *now)
{
	return frame && !frame->is_folded && !frame->is_resumed &&
	       tail_is_slow(shard, sample, frame->started_at, now->ticks);
}

void span_finish_at(struct thread *thread, struct span *span, uint64_t work,
		    const struct stamp *now)
{
	span_stop_at(thread, span, now);

	struct frame *frame = unwind_to(thread, span);
	struct sample sample = span_sample(thread, span);

	sample.work = work;
	span_add_foreground(thread, span, now);

	struct segment_shard *shard = span_take_shard(thread, span);
	bool was_slow = shard && is_slow(frame, shard, &sample, now);

	if (shard && shard_begin_adding(shard, span->stat, &sample)) {
		if (frame) {
			frame_end_pause(thread, frame, now->value);
			scope_end(thread, shard, &sample, now, was_slow);
		} else if (span_is_set_aside(span)) {
			path_add(span->path, 1, 0, 0, !sample.watched);
			recent_note_end(&thread->recent, span->scope);
		}
		shard_close(shard, span->stat, shard->count);
	}
	if (frame)
		scopes_pop(&thread->scopes);
	thread_check_in();
}

void span_finish(struct thread *thread, struct span *span, uint64_t work)
{
	thread = span_owner(thread, span);
	if (!thread || !span->totals.epoch) {
		span_count_drop(thread, span, DROP_MISUSE);
		return;
	}

	struct stamp now = span_last_stamp(thread, span);

	span_finish_at(thread, span, work, &now);
}

void cyclestat_abandon(struct cyclestat_span *opaque)
{
	struct span *span = (struct span *)opaque;
	struct thread *thread = span_owner(thread_get(), span);

	if (!span || LOAD(settings.off))
		return;
	span_count_drop(thread, span, span->totals.epoch ? DROP_UNMATCHED : DROP_MISUSE);
	if (thread && span->scope && scopes_find(&thread->scopes, span->scope))
		scopes_unwind_to(thread, &thread->scopes, span->scope - 1);
	span->totals.epoch = 0;
}
