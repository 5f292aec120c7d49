/*
 * Threads may hold far more calls than their rows keep. So the rows first choose among stubs, which
 * are made from the headers, and only those that are chosen are read whole.
 */
#include "common/segment/call_reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/model/slow_ration.h"
#include "common/segment/call_items.h"

/* What a CPU may run at. */
#define CYCLES_PER_NS_MIN 0.1
#define CYCLES_PER_NS_USUAL 3.0
#define CYCLES_PER_NS_MAX 7.0

struct call_reader {
	struct walk walk;
	struct entry *entry;
	uint64_t hz;
	struct segment_scope most_cycles; /* of the calls that were seen */
	struct call_copy *copy;		  /* made at the first need */
};

/* What a stub has for packed bytes. */
struct call_place {
	const struct segment_call *record;
	const uint64_t *items;
	uint32_t sequence, length;
};

struct row_key {
	struct stat_id stat;
	enum clock_id clock;
};

static int match_row(const void *key, const void *row)
{
	const struct row_key *sought = key;

	return stat_id_compare(sought->stat, row_stat_id(row))
		       ?: compare_u64(sought->clock, ((const struct row *)row)->clock);
}

static struct row *find_row(const struct call_reader *reader, struct segment_item item)
{
	const struct entry *entry = reader->entry;
	struct stat_text stat;

	if (!entry->row_count || !stat_text_read(reader->walk.view, item.subject, &stat))
		return NULL;

	struct row_key key = { { stat.name, KIND_TIME, stat.unit, stat.layout }, item.clock };

	return bsearch(&key, entry->rows, entry->row_count, sizeof(*entry->rows), match_row);
}

/* Gives whether the call is still the one that was found, and so whether the copy is whole. */
static bool copy_items(const struct call_place *place, void *copy, size_t size)
{
	for (size_t i = 0; i < size / sizeof(uint64_t); i++) {
		uint64_t word = ACQUIRE(place->items[i]);

		memcpy((char *)copy + i * sizeof(word), &word, sizeof(word));
	}
	return LOAD(place->record->sequence) == place->sequence;
}

static void add_stub(struct call_reader *reader, const struct segment_call *record,
		     uint64_t after_ns)
{
	/* Each load acquires, so that none can move past the second look at the sequence. */
	struct call_place place = { .record = record, .sequence = ACQUIRE(record->sequence) };
	uint64_t time_ns = ACQUIRE(record->time_ns);
	uint32_t tid = ACQUIRE(record->tid);
	struct segment_scope own;

	place.length = ACQUIRE(record->length);
	if (place.sequence % 2 || time_ns <= after_ns || place.length < sizeof(own) ||
	    place.length > SEGMENT_CALL_SIZE_MAX || place.length % sizeof(uint64_t))
		return;
	place.items = walk_tail(&reader->walk, &record->record, place.length);
	if (!place.items || !copy_items(&place, &own, sizeof(own)))
		return;
	if (own.watched && clock_counts_cycles(own.item.clock) &&
	    own.value > reader->most_cycles.value)
		reader->most_cycles = own;

	struct row *row = find_row(reader, own.item);
	struct slow_call *stub = row ? slow_call_new((const uint8_t *)&place, sizeof(place)) : NULL;

	if (stub) {
		stub->time_ns = time_ns;
		stub->value = own.value;
		stub->elapsed_ns = ticks_to_ns(own.elapsed, reader->hz);
		stub->pid = reader->entry->ns_pid ?: reader->entry->pid;
		stub->tid = tid;
	}
	if (row)
		walk_fail(&reader->walk, stub ? slow_calls_add(&row->slow, stub) : -ENOMEM);
}

/* A call's start may be early, which skews its rate the less the longer it ran. */
static double cycles_per_ns(const struct call_reader *reader)
{
	const struct segment_scope *call = &reader->most_cycles;
	uint64_t run_ns =
		saturating_sub(ticks_to_ns(call->elapsed, reader->hz), call->off_cpu.off_ns);
	double rate = run_ns ? (double)call->value / (double)run_ns : 0;

	return rate >= CYCLES_PER_NS_MIN && rate <= CYCLES_PER_NS_MAX ? rate : CYCLES_PER_NS_USUAL;
}

static struct slow_call *read_whole(struct call_reader *reader, const struct call_place *place)
{
	struct call_copy *copy = reader->copy ?: (reader->copy = malloc(sizeof(*copy)));
	struct call_tree tree = { 0 };
	struct slow_call *call = NULL;

	if (!copy) {
		walk_fail(&reader->walk, -ENOMEM);
		return NULL;
	}
	copy->entered = ACQUIRE(place->record->entered);
	copy->word_size = ACQUIRE(place->record->word_size);
	copy->cycles_per_ns = cycles_per_ns(reader);
	copy->length = place->length;
	if (!copy_items(place, copy->items, place->length))
		return NULL;

	int error = call_copy_to_tree(copy, reader->walk.view, reader->hz, &tree);

	if (error == -ENOMEM || (!error && !(call = call_tree_pack(&tree))))
		walk_fail(&reader->walk, -ENOMEM);
	call_tree_clear(&tree);
	return call;
}

static struct slow_call *fill_stub(struct slow_call *stub, void *reader)
{
	struct call_place place;

	memcpy(&place, stub->packed, sizeof(place));

	struct slow_call *call = read_whole(reader, &place);

	/* A hostile writer may have changed it unannounced, and the row's order must hold. */
	if (call && call->elapsed_ns == stub->elapsed_ns) {
		call->time_ns = stub->time_ns;
		call->pid = stub->pid;
		call->tid = stub->tid;
	} else {
		free(call);
		call = NULL;
	}
	free(stub);
	return call;
}

int segment_read_calls(struct segment_view view, const struct clock_facts *facts, uint64_t after_ns,
		       size_t bytes_max, struct entry *entry)
{
	struct call_reader reader = { .walk = walk_begin(view), .entry = entry };
	const struct segment_header *header = walk_header(&reader.walk);
	const struct segment_thread *thread;
	const struct segment_call *record;

	/* fill_stub() takes every call in the rows for a stub. */
	entry_drop_slow_calls(entry);
	if (reader.walk.error || !(reader.hz = LOAD(header->timer_hz) ?: facts->timer_hz))
		return reader.walk.error;
	WALK_LIST(&reader.walk, thread, header->threads) {
		size_t count = 0;

		WALK_LIST(&reader.walk, record, thread->calls) {
			if (++count > SEGMENT_CALLS_MAX)
				walk_fail(&reader.walk, -EBADMSG);
			add_stub(&reader, record, after_ns);
		}
	}
	if (!reader.walk.error)
		walk_fail(&reader.walk,
			  entry_ration_slow_calls(entry, bytes_max, fill_stub, &reader));
	if (reader.walk.error)
		entry_drop_slow_calls(entry);
	free(reader.copy);
	return reader.walk.error;
}
