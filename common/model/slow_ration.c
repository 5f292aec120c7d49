#include "common/model/slow_ration.h"

#include <errno.h>
#include <stdlib.h>

/*
 * A row's calls get their turns in order of length. But so that recent ones are not crowded out, a
 * call waits at most this many turns, and as many again for each longer call that ended after it.
 */
#define TURNS_PER_SUCCESSOR 8

/* A smaller call may fit after one did not, but each try may cost a read of the segment. */
#define MISFITS_MAX 16

/* Beside its packed bytes. */
#define CALL_HEADER_BYTES 32

struct claim {
	size_t turn;
	struct slow_call **place;
};

static size_t turn_of_call(const struct slow_calls *calls, size_t index)
{
	size_t turn = TURNS_PER_SUCCESSOR;

	for (size_t i = 0; i < index && turn < index; i++)
		if (calls->items[i]->time_ns > calls->items[index]->time_ns)
			turn += TURNS_PER_SUCCESSOR;
	return turn < index ? turn : index;
}

static int order_claims(const void *a, const void *b)
{
	const struct claim *first = a, *second = b;

	return compare_u64(first->turn, second->turn)
		       ?: compare_u64((*second->place)->elapsed_ns, (*first->place)->elapsed_ns);
}

/* Leaves NULL in the place of each call that is not kept. */
static void grant(const struct claim *claims, size_t count, size_t bytes, slow_call_filler *fill,
		  void *context)
{
	for (size_t i = 0, misfits = 0; i < count; i++) {
		struct slow_call *call = *claims[i].place;

		if (fill && misfits < MISFITS_MAX)
			call = fill(call, context);
		if (call && misfits < MISFITS_MAX && CALL_HEADER_BYTES + call->size <= bytes) {
			bytes -= CALL_HEADER_BYTES + call->size;
		} else {
			misfits++;
			free(call);
			call = NULL;
		}
		*claims[i].place = call;
	}
}

static void close_gaps(struct slow_calls *calls)
{
	size_t count = 0;

	for (size_t i = 0; i < calls->count; i++)
		if (calls->items[i])
			calls->items[count++] = calls->items[i];
	calls->count = count;
}

int entry_ration_slow_calls(struct entry *entry, size_t bytes, slow_call_filler *fill,
			    void *context)
{
	size_t count = 0;

	for (size_t i = 0; i < entry->row_count; i++)
		count += entry->rows[i].slow.count;
	if (!count)
		return 0;

	struct claim *claims = calloc(count, sizeof(*claims)), *next = claims;

	if (!claims) {
		entry_drop_slow_calls(entry);
		return -ENOMEM;
	}
	for (size_t i = 0; i < entry->row_count; i++) {
		struct slow_calls *calls = &entry->rows[i].slow;

		for (size_t c = 0; c < calls->count; c++)
			*next++ = (struct claim){ turn_of_call(calls, c), &calls->items[c] };
	}
	qsort(claims, count, sizeof(*claims), order_claims);
	grant(claims, count, bytes, fill, context);
	free(claims);
	for (size_t i = 0; i < entry->row_count; i++)
		close_gaps(&entry->rows[i].slow);
	return 0;
}

void entry_keep_slow_calls_after(struct entry *entry, uint64_t time_ns)
{
	for (size_t i = 0; i < entry->row_count; i++)
		slow_calls_keep_after(&entry->rows[i].slow, time_ns);
}
