/* The layout of an entry on the wire. What is read keeps every invariant of the model. */
#include <stdlib.h>
#include <string.h>

#include "common/codec/call_tree.h"
#include "common/codec/wire.h"
#include "common/model/fields.h"

static void wire_drops(struct wire *wire, uint32_t tag, uint64_t dropped[DROP_COUNT])
{
	uint64_t unknown = wire_list(wire, tag, dropped, DROP_COUNT);

	dropped[DROP_UNKNOWN] = saturating_add(dropped[DROP_UNKNOWN], unknown);
}

static void put_bins(struct wire *wire, uint32_t tag, const struct histogram *histogram)
{
	uint8_t *bytes = reallocarray(NULL, histogram->bin_count, (size_t)2 * VARINT_SIZE_MAX);
	uint8_t *next = bytes;
	uint32_t expected = 0;

	for (size_t i = 0; bytes && i < histogram->bin_count; i++) {
		struct bin bin = histogram->bins[i];

		next = varint_put(varint_put(next, bin.index - expected), bin.count);
		expected = bin.index + 1;
	}
	if (wire_allocated(wire, bytes))
		wire_put_bytes(wire, tag, bytes, (size_t)(next - bytes));
	free(bytes);
}

void wire_take_bins(struct wire *wire, struct histogram *histogram, uint64_t bin_count)
{
	if (!wire_require(wire, layout_is_valid(histogram->layout)) || !bin_count)
		return;

	uint64_t limit = layout_bin_count(histogram->layout), expected = 0, count = 0;
	bool sound = histogram->min <= histogram->max &&
		     bin_count <= min_u64(limit, (size_t)(wire->end - wire->next));
	struct bin *bins = sound ? reallocarray(NULL, (size_t)bin_count, sizeof(*bins)) : NULL;
	const uint8_t *next = wire->next;

	for (size_t i = 0; bins && sound && i < bin_count; i++) {
		uint64_t gap = 0, samples = 0;

		/* Most bins take two bytes. */
		if (wire->end - next >= 2 && (next[0] | next[1]) < 0x80) {
			gap = *next++;
			samples = *next++;
		} else {
			wire->next = next;
			gap = varint_take(wire);
			samples = varint_take(wire);
			next = wire->next;
		}

		sound = gap < limit - expected && samples &&
			!__builtin_add_overflow(count, samples, &count);
		bins[i] = (struct bin){ (uint32_t)(expected + gap), samples };
		expected += gap + 1;
	}
	wire->next = next;
	wire_require(wire, sound);
	histogram->bins = bins;
	histogram->bin_count = wire_allocated(wire, bins) ? (size_t)bin_count : 0;
	histogram->count = count;
}

static void wire_histogram(struct wire *wire, uint32_t tag, struct histogram *histogram)
{
	uint64_t bin_count = histogram->bin_count;

	if (!wire_open(wire, tag, true))
		return;
	wire_u32(wire, 1, &histogram->layout.nbins);
	wire_u64(wire, 2, &histogram->layout.divisor);
	wire_u64(wire, 3, &histogram->sum);
	wire_u64(wire, 4, &histogram->min);
	wire_u64(wire, 5, &histogram->max);
	wire_bool(wire, 6, &histogram->sum_overflowed);
	wire_bool(wire, 7, &histogram->extremes_binned);
	wire_u64(wire, 8, &bin_count);
	if (!wire->out) {
		struct wire bins = wire_take_bytes(wire, 9);

		wire_take_bins(&bins, histogram, bin_count);
		wire->error = wire->error ?: bins.error;
	} else if (bin_count) {
		put_bins(wire, 9, histogram);
	}
	wire_bool(wire, 10, &histogram->has_squares);
	wire_u64(wire, 11, &histogram->squares.low);
	wire_u64(wire, 12, &histogram->squares.high);
	wire_close(wire, tag);
}

static void wire_fields(struct wire *wire, uint32_t tag, struct row *row)
{
	if (!wire_open(wire, tag, true))
		return;
	FOR_EACH_FIELD(field) {
		if (wire_is_at_end(wire))
			break;
		if (!field_applies(field, row))
			continue;

		uint64_t value = wire->out ? field_get(field, row) : 0;

		if (value || !wire->out)
			wire_u64(wire, field->tag, &value);
		if (!wire->out && value)
			wire_require(wire, field_set(field, row, value));
	}
	wire_close(wire, tag);
}

static void wire_events(struct wire *wire, uint32_t tag, struct row *row)
{
	for (size_t i = 0; wire_open(wire, tag, i < row->event_count); i++) {
		struct event_total event = wire->out ? row->events[i] : (struct event_total){ 0 };

		wire_u32(wire, 1, &event.type);
		wire_u64(wire, 2, &event.total);
		wire_u64(wire, 3, &event.samples);
		wire_close(wire, tag);
		if (!wire->out && event.type < event_type_count)
			row_add_event(row, &event);
	}
}

static void wire_slow_call(struct wire *wire, struct slow_call *call)
{
	wire_u64(wire, 2, &call->time_ns);
	wire_u64(wire, 3, &call->value);
	wire_u64(wire, 4, &call->elapsed_ns);
	wire_u32(wire, 5, &call->pid);
	wire_u32(wire, 6, &call->tid);
}

/* Their packed bytes are checked only when they are unpacked. */
static void wire_slow_calls(struct wire *wire, uint32_t tag, struct slow_calls *calls)
{
	for (size_t i = 0; wire_open(wire, tag, i < calls->count); i++) {
		if (wire->out) {
			wire_put_bytes(wire, 1, calls->items[i]->packed, calls->items[i]->size);
			wire_slow_call(wire, calls->items[i]);
		} else {
			struct wire span = wire_take_bytes(wire, 1);
			struct slow_call *call =
				slow_call_new(span.next, (size_t)(span.end - span.next));

			if (call)
				wire_slow_call(wire, call);
			wire_allocated(wire, call && !slow_calls_add(calls, call));
		}
		wire_close(wire, tag);
	}
}

/* Gives false for a row whose kind or clock only a later release knows. */
static bool wire_row(struct wire *wire, struct row *row)
{
	wire_text(wire, 1, &row->name);
	wire_require(wire, row->name);
	wire_text(wire, 2, &row->unit);
	row->kind = wire_below(wire, 3, row->kind, INT32_MAX);
	row->clock = wire_below(wire, 4, row->clock, INT32_MAX);
	if (row->kind >= KIND_COUNT || row->clock >= CLK_COUNT)
		return false;
	wire_u64(wire, 5, &row->hz);
	wire_drops(wire, 6, row->dropped);
	wire_fields(wire, 7, row);
	if (row->kind == KIND_TIME || row->kind == KIND_VALUES)
		wire_histogram(wire, 8, &row->histogram);
	if (row->kind == KIND_TIME) {
		wire_events(wire, 9, row);
		wire_slow_calls(wire, 10, &row->slow);
	}
	return true;
}

static void wire_rows(struct wire *wire, uint32_t tag, struct entry *entry)
{
	for (size_t i = 0; wire_open(wire, tag, i < entry->row_count); i++) {
		struct row *row = wire->out ? &entry->rows[i] : entry_add_row(entry);

		wire_allocated(wire, row);
		if (row && !wire_row(wire, row) && !wire->out)
			row_clear(&entry->rows[--entry->row_count]);
		wire_close(wire, tag);
	}
}

static void wire_path(struct wire *wire, struct path *path, size_t index)
{
	/* A root is 0, and a parent comes before its child. */
	path->parent = wire_below(wire, 1, (uint32_t)(path->parent + 1), index + 1) - 1;
	wire_text(wire, 2, &path->stat);
	wire_require(wire, path->stat);
	path->clock = wire_below(wire, 3, path->clock, INT32_MAX);
	wire_list(wire, 4, path->numbers, PATH_TOTAL_COUNT);
}

/* One path on a clock that only a later release knows leaves out the whole tree. */
static void wire_paths(struct wire *wire, uint32_t tag, struct paths *paths)
{
	bool known = true;

	for (size_t i = 0; wire_open(wire, tag, i < paths->count); i++) {
		struct path path = wire->out ? paths->items[i] : (struct path){ 0 };

		wire_path(wire, &path, i);
		wire_close(wire, tag);
		if (wire->out)
			continue;
		known &= path.clock < CLK_COUNT;
		if (known && !wire->error &&
		    wire_allocated(wire, paths_add(paths, &path) != NO_PATH))
			wire_require(wire, paths->count == i + 1);
		free(path.stat);
	}
	if (!known)
		paths_clear(paths);
}

static void wire_threads(struct wire *wire, uint32_t tag, struct entry *entry)
{
	for (size_t i = 0; wire_open(wire, tag, i < entry->thread_count); i++) {
		char *name = wire->out ? entry->threads[i].thread : NULL;

		wire_text(wire, 1, &name);

		struct entry *part = name ? entry_thread(entry, name) : NULL;

		wire_require(wire, name);
		if (!wire->out)
			free(name);
		wire_allocated(wire, part);
		if (!part || !wire_require(wire, entry->thread_count > i))
			return;
		wire_list(wire, 2, part->thread_time, CLK_COUNT);
		wire_rows(wire, 3, part);
		wire_paths(wire, 4, &part->paths);
		wire_close(wire, tag);
	}
}

static void wire_notes(struct wire *wire, uint32_t tag, struct entry *entry)
{
	for (size_t i = 0; wire_open(wire, tag, i < entry->note_count); i++) {
		struct note note = wire->out ? entry->notes[i] : (struct note){ 0 };

		wire_u32(wire, 1, &note.type);
		wire_u32(wire, 2, &note.subject);
		wire_u32(wire, 3, &note.cause);
		wire_text(wire, 4, &note.text);
		wire_close(wire, tag);
		if (wire->out)
			continue;
		if (wire_require(wire, note.text))
			wire_allocated(wire, !entry_copy_note(entry, &note));
		free(note.text);
	}
}

void wire_entry(struct wire *wire, uint32_t tag, struct entry *entry)
{
	if (!wire->out)
		*entry = (struct entry){ 0 };
	if (!wire_require(wire, wire_open(wire, tag, true)))
		return;
	wire_short_text(wire, 1, entry->id, sizeof(entry->id));
	wire_u32(wire, 2, &entry->pid);
	wire_u32(wire, 3, &entry->ns_pid);
	wire_u32(wire, 4, &entry->uid);
	wire_text(wire, 5, &entry->name);
	wire_require(wire, entry->name);
	wire_text(wire, 6, &entry->service);
	wire_bool(wire, 7, &entry->running);
	wire_u64(wire, 8, &entry->processes);
	wire_u64(wire, 9, &entry->start_ns);
	wire_u64(wire, 10, &entry->wall_ns);
	wire_list(wire, 11, entry->thread_time, CLK_COUNT);
	wire_drops(wire, 12, entry->dropped);
	wire_notes(wire, 13, entry);
	wire_rows(wire, 14, entry);
	wire_paths(wire, 15, &entry->paths);
	wire_threads(wire, 16, entry);
	wire_open_calls(wire, 17, &entry->open);
	wire_u32(wire, 18, &entry->signal);
	wire_close(wire, tag);
}

int entry_pack(const struct entry *entry, struct buffer *packed)
{
	struct wire wire = { .out = packed };

	wire_entry(&wire, 1, (struct entry *)entry);
	if (wire.error)
		buffer_clear(packed);
	buffer_shrink(packed);
	return wire.error;
}

int entry_unpack(struct entry *entry, const struct buffer *packed)
{
	struct wire wire = wire_reader(packed->bytes, packed->size);

	wire_entry(&wire, 1, entry);
	if (wire.error)
		entry_clear(entry);
	return wire.error;
}
