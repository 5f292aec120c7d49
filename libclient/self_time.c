#include "libclient/self_time.h"

#include "libclient/thread.h"

static const struct scope_times *times_of(const struct thread *thread, const struct frame *frame)
{
	return thread->times_on[frame->is_elapsed];
}

/* The unclaimed time when the container was last the innermost scope on that clock. */
static uint64_t unclaimed_in(const struct thread *thread, const struct frame *container,
			     const struct scope_times *times, uint64_t now)
{
	uint64_t unclaimed = unclaimed_at(times, now);

	for (const struct frame *frame = thread->scopes.top; frame != container;
	     frame = frame->outer)
		if (times_of(thread, frame) == times)
			unclaimed = frame->span.mark;
	return unclaimed;
}

uint64_t self_so_far(const struct thread *thread, const struct frame *frame, uint64_t now)
{
	return saturating_sub(unclaimed_in(thread, frame, times_of(thread, frame), now),
			      frame->span.mark);
}

/* Closes the gap that a claim from `start` leaves in the unclaimed time. */
static void move_mark(struct span *span, uint64_t start, uint64_t length)
{
	span->mark -= min_u64(saturating_sub(span->mark, start), length);
}

static bool is_on(const struct thread *thread, const struct span *leaf,
		  const struct scope_times *times)
{
	return leaf->stat && thread->times_on[leaf->stat->timebase] == times;
}

uint64_t claim_self(struct thread *thread, const struct claim *claim, uint64_t now)
{
	struct scope_times *times = claim->times;
	uint64_t end = unclaimed_in(thread, claim->container, times, now);
	uint64_t self = min_u64(saturating_sub(end, claim->mark), claim->most);

	for (struct frame *frame = thread->scopes.top; frame != claim->container;
	     frame = frame->outer)
		if (times_of(thread, frame) == times)
			move_mark(&frame->span, end - self, self);
	if (is_on(thread, &thread->lap, times))
		move_mark(&thread->lap, end - self, self);
	if (is_on(thread, &thread->background, times))
		move_mark(&thread->background, end - self, self);
	times->self_sum += self;
	STORE(*times->time, now - times->origin);
	return self;
}
