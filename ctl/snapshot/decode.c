/* A member that is missing or null reads as zero, and unknown members are ignored. */
#include "ctl/snapshot/decode.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"
#include "common/report/ranking.h"
#include "ctl/snapshot/members.h"

static void decode_per_clock(struct decoder *decoder, const struct json_value *object,
			     const char *key, uint64_t totals[CLK_COUNT])
{
	const struct json_value *clocks = member_of_type(decoder, object, key, JSON_OBJECT);

	for (size_t i = 0; i < CLK_COUNT; i++)
		totals[i] = member_number(decoder, clocks, clock_names[i]);
}

static void decode_drops(struct decoder *decoder, const struct json_value *object,
			 uint64_t dropped[DROP_COUNT])
{
	const struct json_value *reasons = member_of_type(decoder, object, "dropped", JSON_OBJECT);

	FOR_EACH_CHILD(count, reasons) {
		int reason = name_find(drop_names, DROP_COUNT, count->key);
		uint64_t *total = &dropped[reason < 0 ? DROP_UNKNOWN : reason];

		*total = saturating_add(*total, value_number(decoder, count));
	}
}

static struct layout decode_layout(struct decoder *decoder, const struct json_value *stat)
{
	const struct json_value *object = member_of_type(decoder, stat, "layout", JSON_OBJECT);
	struct layout layout = { 0 };
	bool valid =
		!json_member(object, "bits") || member_number(decoder, object, "bits") == LOG_BITS;

	if (member_is_second(decoder, object, "type", "log", "linear")) {
		layout.nbins = member_number32(decoder, object, "nbins");
		layout.divisor = member_number(decoder, object, "divisor");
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

static void add_bin(struct decoder *decoder, struct histogram *histogram, uint64_t low,
		    uint64_t high, uint64_t count)
{
	struct layout layout = histogram->layout;
	struct bin bin = { layout_bin(layout, low + saturating_sub(high, low) / 2),
			   min_u64(count, UINT64_MAX - histogram->count) };

	if (!equal_but_for_rounding(low, layout_bin_low(layout, bin.index)) ||
	    !equal_but_for_rounding(high, layout_bin_high(layout, bin.index)))
		decoder_complain(decoder, "bins", "has bounds that are not the layout's");
	if (histogram->bin_count && bin.index <= histogram->bins[histogram->bin_count - 1].index)
		decoder_complain(decoder, "bins", "is out of order");
	if (bin.count)
		histogram->bins[histogram->bin_count++] = bin;
	histogram->count += bin.count;
}

static void decode_bins(struct decoder *decoder, const struct json_value *object,
			struct histogram *histogram)
{
	const struct json_value *bins = member_of_type(decoder, object, "bins", JSON_ARRAY);
	size_t count =
		bins ? bins->descendants / 4 : 0; /* each is an array and its three numbers */

	if (count && !(histogram->bins = calloc(count, sizeof(*histogram->bins)))) {
		decoder->status = -ENOMEM;
		return;
	}
	FOR_EACH_CHILD(bin, bins) {
		if (histogram->bins && bin->type == JSON_ARRAY && bin->descendants == 3 &&
		    is_unsigned(bin + 1) && is_unsigned(bin + 2) && is_unsigned(bin + 3))
			add_bin(decoder, histogram, bin[1].number, bin[2].number, bin[3].number);
		else
			decoder_complain(decoder, "bins", "is not a list of [low, high, count]");
	}
}

static uint64_t extreme(struct decoder *decoder, const struct json_value *object, const char *key,
			const struct histogram *histogram, size_t place)
{
	uint32_t index = histogram->bins[place].index;
	uint64_t stated = member_number(decoder, object, key);
	uint64_t value = min_u64(max_u64(stated, layout_bin_low(histogram->layout, index)),
				 layout_bin_high(histogram->layout, index));

	if (!equal_but_for_rounding(stated, value))
		decoder_complain(decoder, key, "disagrees with the bins");
	return value;
}

static bool parse_hexadecimal(const char *text, struct u128 *value)
{
	char digits[2 * sizeof(*value) + 1];
	int end = 0;

	if (sscanf(text, "0%*1[xX]%32[0-9a-fA-F]%n", digits, &end) != 1 || text[end])
		return false;

	char *low = digits + saturating_sub(strlen(digits), 2 * sizeof(value->low));

	value->low = strtoull(low, NULL, 16);
	*low = '\0';
	value->high = strtoull(digits, NULL, 16);
	return true;
}

static void decode_squares(struct decoder *decoder, const struct json_value *object,
			   struct histogram *histogram)
{
	const struct json_value *member =
		member_of_type(decoder, object, "centered_squares", JSON_STRING);
	struct u128 centered;

	if (!member || histogram->sum_overflowed)
		return;
	if (parse_hexadecimal(member->text, &centered))
		histogram_set_centered_squares(histogram, centered);
	else
		decoder_complain(decoder, member->key, "is not a hexadecimal number below 2^128");
}

static void decode_figures(struct decoder *decoder, const struct json_value *object,
			   struct histogram *histogram)
{
	if (!equal_but_for_rounding(member_number(decoder, object, "count"), histogram->count))
		decoder_complain(decoder, "count", "is not the sum of the bins");
	if (!histogram->count)
		return;
	if (!json_member(object, "sum"))
		decoder_complain(decoder, "sum", "is missing");
	histogram->sum_overflowed = member_flag(decoder, object, "sum_overflowed");
	histogram->sum =
		histogram->sum_overflowed ? UINT64_MAX : member_number(decoder, object, "sum");
	decode_squares(decoder, object, histogram);
	histogram->extremes_binned = member_flag(decoder, object, "extremes_binned");
	histogram->min = extreme(decoder, object, "min", histogram, 0);
	histogram->max = extreme(decoder, object, "max", histogram, histogram->bin_count - 1);
	if (histogram->min > histogram->max)
		decoder_complain(decoder, "min", "is above \"max\"");
}

/* `slowest` is the member that holds that section's fields. */
static void decode_fields(struct decoder *decoder, const struct json_value *object,
			  const struct json_value *slowest, struct row *row)
{
	FOR_EACH_FIELD(field) {
		const struct json_value *holder =
			field->section == SECTION_SLOWEST ? slowest : object;
		uint64_t value;

		if (!field->key || !field_applies(field, row))
			continue;
		if (field->type == FIELD_BOOL)
			value = member_flag(decoder, holder, field->key);
		else if (field->type == FIELD_I64)
			value = (uint64_t)member_signed(decoder, holder, field->key);
		else
			value = member_number(decoder, holder, field->key);
		if (!field_set(field, row, value))
			decoder_complain(decoder, field->key, "is too large");
	}
}

static void decode_events(struct decoder *decoder, const struct json_value *events, struct row *row)
{
	FOR_EACH_CHILD(event, events) {
		int type = event_find(event->key);

		if (type >= 0 && member_of_type(decoder, events, event->key, JSON_OBJECT))
			row_add_event(row,
				      &(struct event_total){
					      .type = (uint32_t)type,
					      .total = member_number(decoder, event, "total"),
					      .samples = member_number(decoder, event, "samples"),
				      });
	}
}

static void decode_time(struct decoder *decoder, const struct json_value *object, struct row *row)
{
	const struct json_value *slowest = member_of_type(decoder, object, "slowest", JSON_OBJECT);

	decode_fields(decoder, object, slowest, row);
	row->hz = clock_counts_cycles(row->clock) ? 0 : member_number(decoder, object, "hz");
	row->has_self = json_member(object, "self");
	if (!complete_off_cpu(object, &row->off_cpu))
		row->unwatched = max_u64(row->unwatched, row->histogram.count);
	row->slowest.watched = complete_off_cpu(slowest, &row->slowest.off_cpu);
	decode_events(decoder, member_of_type(decoder, object, "events", JSON_OBJECT), row);
	decode_slow_calls(decoder, member_of_type(decoder, object, "slow", JSON_ARRAY), row);
}

static void note_left_out(struct decoder *decoder, const struct json_value *stat, const char *key,
			  struct entry *entry)
{
	char *value = member_text(decoder, stat, key);

	if (value && entry_add_note(entry, "stats are left out: this version knows no %s '%.32s'",
				    key, value))
		decoder->status = -ENOMEM;
	free(value);
}

void decode_stat(struct decoder *decoder, const struct json_value *object, struct entry *entry)
{
	int kind = member_choice(decoder, object, "kind", kind_names, KIND_COUNT);
	int clock = kind == KIND_TIME
			    ? member_choice(decoder, object, "clock", clock_names, CLK_COUNT)
			    : CLK_NONE;

	if (kind < 0 || clock < 0) {
		note_left_out(decoder, object, kind < 0 ? "kind" : "clock", entry);
		return;
	}

	struct row *row = entry_add_row(entry);

	if (!row) {
		decoder->status = -ENOMEM;
		return;
	}
	row->name = member_name(decoder, object);
	row->kind = (enum stat_kind)kind;
	row->clock = (enum clock_id)clock;
	if (row->kind != KIND_POOL)
		row->unit =
			member_text(decoder, object, row->kind == KIND_TIME ? "work_unit" : "unit");
	decode_drops(decoder, object, row->dropped);
	if (row_has_histogram(row)) {
		row->histogram.layout = decode_layout(decoder, object);
		decode_bins(decoder, object, &row->histogram);
		decode_figures(decoder, object, &row->histogram);
	}
	if (row->kind == KIND_TIME)
		decode_time(decoder, object, row);
	else
		decode_fields(decoder, object, NULL, row);
}

void decode_path(struct decoder *decoder, const struct json_value *object, struct entry *entry)
{
	int clock = member_choice(decoder, object, "clock", clock_names, CLK_COUNT);
	size_t index = entry->paths.count;

	decoder->skips_paths |= clock < 0;
	if (decoder->skips_paths) {
		paths_clear(&entry->paths);
		return;
	}

	struct path path = { NO_PATH, (enum clock_id)clock, member_text(decoder, object, "stat"),
			     .totals = decode_path_totals(decoder, object) };

	if (json_member(object, "parent") &&
	    (path.parent = member_number32(decoder, object, "parent")) >= index)
		decoder_complain(decoder, "paths", "has a parent that is not an earlier path");
	else if (!path.stat || clock == CLK_NONE)
		decoder_complain(decoder, "paths", "has a path without a stat or a clock");
	else if (paths_add(&entry->paths, &path) == NO_PATH)
		decoder->status = -ENOMEM;
	else if (entry->paths.count == index)
		decoder_complain(decoder, "paths", "has the same path twice");
	free(path.stat);
}

static void decode_notes(struct decoder *decoder, const struct json_value *notes,
			 struct entry *entry)
{
	FOR_EACH_CHILD(value, notes) {
		char *note = value_text(decoder, value, "notes");

		if (note && entry_add_note(entry, "%s", note))
			decoder->status = -ENOMEM;
		free(note);
	}
}

static void short_text(struct decoder *decoder, const struct json_value *object, const char *key,
		       char *copy, size_t size)
{
	char *value = member_text(decoder, object, key);

	if (snprintf(copy, size, "%s", value ?: "") >= (int)size)
		decoder_complain(decoder, key, "is too long");
	free(value);
}

static void decode_open_stack(struct decoder *decoder, const struct json_value *object,
			      struct entry *entry)
{
	const struct json_value *scopes = member_of_type(decoder, object, "scopes", JSON_ARRAY);
	int fate = member_choice(decoder, object, "state", fate_names, FATE_COUNT);
	struct open_call scope = {
		.thread = { .pid = member_number32(decoder, object, "pid"),
			    .tid = member_number32(decoder, object, "tid"),
			    .fate = fate < 0 ? FATE_UNSEEN : (enum thread_fate)fate,
			    .signal = member_number32(decoder, object, "signal"),
			    .is_lower_bound = member_flag(decoder, object, "at_least") },
		.is_outermost = true,
	};

	short_text(decoder, object, "thread", scope.thread.name, sizeof(scope.thread.name));
	FOR_EACH_CHILD(member, scopes) {
		if (!json_member(member, "name"))
			decoder_complain(decoder, "open", "has a scope without a name");
		short_text(decoder, member, "name", scope.name, sizeof(scope.name));
		scope.elapsed_ns = member_number(decoder, member, "elapsed_ns");
		scope.usual_ns = member_number(decoder, member, "usual_ns");
		scope.limit_ns = member_number(decoder, member, "limit_ns");
		if (!decoder->status)
			decoder->status = open_calls_add(&entry->open, &scope);
		scope.is_outermost = false;
	}
}

void decode_entry(struct decoder *decoder, const struct json_value *object, struct entry *entry)
{
	const struct json_value *open = member_of_type(decoder, object, "open", JSON_ARRAY);

	short_text(decoder, object, "id", entry->id, sizeof(entry->id));
	entry->pid = member_number32(decoder, object, "pid");
	entry->ns_pid = member_number32(decoder, object, "ns_pid");
	entry->uid = member_number32(decoder, object, "uid");
	entry->name = member_name(decoder, object);
	entry->service = member_text(decoder, object, "service");
	entry->thread = member_text(decoder, object, "thread");
	entry->running = member_is_second(decoder, object, "state", "exited", "running");
	entry->signal = member_number32(decoder, object, "signal");
	entry->run = member_number32(decoder, object, "run");
	entry->processes =
		json_member(object, "processes") ? member_number(decoder, object, "processes") : 1;
	entry->start_ns = member_number(decoder, object, "start_ns");
	entry->wall_ns = member_number(decoder, object, "wall_ns");
	decode_per_clock(decoder, object, "thread_time", entry->thread_time);
	decode_per_clock(decoder, object, "omitted_self", entry->omitted_self);
	decode_per_clock(decoder, object, "omitted_total", entry->omitted_total);
	decode_drops(decoder, object, entry->dropped);
	member_of_type(decoder, object, "stats", JSON_ARRAY);
	member_of_type(decoder, object, "paths", JSON_ARRAY);
	if (decoder->skips_paths &&
	    entry_add_note(entry, "paths are left out: one has a clock that this version lacks"))
		decoder->status = -ENOMEM;
	decoder->skips_paths = false;
	FOR_EACH_CHILD(stack, open)
		decode_open_stack(decoder, stack, entry);
	decode_notes(decoder, member_of_type(decoder, object, "notes", JSON_ARRAY), entry);
}

void decode_snapshot(struct decoder *decoder, const struct json_value *object,
		     struct snapshot *snapshot)
{
	const struct json_value *failure = member_of_type(decoder, object, "failure", JSON_OBJECT);

	if (!member_number(decoder, object, "version"))
		decoder_complain(decoder, "version", "is not a number from 1");
	if (!member_of_type(decoder, object, "entries", JSON_ARRAY))
		decoder_complain(decoder, "entries", "is missing");
	snapshot->by_program = member_is_second(decoder, object, "by", "process", "program");
	snapshot->time_ns = member_number(decoder, object, "time_ns");
	snapshot->interval_ns = member_number(decoder, object, "interval_ns");
	snapshot->failure.run = member_number32(decoder, failure, "run");
	snapshot->failure.exit_status = member_number32(decoder, failure, "exit_status");
	snapshot->failure.signal = member_number32(decoder, failure, "signal");
}
