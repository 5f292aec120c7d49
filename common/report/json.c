/*
 * Writes a snapshot, a line for each stat. It streams, and leaves only strings to json-c: a tree
 * of the bins would take forty times their memory.
 */
#include <errno.h>
#include <inttypes.h>
#include <json.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "common/report/ranking.h"
#include "common/report/report.h"
#include "common/report/table.h"
#include "ctl/snapshot/snapshot.h"

struct writer {
	FILE *out;
	const char *separator; /* before the next member */
	bool out_of_memory;
};

static void put_raw(struct writer *writer, const char *key, const char *json)
{
	const char *parts[] = { writer->separator, "\"", key, "\": ", json };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		fputs_unlocked(parts[i], writer->out);
	writer->separator = ", ";
}

/* A NULL key is for an element of an array. */
static void begin(struct writer *writer, const char *key, const char *opening)
{
	if (key)
		put_raw(writer, key, opening);
	else
		fprintf(writer->out, "%s%s", *writer->separator ? "," : "", opening);
	writer->separator = "";
}

static void end(struct writer *writer, const char *closing)
{
	fputs_unlocked(closing, writer->out);
	writer->separator = ", ";
}

static void put_known(struct writer *writer, const char *key, uint64_t value, bool known)
{
	put_raw(writer, key, known ? format_integer(value).text : "null");
}

static void put_number(struct writer *writer, const char *key, uint64_t value)
{
	put_known(writer, key, value, true);
}

static void put_unless_zero(struct writer *writer, const char *key, uint64_t value)
{
	put_known(writer, key, value, value);
}

static void put_decimal(struct writer *writer, const char *key, double value, bool known)
{
	put_raw(writer, key, known ? format_decimal(value, 3).text : "null");
}

static void put_if_true(struct writer *writer, const char *key, bool value)
{
	if (value)
		put_raw(writer, key, "true");
}

static void put_string(struct writer *writer, const char *key, const char *name)
{
	char *text = name ? text_escape_bytes(name) : NULL;
	struct json_object *string = text ? json_object_new_string(text) : NULL;
	const char *json = json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE);

	writer->out_of_memory |= !json || (name && !string);
	begin(writer, key, "");
	end(writer, json ?: "null");
	json_object_put(string);
	free(text);
}

static void put_drops(struct writer *writer, const uint64_t dropped[DROP_COUNT])
{
	begin(writer, "dropped", "{");
	for (size_t i = 0; i < DROP_COUNT; i++)
		if (dropped[i])
			put_number(writer, drop_names[i], dropped[i]);
	end(writer, "}");
}

static void put_off_cpu(struct writer *writer, const struct off_cpu *off_cpu, bool watched)
{
	put_known(writer, "switches", off_cpu->switches, watched);
	put_known(writer, "off_ns", off_cpu->off_ns, watched);
	put_known(writer, "wait_ns", off_cpu->wait_ns, watched && off_cpu_is_split(off_cpu));
	put_known(writer, "sleep_ns", off_cpu->sleep_ns, watched && off_cpu_is_split(off_cpu));
}

static void put_slowest(struct writer *writer, const struct slowest *slowest)
{
	if (!slowest->time_ns) {
		put_raw(writer, "slowest", "null");
		return;
	}
	begin(writer, "slowest", "{");
	put_number(writer, "value", slowest->value);
	put_number(writer, "time_ns", slowest->time_ns);
	put_number(writer, "tid", slowest->tid);
	put_off_cpu(writer, &slowest->off_cpu, slowest->watched);
	end(writer, "}");
}

static void put_time(struct writer *writer, const struct row *row)
{
	put_known(writer, "self", row->self, row->has_self);
	put_unless_zero(writer, "work", row->work);
	put_string(writer, "work_unit", row->unit);
	put_unless_zero(writer, "overhead", row->overhead);
	put_unless_zero(writer, "resolution", row->resolution);
	if (row->probe_cost)
		put_number(writer, "probe_cost", row->probe_cost);
	put_if_true(writer, "is_overhead", row->is_overhead);
	put_off_cpu(writer, &row->off_cpu, row_is_watched(row));
	put_number(writer, "unwatched", row->unwatched);
	put_slowest(writer, &row->slowest);
	begin(writer, "events", "{");
	for (size_t i = 0; i < row->event_count; i++) {
		const struct event_total *event = &row->events[i];

		begin(writer, event_types[event->type].name, "{");
		put_known(writer, "total", event->total, event->samples);
		put_number(writer, "samples", event->samples);
		end(writer, "}");
	}
	end(writer, "}");
}

static void put_quantile(struct writer *writer, const char *key, const struct histogram *histogram,
			 uint32_t per_mille)
{
	bool known = histogram->count && !histogram_quantile_overflows(histogram, per_mille, 1000);

	put_known(writer, key, known ? histogram_quantile(histogram, per_mille, 1000) : 0, known);
}

static void put_figures(struct writer *writer, const struct row *row)
{
	const struct histogram *histogram = &row->histogram;
	struct moments moments = histogram_moments(histogram);
	struct moments trimmed = histogram_trimmed(histogram, row->resolution);

	begin(writer, "layout", "{");
	put_raw(writer, "type", histogram->layout.nbins ? "\"linear\"" : "\"log\"");
	if (histogram->layout.nbins) {
		put_number(writer, "nbins", histogram->layout.nbins);
		put_number(writer, "divisor", histogram->layout.divisor);
	} else {
		put_number(writer, "bits", LOG_BITS);
	}
	end(writer, "}");
	put_number(writer, "count", histogram->count);
	put_number(writer, "sum", histogram->sum);
	put_if_true(writer, "sum_overflowed", histogram->sum_overflowed);
	put_known(writer, "min", histogram->min, histogram->count);
	put_known(writer, "max", histogram->max, histogram->count);
	put_if_true(writer, "extremes_binned", histogram->extremes_binned);
	put_quantile(writer, "p50", histogram, 500);
	put_quantile(writer, "p90", histogram, 900);
	put_quantile(writer, "p99", histogram, 990);
	put_quantile(writer, "p999", histogram, 999);
	put_decimal(writer, "mean", moments.mean, histogram->count);
	put_decimal(writer, "deviation", moments.deviation, histogram->count);
	put_decimal(writer, "trimmed_mean", trimmed.mean, histogram->count);
	put_number(writer, "discarded", histogram->count - trimmed.count);
}

static void put_bins(struct writer *writer, const struct histogram *histogram)
{
	begin(writer, "bins", "[");
	for (size_t i = 0; i < histogram->bin_count; i++) {
		const struct bin *bin = &histogram->bins[i];
		char text[3 * UINT64_DIGITS + sizeof(",[,,]")] = ",[", *next = text + 2;

		next = put_digits(next, layout_bin_low(histogram->layout, bin->index));
		*next++ = ',';
		next = put_digits(next, layout_bin_high(histogram->layout, bin->index));
		*next++ = ',';
		next = put_digits(next, bin->count);
		*next++ = ']';
		fwrite_unlocked(text + !i, 1, (size_t)(next - text - !i), writer->out);
	}
	end(writer, "]");
}

static void put_pool(struct writer *writer, const struct pool_totals *pool)
{
	put_number(writer, "allocs", pool->allocs);
	put_number(writer, "frees", pool->frees);
	put_number(writer, "alloc_bytes", pool->alloc_bytes);
	put_number(writer, "free_bytes", pool->free_bytes);
	put_raw(writer, "net_bytes", "");
	fprintf(writer->out, "%" PRId64, pool->net_bytes);
	put_number(writer, "peak_bytes", pool->peak_bytes);
}

static void put_row(struct writer *writer, const struct row *row)
{
	begin(writer, NULL, "\n    {");
	put_string(writer, "name", row->name);
	put_string(writer, "kind", kind_names[row->kind]);
	put_string(writer, "clock", row->clock == CLK_NONE ? NULL : clock_names[row->clock]);
	put_string(writer, "unit", row_sample_unit(row));
	put_known(writer, "hz", row->hz, row_has_rate(row));
	put_drops(writer, row->dropped);
	if (row_has_histogram(row))
		put_figures(writer, row);
	if (row->kind == KIND_TIME)
		put_time(writer, row);
	if (row_has_histogram(row))
		put_bins(writer, &row->histogram);
	if (row->kind == KIND_COUNTER)
		put_number(writer, "value", row->counter);
	if (row->kind == KIND_POOL)
		put_pool(writer, &row->pool);
	end(writer, "}");
}

static void put_per_clock(struct writer *writer, const char *key, const uint64_t totals[CLK_COUNT])
{
	begin(writer, key, "{");
	for (size_t i = CLK_NONE + 1; i < CLK_COUNT; i++)
		if (totals[i])
			put_number(writer, clock_names[i], totals[i]);
	end(writer, "}");
}

static void put_entry(struct writer *writer, const struct entry *entry)
{
	begin(writer, NULL, "\n  {");
	put_string(writer, "id", entry->id[0] ? entry->id : NULL);
	put_unless_zero(writer, "pid", entry->pid);
	put_unless_zero(writer, "ns_pid", entry->ns_pid);
	put_number(writer, "uid", entry->uid);
	put_string(writer, "name", entry->name ?: "");
	put_string(writer, "service", entry->service);
	put_string(writer, "state", entry->running ? "running" : "exited");
	put_unless_zero(writer, "run", entry->run);
	put_number(writer, "processes", entry->processes);
	put_unless_zero(writer, "start_ns", entry->start_ns);
	put_unless_zero(writer, "wall_ns", entry->wall_ns);
	put_per_clock(writer, "thread_time", entry->thread_time);
	put_per_clock(writer, "omitted_self", entry->omitted_self);
	put_per_clock(writer, "omitted_total", entry->omitted_total);
	put_drops(writer, entry->dropped);
	begin(writer, "notes", "[");
	for (size_t i = 0; i < entry->note_count; i++)
		put_string(writer, NULL, entry->notes[i].text);
	end(writer, "]");
	begin(writer, "stats", "[");
	for (size_t i = 0; i < entry->row_count; i++)
		put_row(writer, &entry->rows[i]);
	end(writer, "]}");
}

/* Stored figures stay raw, whatever the options. */
int report_json(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	struct writer writer = { .out = out, .separator = "" };

	(void)options;
	begin(&writer, NULL, "{");
	put_string(&writer, "format", "cyclestat");
	put_number(&writer, "version", SNAPSHOT_VERSION);
	put_string(&writer, "by", snapshot->by_program ? "program" : "process");
	put_unless_zero(&writer, "time_ns", snapshot->time_ns);
	put_unless_zero(&writer, "interval_ns", snapshot->interval_ns);
	begin(&writer, "entries", "[");
	for (size_t i = 0; i < snapshot->entry_count && !ferror(out); i++)
		put_entry(&writer, &snapshot->entries[i]);
	end(&writer, "]}\n");
	return writer.out_of_memory ? -ENOMEM : stream_finish(out);
}
