/* A line for each stat, in raw units. What was not measured is empty. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/report/ranking.h"
#include "common/report/report.h"
#include "common/report/table.h"

/* The header is a line like any other, on which each field gives its name. */
struct csv {
	FILE *out;
	bool in_header;
	bool in_line;
	bool out_of_memory;
	uint64_t events; /* a bit for each type that has columns */
};

/* Gives whether the value is to follow. */
static bool begin_field(struct csv *csv, const char *name, bool known)
{
	if (csv->in_line)
		putc_unlocked(',', csv->out);
	csv->in_line = true;
	if (csv->in_header)
		fputs_unlocked(name, csv->out);
	return known && !csv->in_header;
}

static void put_number(struct csv *csv, const char *name, uint64_t value, bool known)
{
	if (begin_field(csv, name, known))
		fputs_unlocked(format_integer(value).text, csv->out);
}

static void put_decimal(struct csv *csv, const char *name, double value, int places, bool known)
{
	if (begin_field(csv, name, known))
		fputs_unlocked(format_decimal(value, places).text, csv->out);
}

/* Spreadsheets take a cell that starts with an apostrophe as text, and not as a formula. */
static void put_texts(struct csv *csv, const char *name, const char *const *texts, size_t count)
{
	if (!begin_field(csv, name, count))
		return;

	char first = texts[0][strspn(texts[0], " ")];
	bool guarded = first && strchr("=+-@'", first);
	bool quoted = count > 1 || guarded || strpbrk(texts[0], "\",; ");

	fputs_unlocked(guarded ? "\"'" : quoted ? "\"" : "", csv->out);
	for (size_t i = 0; i < count; i++) {
		char *text = text_escape(texts[i]);

		csv->out_of_memory |= !text;
		fputs_unlocked(i ? "; " : "", csv->out);
		for (const char *next = text; next && *next; next++) {
			if (*next == '"')
				putc_unlocked('"', csv->out);
			putc_unlocked(*next, csv->out);
		}
		free(text);
	}
	fputs_unlocked(quoted ? "\"" : "", csv->out);
}

static void put_text(struct csv *csv, const char *name, const char *text)
{
	put_texts(csv, name, &text, text != NULL);
}

static void put_quantile(struct csv *csv, const char *name, const struct ranked *ranked,
			 uint32_t per_mille)
{
	const struct histogram *histogram = &ranked->row->histogram;
	bool known = histogram->count && !histogram_quantile_overflows(histogram, per_mille, 1000);

	put_number(
		csv, name,
		known ? ranked_less_overhead(ranked, histogram_quantile(histogram, per_mille, 1000))
		      : 0,
		known);
}

static void put_distribution(struct csv *csv, const struct ranked *ranked)
{
	const struct row *row = ranked->row;
	const struct histogram *histogram = &row->histogram;
	bool any = histogram->count, summed = row_has_histogram(row) && !histogram->sum_overflowed;
	struct moments trimmed = any ? ranked_trimmed(ranked) : (struct moments){ 0 };

	put_number(csv, "count", histogram->count, row_has_histogram(row));
	put_number(csv, "sum", ranked->total, summed);
	put_number(csv, "min", ranked_less_overhead(ranked, histogram->min), any);
	put_number(csv, "max", ranked_less_overhead(ranked, histogram->max), any);
	put_decimal(csv, "mean", any ? ranked_mean(ranked) : 0, 3, any);
	put_quantile(csv, "p50", ranked, 500);
	put_quantile(csv, "p90", ranked, 900);
	put_quantile(csv, "p99", ranked, 990);
	put_quantile(csv, "p999", ranked, 999);
	put_decimal(csv, "deviation", histogram_moments(histogram).deviation, 3, any);
	put_decimal(csv, "trimmed_mean", trimmed.mean, 3, any);
	put_number(csv, "discarded", histogram->count - trimmed.count, any);
	put_decimal(csv, "share", ranked->share, 6, ranked->share >= 0);
	put_number(csv, "self", ranked->self, row->has_self);
	put_number(csv, "work", row->work, row->work);
	put_text(csv, "work_unit", row->kind == KIND_TIME ? row->unit : NULL);
	put_number(csv, "resolution", row->resolution, row->resolution);
	put_number(csv, "overhead", ranked->overhead, ranked->overhead);
	put_number(csv, "probe_cost", row->probe_cost, row->probe_cost);
	put_number(csv, "subtracted", ranked->subtracted, row->kind == KIND_TIME);
}

static void put_off_cpu(struct csv *csv, const char *prefix, const struct off_cpu *off,
			bool watched)
{
	bool split = watched && off_cpu_is_split(off);

	put_number(csv, format_join(prefix, "switches").text, off->switches, watched);
	put_number(csv, format_join(prefix, "off_ns").text, off->off_ns, watched);
	put_number(csv, format_join(prefix, "wait_ns").text, off->wait_ns, split);
	put_number(csv, format_join(prefix, "sleep_ns").text, off->sleep_ns, split);
}

static void put_slowness(struct csv *csv, const struct ranked *ranked)
{
	const struct row *row = ranked->row;
	const struct slowest *slowest = &row->slowest;

	put_off_cpu(csv, "", &row->off_cpu, row_is_watched(row));
	put_number(csv, "unwatched", row->unwatched, row->kind == KIND_TIME);
	put_number(csv, "slowest", ranked_less_overhead(ranked, slowest->value), slowest->time_ns);
	put_number(csv, "slowest_time_ns", slowest->time_ns, slowest->time_ns);
	put_number(csv, "slowest_tid", slowest->tid, slowest->time_ns);
	put_off_cpu(csv, "slowest_", &slowest->off_cpu, slowest->watched);
}

static void put_amounts(struct csv *csv, const struct row *row)
{
	bool is_pool = row->kind == KIND_POOL;

	put_number(csv, "value", row->counter, row->kind == KIND_COUNTER);
	put_number(csv, "allocs", row->pool.allocs, is_pool);
	put_number(csv, "frees", row->pool.frees, is_pool);
	put_number(csv, "alloc_bytes", row->pool.alloc_bytes, is_pool);
	put_number(csv, "free_bytes", row->pool.free_bytes, is_pool);
	if (begin_field(csv, "net_bytes", is_pool))
		fprintf(csv->out, "%" PRId64, row->pool.net_bytes);
	put_number(csv, "peak_bytes", row->pool.peak_bytes, is_pool);
	for (size_t i = 0; i < DROP_COUNT; i++)
		put_number(csv, format_join("dropped_", drop_names[i]).text, row->dropped[i], true);
}

static void put_events(struct csv *csv, const struct row *row)
{
	for (uint32_t type = 0; csv->events >> type; type++) {
		struct event_total event = { 0 };

		if (!(csv->events >> type & 1))
			continue;
		for (size_t i = 0; i < row->event_count; i++)
			if (row->events[i].type == type)
				event = row->events[i];

		struct formatted name = format_join("event_", event_types[type].name);

		put_number(csv, name.text, event.total, event.samples);
		put_number(csv, format_join(name.text, "_samples").text, event.samples,
			   event.samples);
	}
}

static void put_line(struct csv *csv, const struct entry *entry, const struct ranked *ranked)
{
	const struct row *row = ranked->row;

	put_text(csv, "id", entry->id[0] ? entry->id : NULL);
	put_number(csv, "pid", entry->pid, entry->pid);
	put_number(csv, "uid", entry->uid, true);
	put_text(csv, "program", entry->name);
	put_text(csv, "stat", row->name);
	put_text(csv, "kind", row->name ? kind_names[row->kind] : NULL);
	put_text(csv, "clock", row->clock == CLK_NONE ? NULL : clock_names[row->clock]);
	put_text(csv, "unit", row->name ? row_sample_unit(row) : NULL);
	put_number(csv, "hz", row->hz, row_has_rate(row));
	put_distribution(csv, ranked);
	put_slowness(csv, ranked);
	put_amounts(csv, row);
	put_number(csv, "ns_pid", entry->ns_pid, entry->ns_pid);
	put_text(csv, "service", entry->service);
	put_text(csv, "state", entry->running ? "running" : "exited");
	put_number(csv, "run", entry->run, entry->run);
	put_number(csv, "processes", entry->processes, true);
	put_number(csv, "wall_ns", entry->wall_ns, entry->wall_ns);
	put_number(csv, "thread_time", entry->thread_time[row->clock],
		   entry->thread_time[row->clock]);
	put_texts(csv, "notes", (const char *const *)entry->notes, entry->note_count);
	put_events(csv, row);
	putc_unlocked('\n', csv->out);
	csv->in_line = csv->in_header = false;
}

/* For the header, and for samples that reached no stat. */
static void put_line_without_stat(struct csv *csv, const struct entry *entry)
{
	struct row row = { .kind = KIND_COUNT };

	memcpy(row.dropped, entry->dropped, sizeof(row.dropped));
	put_line(csv, entry, &(struct ranked){ .row = &row, .share = -1 });
}

static void put_entry(struct csv *csv, const struct entry *entry, bool subtract_overhead)
{
	static const uint64_t no_drops[DROP_COUNT];
	struct ranking ranking;

	csv->out_of_memory |= ranking_make(&ranking, entry, subtract_overhead) != 0;
	for (size_t i = 0; i < ranking.count; i++)
		put_line(csv, entry, &ranking.rows[i]);
	if (!entry->row_count || memcmp(entry->dropped, no_drops, sizeof(no_drops)) != 0)
		put_line_without_stat(csv, entry);
	free(ranking.rows);
}

static uint64_t events_in(const struct entry *entry)
{
	uint64_t events = 0;

	for (size_t i = 0; i < entry->row_count; i++)
		for (size_t j = 0; j < entry->rows[i].event_count; j++)
			events |= UINT64_C(1) << entry->rows[i].events[j].type;
	return events;
}

int report_csv(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	struct csv csv = { .out = out, .in_header = true };

	for (size_t i = 0; i < snapshot->entry_count; i++)
		csv.events |= events_in(&snapshot->entries[i]);
	put_line_without_stat(&csv, &(struct entry){ 0 });
	for (size_t i = 0; i < snapshot->entry_count && !ferror(out); i++)
		put_entry(&csv, &snapshot->entries[i], options->subtract_overhead);
	return csv.out_of_memory ? -ENOMEM : stream_finish(out);
}
