/* Version 1 of the journal had no tags: each number and text is known by its position. */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/collector/journal_change.h"

#define TAKE(wire, ...) take_numbers(wire, (uint64_t *const[]){ __VA_ARGS__, NULL })
#define OFF_CPU(of) &(of).switches, &(of).off_ns, &(of).wait_ns, &(of).sleep_ns

static void take_numbers(struct wire *wire, uint64_t *const *numbers)
{
	for (; *numbers; numbers++)
		**numbers = varint_take(wire);
}

static uint32_t take_below(struct wire *wire, size_t bound)
{
	return wire_untagged(wire, 0, (uint32_t)bound);
}

static uint32_t take_u32(struct wire *wire)
{
	return (uint32_t)varint_take(wire);
}

static char *take_text(struct wire *wire)
{
	uint32_t size = take_u32(wire);

	return size ? wire_copy(wire, size - 1) : NULL;
}

static void take_list(struct wire *wire, uint64_t *values, size_t capacity)
{
	for (uint32_t count = take_below(wire, capacity + 1); count--;)
		*values++ = varint_take(wire);
}

static void take_samples(struct wire *wire, struct histogram *histogram, struct slowest *slowest)
{
	histogram->layout.nbins = take_u32(wire);
	TAKE(wire, &histogram->layout.divisor, &histogram->sum, &histogram->min, &histogram->max);
	histogram->sum_overflowed = varint_take(wire);
	histogram->extremes_binned = varint_take(wire);
	wire_take_bins(wire, histogram, varint_take(wire));
	TAKE(wire, &slowest->value, &slowest->time_ns);
	slowest->tid = take_u32(wire);
	slowest->watched = varint_take(wire);
	TAKE(wire, OFF_CPU(slowest->off_cpu));
}

static void take_time(struct wire *wire, struct row *row)
{
	row->has_self = varint_take(wire);
	row->is_overhead = varint_take(wire);
	TAKE(wire, &row->self, &row->work, &row->overhead, &row->resolution, &row->probe_cost,
	     &row->unwatched, OFF_CPU(row->off_cpu));
	for (uint32_t count = take_below(wire, EVENTS_MAX + 1); count--;) {
		struct event_total event = { .type = take_below(wire, event_type_count) };

		TAKE(wire, &event.total, &event.samples);
		row_add_event(row, &event);
	}
}

static void take_row(struct wire *wire, struct row *row)
{
	struct pool_totals *pool = &row->pool;

	row->name = take_text(wire);
	row->unit = take_text(wire);
	row->kind = take_below(wire, KIND_COUNT);
	row->clock = take_below(wire, CLK_COUNT);
	row->hz = varint_take(wire);
	take_list(wire, row->dropped, DROP_COUNT);
	if (row->kind == KIND_COUNTER)
		row->counter = varint_take(wire);
	else if (row->kind == KIND_POOL)
		TAKE(wire, &pool->allocs, &pool->frees, &pool->alloc_bytes, &pool->free_bytes,
		     (uint64_t *)&pool->net_bytes, &pool->peak_bytes);
	else
		take_samples(wire, &row->histogram, &row->slowest);
	if (row->kind == KIND_TIME)
		take_time(wire, row);
}

static void take_entry(struct wire *wire, struct entry *entry)
{
	char *id = take_text(wire);

	snprintf(entry->id, sizeof(entry->id), "%s", id ?: "");
	free(id);
	entry->pid = take_u32(wire);
	entry->ns_pid = take_u32(wire);
	entry->uid = take_u32(wire);
	entry->name = take_text(wire);
	wire_require(wire, entry->name);
	entry->service = take_text(wire);
	entry->running = varint_take(wire);
	TAKE(wire, &entry->processes, &entry->start_ns, &entry->wall_ns);
	take_list(wire, entry->thread_time, CLK_COUNT);
	take_list(wire, entry->dropped, DROP_COUNT);
	entry->note_count = take_below(wire, ENTRY_NOTES_MAX + 1);
	for (size_t i = 0; i < entry->note_count; i++)
		wire_require(wire, (entry->notes[i].text = take_text(wire)));
	for (uint32_t count = take_u32(wire); count-- && !wire->error;) {
		struct row *row = entry_add_row(entry);

		if (row)
			take_row(wire, row);
		wire_allocated(wire, row);
	}
}

/* An entry follows its size, unless that is 0. */
static void repack(struct wire *wire, struct buffer *packed)
{
	struct entry entry = { 0 };

	if (!varint_take(wire))
		return;
	take_entry(wire, &entry);
	wire->error = wire->error ?: entry_pack(&entry, packed);
	entry_clear(&entry);
}

static void take_record(struct wire *wire, struct record *record)
{
	struct origin *origin = &record->origin;

	record->state = take_below(wire, RECORD_STATE_COUNT);
	take_entry(wire, &record->identity);
	TAKE(wire, &origin->key, &origin->run_tag, &origin->pid_namespace, &origin->arrived_ns,
	     &origin->ended_ns, &origin->serial);
	origin->service_unknown = varint_take(wire);
	origin->submitted = varint_take(wire);
	repack(wire, &record->reading);
	repack(wire, &record->baseline);
	repack(wire, &record->recent);
}

void journal_v1_read(struct wire *wire, struct journal_change *change)
{
	if (change->type == CHANGE_BEGIN) {
		TAKE(wire, &change->timer_hz, &change->last_serial);
	} else if (change->type == CHANGE_PUT) {
		take_record(wire, change->record);
	} else if (change->type == CHANGE_FOLD) {
		change->pid = take_u32(wire);
		change->key = varint_take(wire);
		change->recent = varint_take(wire);
	} else if (wire_require(wire, change->type == CHANGE_FORGET_RUN)) {
		change->run_tag = varint_take(wire);
		change->uid = take_u32(wire);
	}
}
