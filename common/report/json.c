/* Writes a snapshot, a line for each stat. */
#include <inttypes.h>
#include <math.h>

#include "common/codec/json_writer.h"
#include "common/report/open.h"
#include "common/report/ranking.h"
#include "common/report/report.h"
#include "common/report/slow_json.h"

#define PLACES 3
#define BINS_AT_ONCE 64

static void put_unless_zero(struct json_writer *json, const char *key, uint64_t value)
{
	json_number_or_null(json, key, value, value);
}

static void put_if_true(struct json_writer *json, const char *key, bool value)
{
	if (value)
		json_raw(json, key, "true");
}

static void put_drops(struct json_writer *json, const uint64_t dropped[DROP_COUNT])
{
	json_begin(json, "dropped", "{");
	for (size_t i = 0; i < DROP_COUNT; i++)
		if (dropped[i])
			json_number(json, drop_names[i], dropped[i]);
	json_end(json, "}");
}

static void put_field(struct json_writer *json, const struct field *field, const struct row *row)
{
	bool known = field_is_known(field, row);

	if (known || field->zero != ZERO_IS_LEFT_OUT)
		json_raw(json, field->key, known ? format_field(field, row).text : "null");
	if (field->has_unit)
		json_string(json, format_join(field->key, "_unit").text, row->unit);
}

static void put_fields(struct json_writer *json, const struct row *row, enum field_section section)
{
	FOR_EACH_FIELD(field)
		if (field->key && field->section == section && field_applies(field, row))
			put_field(json, field, row);
}

static void put_slowest(struct json_writer *json, const struct row *row)
{
	if (!row->slowest.time_ns) {
		json_raw(json, "slowest", "null");
		return;
	}
	json_begin(json, "slowest", "{");
	put_fields(json, row, SECTION_SLOWEST);
	json_end(json, "}");
}

static void put_events(struct json_writer *json, const struct row *row)
{
	json_begin(json, "events", "{");
	for (size_t i = 0; i < row->event_count; i++) {
		const struct event_total *event = &row->events[i];

		json_begin(json, event_types[event->type].name, "{");
		json_number_or_null(json, "total", event->total, event->samples);
		json_number(json, "samples", event->samples);
		json_end(json, "}");
	}
	json_end(json, "}");
}

static void put_quantile(struct json_writer *json, const char *key,
			 const struct histogram *histogram, uint32_t rank)
{
	bool known =
		histogram->count && !histogram_quantile_overflows(histogram, rank, PERCENTILE(100));

	json_number_or_null(
		json, key, known ? histogram_quantile(histogram, rank, PERCENTILE(100)) : 0, known);
}

static void put_percentiles(struct json_writer *json, const struct histogram *histogram,
			    const struct percentiles *percentiles)
{
	json_begin(json, "percentiles", "{");
	for (size_t i = 0; i < percentiles->count; i++)
		put_quantile(json, format_percentile(percentiles->ranks[i]).text, histogram,
			     percentiles->ranks[i]);
	json_end(json, "}");
}

/* A string, because it can take 128 bits. */
static void put_squares(struct json_writer *json, const struct histogram *histogram)
{
	struct u128 squares = histogram_centered_squares(histogram);
	char text[sizeof("0x") + 2 * sizeof(squares)];

	if (squares.high)
		snprintf(text, sizeof(text), "0x%" PRIx64 "%016" PRIx64, squares.high, squares.low);
	else
		snprintf(text, sizeof(text), "0x%" PRIx64, squares.low);
	json_string(json, "centered_squares", text);
}

static void put_figures(struct json_writer *json, const struct row *row)
{
	const struct histogram *histogram = &row->histogram;
	struct moments moments = histogram_moments(histogram);
	struct moments trimmed = histogram_trimmed(histogram, row->resolution);

	json_begin(json, "layout", "{");
	json_raw(json, "type", histogram->layout.nbins ? "\"linear\"" : "\"log\"");
	if (histogram->layout.nbins) {
		json_number(json, "nbins", histogram->layout.nbins);
		json_number(json, "divisor", histogram->layout.divisor);
	} else {
		json_number(json, "bits", LOG_BITS);
	}
	json_end(json, "}");
	json_number(json, "count", histogram->count);
	json_number(json, "sum", histogram->sum);
	put_if_true(json, "sum_overflowed", histogram->sum_overflowed);
	json_number_or_null(json, "min", histogram->min, histogram->count);
	json_number_or_null(json, "max", histogram->max, histogram->count);
	put_if_true(json, "extremes_binned", histogram->extremes_binned);
	put_quantile(json, "p50", histogram, PERCENTILE(50));
	put_quantile(json, "p90", histogram, PERCENTILE(90));
	put_quantile(json, "p99", histogram, PERCENTILE(99));
	put_quantile(json, "p999", histogram, PERCENTILE(99.9));
	json_decimal(json, "mean", histogram->count ? moments.mean : NAN, PLACES);
	json_decimal(json, "deviation", histogram->count ? moments.deviation : NAN, PLACES);
	put_if_true(json, "deviation_binned", moments.error > 0);
	if (histogram->count && histogram->has_squares)
		put_squares(json, histogram);
	json_decimal(json, "trimmed_mean", histogram->count ? trimmed.mean : NAN, PLACES);
	json_number(json, "discarded", histogram->count - trimmed.count);
}

/* Bins are most of a snapshot, so they go to the stream many at a time. */
static void put_bins(struct json_writer *json, const struct histogram *histogram)
{
	char text[BINS_AT_ONCE * (3 * UINT64_DIGITS + sizeof(",[,,]"))], *next = text;

	json_begin(json, "bins", "[");
	for (size_t i = 0; i < histogram->bin_count; i++) {
		const struct bin *bin = &histogram->bins[i];

		if (i)
			*next++ = ',';
		*next++ = '[';
		next = put_digits(next, layout_bin_low(histogram->layout, bin->index));
		*next++ = ',';
		next = put_digits(next, layout_bin_high(histogram->layout, bin->index));
		*next++ = ',';
		next = put_digits(next, bin->count);
		*next++ = ']';
		if ((i + 1) % BINS_AT_ONCE == 0 || i + 1 == histogram->bin_count) {
			fwrite_unlocked(text, 1, (size_t)(next - text), json->out);
			next = text;
		}
	}
	json_end(json, "]");
}

static void put_row(struct json_writer *json, const struct row *row,
		    const struct percentiles *percentiles)
{
	json_begin(json, NULL, "\n    {");
	json_string(json, "name", row->name);
	json_string(json, "kind", kind_names[row->kind]);
	json_string(json, "clock", row_clock_name(row));
	json_string(json, "unit", row_sample_unit(row));
	json_number_or_null(json, "hz", row->hz, row_has_rate(row));
	put_drops(json, row->dropped);
	if (row_has_histogram(row))
		put_figures(json, row);
	if (row_has_histogram(row) && percentiles->count)
		put_percentiles(json, &row->histogram, percentiles);
	put_fields(json, row, SECTION_TIME);
	put_fields(json, row, SECTION_RECURSION);
	put_fields(json, row, SECTION_OFF_CPU);
	if (row->kind == KIND_TIME) {
		put_slowest(json, row);
		put_events(json, row);
	}
	if (row_has_histogram(row))
		put_bins(json, &row->histogram);
	put_fields(json, row, SECTION_AMOUNTS);
	if (row->kind == KIND_TIME)
		json_slow_calls(json, &row->slow);
	json_end(json, "}");
}

static void put_path(struct json_writer *json, const struct path *path)
{
	const struct path_totals *totals = &path->totals;

	json_begin(json, NULL, "\n    {");
	json_number_or_null(json, "parent", path->parent, path->parent != NO_PATH);
	json_string(json, "stat", path->stat);
	json_string(json, "clock", clock_names[path->clock]);
	json_number(json, "count", totals->count);
	json_number(json, "sum", totals->sum);
	json_number(json, "self", totals->self);
	json_off_cpu(json, &totals->off_cpu, totals->unwatched < totals->count);
	json_number(json, "unwatched", totals->unwatched);
	json_end(json, "}");
}

static void put_per_clock(struct json_writer *json, const char *key,
			  const uint64_t totals[CLK_COUNT])
{
	json_begin(json, key, "{");
	for (size_t i = CLK_NONE + 1; i < CLK_COUNT; i++)
		if (totals[i])
			json_number(json, clock_names[i], totals[i]);
	json_end(json, "}");
}

static void put_entry(struct json_writer *json, const struct entry *entry,
		      const struct percentiles *percentiles)
{
	json_begin(json, NULL, "\n  {");
	json_string(json, "id", entry->id[0] ? entry->id : NULL);
	put_unless_zero(json, "pid", entry->pid);
	put_unless_zero(json, "ns_pid", entry->ns_pid);
	json_number(json, "uid", entry->uid);
	json_string(json, "name", entry->name ?: "");
	json_string(json, "service", entry->service);
	if (entry->thread)
		json_string(json, "thread", entry->thread);
	json_string(json, "state", entry->running ? "running" : "exited");
	if (entry->signal)
		json_number(json, "signal", entry->signal);
	put_unless_zero(json, "run", entry->run);
	json_number(json, "processes", entry->processes);
	put_unless_zero(json, "start_ns", entry->start_ns);
	put_unless_zero(json, "wall_ns", entry->wall_ns);
	put_per_clock(json, "thread_time", entry->thread_time);
	put_per_clock(json, "omitted_self", entry->omitted_self);
	put_per_clock(json, "omitted_total", entry->omitted_total);
	put_drops(json, entry->dropped);
	json_begin(json, "notes", "[");
	for (size_t i = 0; i < entry->note_count; i++)
		json_string(json, NULL, entry->notes[i].text);
	json_end(json, "]");
	json_begin(json, "stats", "[");
	for (size_t i = 0; i < entry->row_count; i++)
		put_row(json, &entry->rows[i], percentiles);
	json_end(json, "]");
	json_begin(json, "paths", "[");
	for (size_t i = 0; i < entry->paths.count; i++)
		put_path(json, &entry->paths.items[i]);
	json_end(json, "]");
	json_open_calls(json, &entry->open);
	json_end(json, "}");
}

static void put_failure(struct json_writer *json, const struct failure *failure)
{
	json_begin(json, "failure", "{");
	put_unless_zero(json, "run", failure->run);
	put_unless_zero(json, "exit_status", failure->exit_status);
	put_unless_zero(json, "signal", failure->signal);
	json_end(json, "}");
}

/* Stored figures stay raw, whatever the options. */
int report_json(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	struct json_writer json = { .out = out };

	json_begin(&json, NULL, "{");
	json_string(&json, "format", "cyclestat");
	json_number(&json, "version", SNAPSHOT_VERSION);
	json_string(&json, "by", snapshot->by_program ? "program" : "process");
	put_unless_zero(&json, "time_ns", snapshot->time_ns);
	put_unless_zero(&json, "interval_ns", snapshot->interval_ns);
	if (is_failure(&snapshot->failure))
		put_failure(&json, &snapshot->failure);
	json_begin(&json, "entries", "[");
	for (size_t i = 0; i < snapshot->entry_count && !ferror(out); i++)
		put_entry(&json, &snapshot->entries[i], &options->percentiles);
	json_end(&json, "]");
	json_end(&json, "}");
	return json_finish(&json);
}
