/* A member that is missing or null reads as zero, and unknown members are ignored. */
#include "ctl/snapshot/decode.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"
#include "common/base/text.h"
#include "common/report/ranking.h"
#include "ctl/snapshot/json_stream.h"

void decoder_complain(struct decoder *decoder, const char *key, const char *problem)
{
	char entry[32] = "", stat[32] = "";

	if (decoder->status)
		return;
	if (decoder->entry_number)
		snprintf(entry, sizeof(entry), " in entry %zu", decoder->entry_number);
	if (decoder->stat_number)
		snprintf(stat, sizeof(stat), ", stat %zu", decoder->stat_number);
	snprintf(decoder->complaint.text, sizeof(decoder->complaint.text),
		 "the snapshot is damaged%s%s: \"%s\" %s", entry, stat, key, problem);
	decoder->status = -EBADMSG;
}

static struct json_object *member(struct json_object *members, const char *key)
{
	return members ? json_object_object_get(members, key) : NULL;
}

static struct json_object *typed(struct decoder *decoder, struct json_object *members,
				 const char *key, enum json_type type)
{
	struct json_object *value = member(members, key);

	if (!value || json_object_is_type(value, type))
		return value;
	decoder_complain(decoder, key, "has the wrong type");
	return NULL;
}

static uint64_t number(struct decoder *decoder, struct json_object *members, const char *key)
{
	struct json_object *value = member(members, key);
	uint64_t result = 0;

	if (value && !json_to_unsigned(value, &result))
		decoder_complain(decoder, key, "is not a whole number from 0 to 2^64");
	return result;
}

static uint32_t number32(struct decoder *decoder, struct json_object *members, const char *key)
{
	uint64_t result = number(decoder, members, key);

	if (result > UINT32_MAX)
		decoder_complain(decoder, key, "is too large");
	return (uint32_t)result;
}

static bool flag(struct decoder *decoder, struct json_object *members, const char *key)
{
	return json_object_get_boolean(typed(decoder, members, key, json_type_boolean));
}

static char *copy_string(struct decoder *decoder, struct json_object *string, const char *key)
{
	if (!string)
		return NULL;

	char *text = strdup(json_object_get_string(string));

	if (!text) {
		decoder->status = -ENOMEM;
		return NULL;
	}
	if (strlen(text) != (size_t)json_object_get_string_len(string))
		decoder_complain(decoder, key, "has a NUL in it");
	text_unescape(text);
	return text;
}

static char *text(struct decoder *decoder, struct json_object *members, const char *key)
{
	return copy_string(decoder, typed(decoder, members, key, json_type_string), key);
}

static char *name(struct decoder *decoder, struct json_object *members)
{
	if (!member(members, "name"))
		decoder_complain(decoder, "name", "is missing");
	return text(decoder, members, "name");
}

/* The place of the member's text among `names`; 0 if there is no such member. */
static int choice(struct decoder *decoder, struct json_object *members, const char *key,
		  const char *const *names, size_t count)
{
	struct json_object *value = typed(decoder, members, key, json_type_string);
	int place = value ? name_find(names, count, json_object_get_string(value)) : 0;

	if (place < 0)
		decoder_complain(decoder, key, "has a value that this version does not know");
	return place < 0 ? 0 : place;
}

/* An object with a number for some of the names. */
static void numbers(struct decoder *decoder, struct json_object *members, const char *key,
		    const char *const *names, size_t count, uint64_t *results)
{
	struct json_object *object = typed(decoder, members, key, json_type_object);
	int known = 0;

	for (size_t i = 0; object && i < count; i++) {
		results[i] = number(decoder, object, names[i]);
		known += json_object_object_get_ex(object, names[i], NULL);
	}
	if (object && known != json_object_object_length(object))
		decoder_complain(decoder, key, "has a key that this version does not know");
}

static struct layout decode_layout(struct decoder *decoder, struct json_object *members)
{
	static const char *const types[] = { "log", "linear" };
	struct json_object *object = typed(decoder, members, "layout", json_type_object);
	struct layout layout = { 0 };
	bool valid = !member(object, "bits") || number(decoder, object, "bits") == LOG_BITS;

	if (choice(decoder, object, "type", types, ARRAY_SIZE(types))) {
		layout.nbins = number32(decoder, object, "nbins");
		layout.divisor = number(decoder, object, "divisor");
		valid = layout.nbins && layout_is_valid(layout);
	}
	if (!valid)
		decoder_complain(decoder, "layout", "is not one that cyclestat writes");
	return valid ? layout : (struct layout){ 0 };
}

/* jq and JavaScript keep 53 bits of a number. */
static bool equal_but_for_rounding(uint64_t a, uint64_t b)
{
	return max_u64(a, b) - min_u64(a, b) <= max_u64(a, b) >> 50;
}

static void decode_bins(struct decoder *decoder, const struct stored_bin *stored, size_t count,
			struct histogram *histogram)
{
	struct layout layout = histogram->layout;

	if (count && !(histogram->bins = calloc(count, sizeof(*histogram->bins))))
		decoder->status = -ENOMEM;
	for (size_t i = 0; i < count && !decoder->status; i++) {
		uint64_t middle = stored[i].low + saturating_sub(stored[i].high, stored[i].low) / 2;
		struct bin bin = { layout_bin(layout, middle),
				   min_u64(stored[i].count, UINT64_MAX - histogram->count) };

		if (!equal_but_for_rounding(stored[i].low, layout_bin_low(layout, bin.index)) ||
		    !equal_but_for_rounding(stored[i].high, layout_bin_high(layout, bin.index)))
			decoder_complain(decoder, "bins", "has bounds that are not the layout's");
		if (histogram->bin_count &&
		    bin.index <= histogram->bins[histogram->bin_count - 1].index)
			decoder_complain(decoder, "bins", "is out of order");
		if (bin.count)
			histogram->bins[histogram->bin_count++] = bin;
		histogram->count += bin.count;
	}
}

static uint64_t extreme(struct decoder *decoder, struct json_object *members, const char *key,
			const struct histogram *histogram, size_t place)
{
	uint32_t index = histogram->bins[place].index;
	uint64_t stated = number(decoder, members, key);
	uint64_t value = min_u64(max_u64(stated, layout_bin_low(histogram->layout, index)),
				 layout_bin_high(histogram->layout, index));

	if (!equal_but_for_rounding(stated, value))
		decoder_complain(decoder, key, "disagrees with the bins");
	return value;
}

static void decode_figures(struct decoder *decoder, struct json_object *members,
			   struct histogram *histogram)
{
	if (!equal_but_for_rounding(number(decoder, members, "count"), histogram->count))
		decoder_complain(decoder, "count", "is not the sum of the bins");
	if (!histogram->count)
		return;
	if (!member(members, "sum"))
		decoder_complain(decoder, "sum", "is missing");
	histogram->sum_overflowed = flag(decoder, members, "sum_overflowed");
	histogram->sum = histogram->sum_overflowed ? UINT64_MAX : number(decoder, members, "sum");
	histogram->extremes_binned = flag(decoder, members, "extremes_binned");
	histogram->min = extreme(decoder, members, "min", histogram, 0);
	histogram->max = extreme(decoder, members, "max", histogram, histogram->bin_count - 1);
	if (histogram->min > histogram->max)
		decoder_complain(decoder, "min", "is above \"max\"");
}

/* Gives whether it was measured. */
static bool decode_off_cpu(struct decoder *decoder, struct json_object *members,
			   struct off_cpu *off_cpu)
{
	off_cpu->switches = number(decoder, members, "switches");
	off_cpu->wait_ns = number(decoder, members, "wait_ns");
	off_cpu->sleep_ns = number(decoder, members, "sleep_ns");
	off_cpu->off_ns = saturating_add(off_cpu->wait_ns, off_cpu->sleep_ns);
	if (member(members, "off_ns"))
		off_cpu->off_ns = number(decoder, members, "off_ns");
	return member(members, "switches");
}

static void decode_events(struct decoder *decoder, struct json_object *events, struct row *row)
{
	json_object_object_foreach(events, key, value)
	{
		int type = event_find(key);

		if (type < 0 || row->event_count == EVENTS_MAX ||
		    strcmp(key, event_types[type].name) != 0 ||
		    !json_object_is_type(value, json_type_object)) {
			decoder_complain(decoder, "events", "has an unknown event, or too many");
			return;
		}
		row->events[row->event_count++] = (struct event_total){
			.type = (uint32_t)type,
			.total = number(decoder, value, "total"),
			.samples = number(decoder, value, "samples"),
		};
	}
}

static void decode_time(struct decoder *decoder, struct json_object *members, struct row *row)
{
	struct json_object *slowest = typed(decoder, members, "slowest", json_type_object);
	struct json_object *events = typed(decoder, members, "events", json_type_object);

	row->clock = (enum clock_id)choice(decoder, members, "clock", clock_names, CLK_COUNT);
	row->hz = clock_counts_cycles(row->clock) ? 0 : number(decoder, members, "hz");
	row->has_self = member(members, "self");
	row->self = number(decoder, members, "self");
	row->work = number(decoder, members, "work");
	row->overhead = number(decoder, members, "overhead");
	row->probe_cost = number(decoder, members, "probe_cost");
	row->resolution = number(decoder, members, "resolution");
	row->is_overhead = flag(decoder, members, "is_overhead");
	row->unwatched = number(decoder, members, "unwatched");
	if (!decode_off_cpu(decoder, members, &row->off_cpu))
		row->unwatched = max_u64(row->unwatched, row->histogram.count);
	row->slowest.value = number(decoder, slowest, "value");
	row->slowest.time_ns = number(decoder, slowest, "time_ns");
	row->slowest.tid = number32(decoder, slowest, "tid");
	row->slowest.watched = decode_off_cpu(decoder, slowest, &row->slowest.off_cpu);
	if (events)
		decode_events(decoder, events, row);
}

static void decode_pool(struct decoder *decoder, struct json_object *members,
			struct pool_totals *pool)
{
	struct json_object *net = member(members, "net_bytes");

	pool->allocs = number(decoder, members, "allocs");
	pool->frees = number(decoder, members, "frees");
	pool->alloc_bytes = number(decoder, members, "alloc_bytes");
	pool->free_bytes = number(decoder, members, "free_bytes");
	pool->peak_bytes = number(decoder, members, "peak_bytes");
	if (!json_object_is_type(net, json_type_double))
		net = typed(decoder, members, "net_bytes", json_type_int);
	pool->net_bytes = json_object_get_int64(net);
}

void decode_row(struct decoder *decoder, struct json_object *members, const struct stored_bin *bins,
		size_t bin_count, struct row *row)
{
	row->name = name(decoder, members);
	row->kind = (enum stat_kind)choice(decoder, members, "kind", kind_names, KIND_COUNT);
	if (row->kind != KIND_POOL)
		row->unit = text(decoder, members, row->kind == KIND_TIME ? "work_unit" : "unit");
	numbers(decoder, members, "dropped", drop_names, DROP_COUNT, row->dropped);
	if (row_has_histogram(row)) {
		row->histogram.layout = decode_layout(decoder, members);
		decode_bins(decoder, bins, bin_count, &row->histogram);
		decode_figures(decoder, members, &row->histogram);
	}
	if (row->kind == KIND_TIME)
		decode_time(decoder, members, row);
	if (row->kind == KIND_COUNTER)
		row->counter = number(decoder, members, "value");
	if (row->kind == KIND_POOL)
		decode_pool(decoder, members, &row->pool);
}

static void decode_notes(struct decoder *decoder, struct json_object *notes, struct entry *entry)
{
	for (size_t i = 0; notes && i < json_object_array_length(notes); i++) {
		char *note = copy_string(decoder, json_object_array_get_idx(notes, i), "notes");

		if (note && entry_add_note(entry, "%s", note))
			decoder->status = -ENOMEM;
		free(note);
	}
}

void decode_entry(struct decoder *decoder, struct json_object *members, struct entry *entry)
{
	static const char *const states[] = { "exited", "running" };
	char *id = text(decoder, members, "id");

	if (id && snprintf(entry->id, sizeof(entry->id), "%s", id) >= (int)sizeof(entry->id))
		decoder_complain(decoder, "id", "is too long");
	free(id);
	entry->pid = number32(decoder, members, "pid");
	entry->ns_pid = number32(decoder, members, "ns_pid");
	entry->uid = number32(decoder, members, "uid");
	entry->name = name(decoder, members);
	entry->service = text(decoder, members, "service");
	entry->running = choice(decoder, members, "state", states, ARRAY_SIZE(states));
	entry->run = number32(decoder, members, "run");
	entry->processes = member(members, "processes") ? number(decoder, members, "processes") : 1;
	entry->start_ns = number(decoder, members, "start_ns");
	entry->wall_ns = number(decoder, members, "wall_ns");
	numbers(decoder, members, "thread_time", clock_names, CLK_COUNT, entry->thread_time);
	numbers(decoder, members, "omitted_self", clock_names, CLK_COUNT, entry->omitted_self);
	numbers(decoder, members, "omitted_total", clock_names, CLK_COUNT, entry->omitted_total);
	numbers(decoder, members, "dropped", drop_names, DROP_COUNT, entry->dropped);
	decode_notes(decoder, typed(decoder, members, "notes", json_type_array), entry);
}

void decode_snapshot(struct decoder *decoder, struct json_object *members,
		     struct snapshot *snapshot)
{
	static const char *const groupings[] = { "process", "program" };

	snapshot->by_program = choice(decoder, members, "by", groupings, ARRAY_SIZE(groupings));
	snapshot->time_ns = number(decoder, members, "time_ns");
	snapshot->interval_ns = number(decoder, members, "interval_ns");
}
