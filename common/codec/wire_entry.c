/* The layout of an entry on the wire. What is read keeps every invariant of the model. */
#include <stdlib.h>
#include <string.h>

#include "common/codec/wire.h"

#define WIRE_U64S(wire, ...) wire_u64s(wire, (uint64_t *const[]){ __VA_ARGS__, NULL })

static void wire_u64s(struct wire *wire, uint64_t *const *values)
{
	while (*values)
		wire_u64(wire, *values++);
}

/* Trailing zeroes are left out, so a list may gain members without changing old entries. */
static void wire_list(struct wire *wire, uint64_t *values, size_t capacity)
{
	size_t count = capacity;

	while (count && !values[count - 1])
		count--;
	count = wire_below(wire, count, capacity + 1);
	for (size_t i = 0; i < count; i++)
		wire_u64(wire, &values[i]);
}

static void put_bins(struct wire *wire, const struct histogram *histogram)
{
	struct buffer *out = wire->out;
	uint32_t expected = 0;

	if (!wire_allocated(wire, buffer_reserve(out, histogram->bin_count * 2 * VARINT_SIZE_MAX)))
		return;

	uint8_t *next = out->bytes + out->size;

	for (size_t i = 0; i < histogram->bin_count; i++) {
		struct bin bin = histogram->bins[i];

		next = varint_put(varint_put(next, bin.index - expected), bin.count);
		expected = bin.index + 1;
	}
	out->size = (size_t)(next - out->bytes);
}

static void take_bins(struct wire *wire, struct histogram *histogram, size_t bin_count)
{
	uint64_t limit = layout_bin_count(histogram->layout), expected = 0, count = 0;
	bool sound = true;

	if (!bin_count || !wire_require(wire, bin_count <= (size_t)(wire->end - wire->next)))
		return;

	struct bin *bins = reallocarray(NULL, bin_count, sizeof(*bins));

	if (!bins) {
		wire_allocated(wire, false);
		return;
	}
	for (size_t i = 0; sound && i < bin_count; i++) {
		uint64_t gap = varint_take(wire), samples = varint_take(wire);

		sound = gap < limit - expected && samples &&
			!__builtin_add_overflow(count, samples, &count);
		bins[i] = (struct bin){ (uint32_t)(expected + gap), samples };
		expected += gap + 1;
	}
	histogram->bins = bins;
	histogram->bin_count = wire_require(wire, sound) ? bin_count : 0;
	histogram->count = count;
}

static void wire_histogram(struct wire *wire, struct histogram *histogram)
{
	wire_u32(wire, &histogram->layout.nbins);
	WIRE_U64S(wire, &histogram->layout.divisor, &histogram->sum, &histogram->min,
		  &histogram->max);
	wire_bool(wire, &histogram->sum_overflowed);
	wire_bool(wire, &histogram->extremes_binned);
	if (!wire_require(wire, layout_is_valid(histogram->layout)))
		return;

	size_t bin_count =
		wire_below(wire, histogram->bin_count, layout_bin_count(histogram->layout) + 1);

	if (wire->out)
		put_bins(wire, histogram);
	else if (wire_require(wire, !bin_count || histogram->min <= histogram->max))
		take_bins(wire, histogram, bin_count);
}

static void wire_off_cpu(struct wire *wire, struct off_cpu *off_cpu)
{
	WIRE_U64S(wire, &off_cpu->switches, &off_cpu->off_ns, &off_cpu->wait_ns,
		  &off_cpu->sleep_ns);
}

static void wire_pool(struct wire *wire, struct pool_totals *pool)
{
	WIRE_U64S(wire, &pool->allocs, &pool->frees, &pool->alloc_bytes, &pool->free_bytes,
		  (uint64_t *)&pool->net_bytes, &pool->peak_bytes);
}

static void wire_time(struct wire *wire, struct row *row)
{
	wire_bool(wire, &row->has_self);
	wire_bool(wire, &row->is_overhead);
	WIRE_U64S(wire, &row->self, &row->work, &row->overhead, &row->resolution, &row->probe_cost,
		  &row->unwatched);
	wire_off_cpu(wire, &row->off_cpu);
	row->event_count = wire_below(wire, row->event_count, EVENTS_MAX + 1);
	for (size_t i = 0; i < row->event_count; i++) {
		row->events[i].type = wire_below(wire, row->events[i].type, event_type_count);
		WIRE_U64S(wire, &row->events[i].total, &row->events[i].samples);
	}
}

static void wire_slowest(struct wire *wire, struct slowest *slowest)
{
	WIRE_U64S(wire, &slowest->value, &slowest->time_ns);
	wire_u32(wire, &slowest->tid);
	wire_bool(wire, &slowest->watched);
	wire_off_cpu(wire, &slowest->off_cpu);
}

static void wire_row(struct wire *wire, struct row *row)
{
	wire_text(wire, &row->name);
	wire_require(wire, row->name);
	wire_text(wire, &row->unit);
	row->kind = wire_below(wire, row->kind, KIND_COUNT);
	row->clock = wire_below(wire, row->clock, CLK_COUNT);
	wire_u64(wire, &row->hz);
	wire_list(wire, row->dropped, DROP_COUNT);
	if (row->kind == KIND_COUNTER) {
		wire_u64(wire, &row->counter);
	} else if (row->kind == KIND_POOL) {
		wire_pool(wire, &row->pool);
	} else {
		wire_histogram(wire, &row->histogram);
		wire_slowest(wire, &row->slowest);
	}
	if (row->kind == KIND_TIME)
		wire_time(wire, row);
}

static void wire_identity(struct wire *wire, struct entry *entry)
{
	char *id = entry->id;

	wire_text(wire, &id);
	if (!wire->out) {
		if (id && wire_require(wire, strlen(id) < ENTRY_ID_SIZE))
			memcpy(entry->id, id, strlen(id) + 1);
		free(id);
	}
	wire_u32(wire, &entry->pid);
	wire_u32(wire, &entry->ns_pid);
	wire_u32(wire, &entry->uid);
	wire_text(wire, &entry->name);
	wire_require(wire, entry->name);
	wire_text(wire, &entry->service);
	wire_bool(wire, &entry->running);
}

void wire_entry(struct wire *wire, struct entry *entry)
{
	if (!wire->out)
		*entry = (struct entry){ 0 };
	wire_identity(wire, entry);
	WIRE_U64S(wire, &entry->processes, &entry->start_ns, &entry->wall_ns);
	wire_list(wire, entry->thread_time, CLK_COUNT);
	wire_list(wire, entry->dropped, DROP_COUNT);
	entry->note_count = wire_below(wire, entry->note_count, ENTRY_NOTES_MAX + 1);
	for (size_t i = 0; i < entry->note_count; i++) {
		wire_text(wire, &entry->notes[i].text);
		wire_require(wire, entry->notes[i].text);
	}

	size_t row_count = wire_below(wire, entry->row_count, UINT32_MAX);

	for (size_t i = 0; i < row_count && !wire->error; i++) {
		struct row *row = wire->out ? &entry->rows[i] : entry_add_row(entry);

		if (row)
			wire_row(wire, row);
		wire_allocated(wire, row);
	}
}

int entry_pack(const struct entry *entry, struct buffer *packed)
{
	struct wire wire = { .out = packed };

	wire_entry(&wire, (struct entry *)entry);
	if (wire.error)
		buffer_clear(packed);
	buffer_shrink(packed);
	return wire.error;
}

int entry_unpack(struct entry *entry, const struct buffer *packed)
{
	struct wire wire = wire_reader(packed->bytes, packed->size);

	wire_entry(&wire, entry);
	if (wire.error)
		entry_clear(entry);
	return wire.error;
}
