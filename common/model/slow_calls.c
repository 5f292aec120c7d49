#include "common/model/slow_calls.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"

/*
 * Recent calls compete only with those of like age, counted back from the latest: up to a second,
 * 8 s, a minute, 9 minutes, an hour and 10 hours. The latest has a class of its own.
 */
#define AGE_CLASSES 7
#define FIRST_AGE_BITS 30
#define AGE_STEP_BITS 3
#define CALLS_PER_AGE 3

_Static_assert(SLOW_CALLS_BY_ELAPSED + SLOW_CALLS_BY_VALUE + AGE_CLASSES * CALLS_PER_AGE <=
		       SLOW_CALLS_MAX,
	       "a full list must have a call to spare");

void slow_calls_clear(struct slow_calls *calls)
{
	while (calls->count)
		free(calls->items[--calls->count]);
	free(calls->items);
	calls->items = NULL;
}

uint64_t slow_calls_latest(const struct slow_calls *calls)
{
	uint64_t latest = 0;

	for (size_t i = 0; i < calls->count; i++)
		latest = max_u64(latest, calls->items[i]->time_ns);
	return latest;
}

/* AGE_CLASSES for a call that is too old for any. */
static size_t age_class(uint64_t age_ns)
{
	size_t group = age_ns != 0;

	for (age_ns >>= FIRST_AGE_BITS; age_ns && group < AGE_CLASSES; age_ns >>= AGE_STEP_BITS)
		group++;
	return group;
}

static bool is_longest_by_value(const struct slow_calls *calls, size_t place)
{
	size_t longer = 0;

	for (size_t i = 0; i < calls->count && longer < SLOW_CALLS_BY_VALUE; i++)
		longer += compare_u64(calls->items[i]->value, calls->items[place]->value) >=
			  (i >= place);
	return longer < SLOW_CALLS_BY_VALUE;
}

/* Frees the briefest call that has no claim to a place. */
static void drop_one(struct slow_calls *calls)
{
	uint64_t latest = slow_calls_latest(calls);
	size_t seen[AGE_CLASSES + 1] = { [AGE_CLASSES] = CALLS_PER_AGE }, place = calls->count;
	bool is_recent[SLOW_CALLS_MAX + 1];

	for (size_t i = 0; i < calls->count; i++)
		is_recent[i] = seen[age_class(latest - calls->items[i]->time_ns)]++ < CALLS_PER_AGE;
	while (place-- && (is_recent[place] || is_longest_by_value(calls, place)))
		;
	free(calls->items[place]);
	for (calls->count--; place < calls->count; place++)
		calls->items[place] = calls->items[place + 1];
}

static int compare_calls(const struct slow_call *a, const struct slow_call *b)
{
	int order = compare_u64(b->elapsed_ns, a->elapsed_ns);

	order = order ?: compare_u64(a->time_ns, b->time_ns);
	return order
		       ?: compare_u64((uint64_t)a->pid << 32 | a->tid,
				      (uint64_t)b->pid << 32 | b->tid);
}

int slow_calls_add(struct slow_calls *calls, struct slow_call *call)
{
	struct slow_call **items = realloc(calls->items, (calls->count + 1) * sizeof(void *));
	size_t place = calls->count;
	int order = 1;

	if (items)
		calls->items = items;
	while (place && (order = compare_calls(calls->items[place - 1], call)) > 0)
		place--;
	if (!items || !order) {
		free(call);
		return items ? 0 : -ENOMEM;
	}
	for (size_t i = calls->count++; i > place; i--)
		items[i] = items[i - 1];
	items[place] = call;
	if (calls->count > SLOW_CALLS_MAX)
		drop_one(calls);
	return 0;
}

int slow_calls_merge(struct slow_calls *into, const struct slow_calls *from)
{
	int error = 0;

	for (size_t i = 0; !error && i < from->count; i++) {
		size_t size = sizeof(struct slow_call) + from->items[i]->size;
		struct slow_call *copy = malloc(size);

		error = copy ? slow_calls_add(into, memcpy(copy, from->items[i], size)) : -ENOMEM;
	}
	return error;
}

void slow_calls_keep_after(struct slow_calls *calls, uint64_t time_ns)
{
	size_t count = 0;

	for (size_t i = 0; i < calls->count; i++) {
		if (calls->items[i]->time_ns > time_ns)
			calls->items[count++] = calls->items[i];
		else
			free(calls->items[i]);
	}
	calls->count = count;
}
