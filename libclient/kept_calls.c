#include "libclient/kept_calls.h"

#include "libclient/arena.h"
#include "libclient/capture.h"
#include "libclient/thread.h"

#define WORST_PER_STAT 3

/* A recent call counts for half as much after this. */
#define HALF_LIFE_US 10000000

#define CAPTURE_INTERVAL_US 1000
#define CAPTURES_AT_ONCE 64

/* A place that is too small gets a record of the next size, while the thread's bytes last. */
#define SMALL_RECORD 512U
#define MIDDLE_RECORD 4096U
#define LARGE_RECORD 20480U
#define THREAD_BYTES_MAX (256U << 10)

_Static_assert(3 * (WORST_CALLS + RECENT_CALLS) <= SEGMENT_CALLS_MAX &&
		       LARGE_RECORD <= SEGMENT_CALL_SIZE_MAX,
	       "readers take all that a thread keeps");

/* A longjmp may cut this short, and must not leave a place with a size that its record lacks. */
static void assign(struct kept_call *place, struct kept_call call)
{
	STORE(place->size, 0);
	PUBLISH(place->record, call.record);
	place->stat = call.stat;
	place->elapsed = call.elapsed;
	place->rank = call.rank;
	PUBLISH(place->size, call.size);
}

/* The place that a call of that stat must win to be among the worst. */
static struct kept_call *least_of_worst(struct kept_calls *calls, uint32_t stat)
{
	struct kept_call *least = calls->worst, *least_own = NULL;
	int own = 0;

	for (struct kept_call *kept = calls->worst; kept < calls->worst + WORST_CALLS; kept++) {
		if (kept->elapsed < least->elapsed)
			least = kept;
		if (!kept->elapsed || kept->stat != stat)
			continue;
		if (!own++ || kept->elapsed < least_own->elapsed)
			least_own = kept;
	}
	return own < WORST_PER_STAT ? least : least_own;
}

/*
 * A call weighs its length, halved for each half-life of its age. All calls age alike, so they are
 * in the order of when they ended, plus a half-life for each doubling of their length.
 */
static uint64_t rank_of(const struct segment_scope *call)
{
	return call->start + call->elapsed +
	       log_bin(call->elapsed) * (HALF_LIFE_US * ticks_per_us() >> LOG_BITS);
}

/* NULL if it wins none. A call that loses its place among the worst may still be a recent one. */
static struct kept_call *win_place(struct kept_calls *calls, const struct segment_scope *call)
{
	struct kept_call *worst = least_of_worst(calls, call->item.subject);
	struct kept_call *recent = calls->recent;

	for (struct kept_call *kept = calls->recent; kept < calls->recent + RECENT_CALLS; kept++)
		if (kept->rank < recent->rank)
			recent = kept;
	if (call->elapsed <= worst->elapsed)
		return rank_of(call) > recent->rank ? recent : NULL;
	if (worst->rank > recent->rank) {
		struct kept_call loser = *recent;

		assign(recent, *worst);
		assign(worst, loser);
	}
	return worst;
}

/* Gives a place a larger record, unless the segment is half full: the rest is for samples. */
static bool grow(struct thread *thread, struct kept_call *kept)
{
	struct kept_calls *calls = &thread->kept_calls;
	uint32_t size = kept->size == SMALL_RECORD ? MIDDLE_RECORD : LARGE_RECORD;

	if (!kept->size)
		size = SMALL_RECORD;
	else if (kept->size == LARGE_RECORD || calls->bytes + size > THREAD_BYTES_MAX)
		return false;

	uint32_t offset = LOAD(arena_header()->used) < LOAD(arena.capacity) / 2
				  ? arena_new_record(sizeof(struct segment_call), 0,
						     size - sizeof(struct segment_call))
				  : 0;

	if (!offset)
		return false;
	if (kept->record)
		STORE(kept->record->length, 0);
	calls->bytes += size;
	kept->record = arena_at(offset);
	PUBLISH(kept->size, size);
	arena_push(&thread->record->calls, offset);
	return true;
}

/* With no more memory, it takes the record of the lowest-ranked recent call that has a larger. */
static bool trade_up(struct kept_calls *calls, struct kept_call *kept)
{
	struct kept_call *loser = kept;

	for (struct kept_call *other = calls->recent; other < calls->recent + RECENT_CALLS; other++)
		if (other->size > kept->size && other->rank < loser->rank)
			loser = other;
	if (loser == kept)
		return false;

	struct kept_call emptied = { .record = kept->record, .size = kept->size };

	STORE(kept->record->length, 0);
	kept->record = loser->record;
	PUBLISH(kept->size, loser->size);
	assign(loser, emptied);
	return true;
}

static void keep(struct thread *thread, struct kept_call *kept, const struct segment_scope *call)
{
	if (!kept->size && !grow(thread, kept))
		return;
	kept->stat = call->item.subject;
	kept->elapsed = call->elapsed;
	kept->rank = rank_of(call);
	while (!capture_call(thread, call, kept->record,
			     kept->size - (uint32_t)sizeof(struct segment_call)) &&
	       (grow(thread, kept) || trade_up(&thread->kept_calls, kept)))
		continue;
}

void kept_calls_offer(struct thread *thread, const struct segment_scope *call)
{
	struct kept_calls *calls = &thread->kept_calls;
	uint64_t now = call->start + call->elapsed, interval = CAPTURE_INTERVAL_US * ticks_per_us();

	if (calls->paid_until > now + CAPTURES_AT_ONCE * interval || !guard_acquire(&calls->guard))
		return;

	struct kept_call *kept = win_place(calls, call);

	if (kept) {
		calls->paid_until = max_u64(calls->paid_until, now) + interval;
		keep(thread, kept, call);
	}
	guard_release(&calls->guard);
}
