#include "libclient/recent.h"

#include "libclient/arena.h"
#include "libclient/thread.h"

void recent_set_bases(struct thread *thread, const struct frame *frame)
{
	if (frame->is_folded || frame->id <= thread->recent.based_id)
		return;
	for (uint32_t offset = path_notes(frame->path)->first_child; offset;) {
		struct segment_path *child = arena_at(offset);
		struct path_notes *notes = path_notes(child);

		notes->base_count = child->count;
		notes->base_sum = child->sum;
		offset = notes->next_sibling;
	}
	for (uint64_t id = frame->id + 1; id <= thread->scopes.last_id; id++) {
		const struct recent_scope *scope = recent_find(&thread->recent, id);

		if (scope && path_is_child(scope->path, frame->child_key)) {
			path_notes(scope->path)->base_count -= !(scope->last_id & RECENT_GOES_ON);
			path_notes(scope->path)->base_sum -= scope->path_time;
		}
	}
}

void recent_make_room(struct thread *thread)
{
	uint64_t at_risk = thread->scopes.last_id - RECENT_STRIDE;

	for (const struct frame *frame = thread->scopes.top; frame->id > thread->recent.based_id;
	     frame = frame->outer)
		if (frame->id <= at_risk)
			recent_set_bases(thread, frame);
	thread->recent.based_id = at_risk;
}
