#include "daemon/collector/slice.h"

#include <stdlib.h>
#include <string.h>

#include "common/model/slow_ration.h"
#include "daemon/collector/slice_calls.h"

/* Entries are added up once they take this many times the room that their sum last did. */
#define GROWTH_MAX 4

struct slice *slice_new(void)
{
	struct slice *slice = calloc(1, sizeof(*slice));

	return slice ? slice_ref(slice) : NULL;
}

struct slice *slice_ref(struct slice *slice)
{
	slice->references++;
	return slice;
}

void slice_unref(struct slice *slice)
{
	if (!slice || --slice->references)
		return;
	buffer_clear(&slice->figures);
	buffer_clear(&slice->calls);
	free(slice);
}

/* After a failure the entries stay apart, which loses nothing. */
static void add_up(struct slice *slice)
{
	struct snapshot parts = { 0 };
	struct buffer sum = { 0 };

	if (!entries_unpack(&parts, slice->figures.bytes, slice->figures.size) &&
	    !snapshot_fold_by_program(&parts) && parts.entry_count == 1 &&
	    !entry_pack(parts.entries, &sum)) {
		buffer_clear(&slice->figures);
		slice->figures = sum;
	}
	slice->size_when_compact = slice->figures.size;
	snapshot_clear(&parts);
}

static bool append(struct slice *sum, const struct slice *slice)
{
	sum->period.start_ns = min_u64(sum->period.start_ns, slice->period.start_ns);
	sum->period.end_ns = max_u64(sum->period.end_ns, slice->period.end_ns);
	sum->first_read_ns = min_u64(sum->first_read_ns, slice->first_read_ns);
	sum->size_when_compact = (size_t)max_u64(sum->size_when_compact, slice->size_when_compact);
	return buffer_append(&sum->figures, slice->figures.bytes, slice->figures.size) &&
	       buffer_append(&sum->calls, slice->calls.bytes, slice->calls.size);
}

struct slice *slice_join(struct slice *const *slices, size_t count, bool compact)
{
	struct slice *sum = slice_new();

	if (!sum)
		return NULL;
	sum->period.start_ns = sum->first_read_ns = UINT64_MAX;
	for (size_t i = 0; i < count; i++) {
		if (!append(sum, slices[i])) {
			slice_unref(sum);
			return NULL;
		}
	}
	if (sum->figures.size > sum->size_when_compact * (compact ? 1 : GROWTH_MAX))
		add_up(sum);
	if (compact || sum->calls.size > (size_t)2 * SLOW_BYTES_OF_SLICE)
		slice_calls_ration(&sum->calls, SLOW_BYTES_OF_SLICE);
	buffer_shrink(&sum->figures);
	buffer_shrink(&sum->calls);
	return sum;
}

struct slice *slice_with_fewer_calls(struct slice *slice, size_t bytes)
{
	struct slice *copy = slice_join(&slice, 1, false);

	if (copy)
		slice_calls_ration(&copy->calls, bytes);
	return copy;
}

void wire_slice(struct wire *wire, uint32_t tag, struct slice *slice)
{
	if (!wire_open(wire, tag, slice) || !slice)
		return;

	uint64_t size_when_compact = slice->size_when_compact;

	wire_period(wire, &slice->period);
	wire_require(wire, slice->period.start_ns < slice->period.end_ns);
	wire_buffer(wire, SLICE_FIGURES_TAG, &slice->figures);
	wire_u64(wire, 4, &slice->first_read_ns);
	wire_u64(wire, 5, &size_when_compact);
	wire_buffer(wire, SLICE_CALLS_TAG, &slice->calls);
	slice->size_when_compact = (size_t)min_u64(size_when_compact, slice->figures.size);
	wire_close(wire, tag);
}

bool slice_list_splice(struct slice_list *list, size_t place, size_t count, struct slice *slice)
{
	size_t added = slice != NULL;

	if (added > count) {
		void *slices = array_extend((void *)list->slices, list->count, &list->room,
					    sizeof(void *));

		if (!slices)
			return false;
		list->slices = (struct slice **)slices;
	}
	if (slice)
		slice_ref(slice);
	for (size_t i = place; i < place + count; i++)
		slice_unref(list->slices[i]);
	if (added != count)
		memmove((void *)&list->slices[place + added], (void *)&list->slices[place + count],
			(list->count - place - count) * sizeof(void *));
	if (slice)
		list->slices[place] = slice;
	list->count = list->count + added - count;
	return true;
}

void slice_list_clear(struct slice_list *list)
{
	slice_list_splice(list, 0, list->count, NULL);
	free((void *)list->slices);
	*list = (struct slice_list){ 0 };
}

size_t slice_list_place(const struct slice_list *list, uint64_t time_ns)
{
	size_t low = 0, high = list->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (list->slices[middle]->period.end_ns <= time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
