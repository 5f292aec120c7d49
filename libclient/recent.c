#include "libclient/recent.h"

#include "libclient/arena.h"
#include "libclient/thread.h"

#define BASING_ATTEMPTS 3

/* How many scopes a signal handler may enter meanwhile, before the ring has lost too much. */
#define SLACK (RECENT_STRIDE / 4)

static void compute_bases(const struct recent *recent, const struct frame *frame, uint64_t last_id)
{
	for (uint32_t offset = path_notes(frame->path)->first_child; offset;) {
		struct segment_path *child = arena_at(offset);
		struct path_notes *notes = path_notes(child);

		notes->base_count = child->count;
		notes->base_sum = child->sum;
		offset = notes->next_sibling;
	}
	for (uint64_t id = frame->id + 1; id <= last_id; id++) {
		const struct recent_scope *scope = recent_find(recent, id);

		if (scope && path_is_child(scope->path, frame->child_key)) {
			path_notes(scope->path)->base_count -= !(scope->last_id & RECENT_GOES_ON);
			path_notes(scope->path)->base_sum -= scope->path_time;
		}
	}
}

/* The work is sound only if no signal handler entered a scope in the middle of it. */
bool recent_set_bases(struct thread *thread, struct frame *frame)
{
	for (int attempt = 0; attempt < BASING_ATTEMPTS; attempt++) {
		uint64_t last_id = LOAD(thread->scopes.last_id);

		compiler_barrier();
		if (frame->based_id == frame->id || last_id - frame->id > RECENT_SCOPES)
			break;
		compute_bases(&thread->recent, frame, last_id);
		compiler_barrier();
		frame->based_id = LOAD(thread->scopes.last_id) == last_id ? frame->id : 0;
	}
	return frame->based_id == frame->id;
}

void recent_make_room(struct thread *thread)
{
	uint64_t at_risk = thread->scopes.last_id + RECENT_STRIDE + SLACK - RECENT_SCOPES;

	for (struct frame *frame = thread->scopes.top; frame->id > thread->recent.checked_id;
	     frame = frame->outer)
		if (frame->id <= at_risk && !frame->is_folded)
			recent_set_bases(thread, frame);
	thread->recent.checked_id = at_risk;
}
