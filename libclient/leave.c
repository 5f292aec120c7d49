/* Leaving scopes. */
#include "libclient/process.h"
#include "libclient/region.h"

/* The span is undisturbed. With `is_plain` the frame is known to have no traits. */
ALWAYS_INLINE void leave_quickly(struct thread *thread, const struct clock_state *state,
				 struct span *span, uint64_t work, bool is_plain)
{
	struct frame *frame = thread->scopes.top;
	enum timebase_id timebase = is_plain ? TIMEBASE_THREAD : frame->is_elapsed;
	uint64_t now;

	if (!state_stamp(state, timebase, &now, NULL)) {
		span->scope = frame->id;
		finish_slowly(span, work);
		return;
	}

	struct segment_shard *shard = frame->use->shard;
	uint64_t value = now - span->value, unwatched = thread->clocks.is_unwatched;

	if (!open_for_time(shard, state, timebase, now, value)) {
		span->scope = frame->id;
		finish_at(thread, span, work, now);
		return;
	}

	uint64_t count = shard_append(shard, value, unwatched);
	uint64_t self = claim_quickly(is_plain ? thread->scope_times : thread->times_on[timebase],
				      frame->span.mark, now, value);
	uint64_t time = is_plain ? value : frame_path_time(frame, shard, value, self);

	struct segment_path *path = frame->path;

	INCREASE(shard->self, self);
	if (work)
		INCREASE(shard->work, work);
	path_add(path, 1, time, self, unwatched);
	recent_note(&thread->recent,
		    &(struct recent_scope){ frame->id, thread->scopes.last_id, path,
					    frame->started_at, value, time });
	span->totals.epoch = 0;

	const struct cyclestat *stat = span->stat;

	frame_pop(&thread->scopes, frame, path, !is_plain && frame->is_folded);
	shard_close(shard, stat, count);
}

/* A scope that the current lap began in must move the lap's mark, which the slow path does. */
static OUT_OF_LINE void leave_with_traits(struct thread *thread, struct span *span, uint64_t work)
{
	const struct clock_state *state = undisturbed(thread, span);
	const struct frame *frame = thread->scopes.top;

	if (state && !frame->holds_lap) {
		leave_quickly(thread, state, span, work, false);
		return;
	}
	span->scope = frame->id;
	finish_slowly(span, work);
}

OUT_OF_LINE void leave_innermost(struct thread *thread, struct span *span, uint64_t work)
{
	const struct clock_state *state = undisturbed(thread, span);

	if (unlikely(!state || thread->scopes.top->traits))
		leave_with_traits(thread, span, work);
	else
		leave_quickly(thread, state, span, work, true);
}

static enum drop_reason why_not_open(const struct thread *thread,
				     const struct cyclestat_block *block)
{
	if (!block->id)
		return block->owner ? DROP_LIMIT : thread_obstacle();
	if (block->owner == thread->serial)
		return DROP_MISUSE;
	return block->owner - process->first_serial > INT32_MAX ? DROP_FORKED : DROP_OTHER_THREAD;
}

static SELDOM void close_slowly(const struct cyclestat_block *block)
{
	struct thread *thread = thread_get();

	if (thread)
		thread = thread_with_serial(thread, block->owner);
	if (thread && block->id && thread->serial == block->owner) {
		struct frame *frame = scopes_find(&thread->scopes, block->id);

		if (frame) {
			frame->span.scope = frame->id;
			finish_slowly(&frame->span, 0);
			return;
		}
		scopes_unwind_to(thread, &thread->scopes, block->id);
	}

	struct segment_shard *shard = thread_shard(thread, block->stat, KIND_TIME);

	if (thread && shard)
		shard_drop(shard, why_not_open(thread, block));
}

void cyclestat_block_close(const struct cyclestat_block *block)
{
	struct thread *thread = current_thread;
	struct frame *frame = thread->scopes.top;

	if (unlikely(!frame || frame->id != block->id || !frame->id))
		close_slowly(block);
	else
		leave_innermost(thread, &frame->span, 0);
}
