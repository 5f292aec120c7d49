/* A line for each stat, in raw units. What was not measured is empty. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/report/ranking.h"
#include "common/report/report.h"
#include "common/report/table.h"

/* The header is a line like any other, on which each cell gives its name. */
struct csv {
	FILE *out;
	bool in_header;
	bool in_line;
	bool out_of_memory;
	bool has_recursion, has_threads;
	bool has_unknown_drops;
	uint64_t events; /* a bit for each type that has columns */
	const struct percentiles *percentiles;
};

/* Gives whether the value is to follow. */
static bool begin_cell(struct csv *csv, const char *name, bool known)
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
	if (begin_cell(csv, name, known))
		fputs_unlocked(format_integer(value).text, csv->out);
}

static void put_decimal(struct csv *csv, const char *name, double value, int places, bool known)
{
	if (begin_cell(csv, name, known))
		fputs_unlocked(format_decimal(value, places).text, csv->out);
}

/* Spreadsheets take a cell that starts with an apostrophe as text, and not as a formula. */
static void put_texts(struct csv *csv, const char *name, const char *const *texts, size_t count)
{
	if (!begin_cell(csv, name, true) || !count)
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
	put_texts(csv, name, &text, text ? 1 : 0);
}

static void put_notes(struct csv *csv, const struct entry *entry)
{
	const char *texts[ENTRY_NOTES_MAX];

	for (size_t i = 0; i < entry->note_count; i++)
		texts[i] = entry->notes[i].text;
	put_texts(csv, "notes", texts, entry->note_count);
}

static void put_quantile(struct csv *csv, const char *name, const struct ranked *ranked,
			 uint32_t rank)
{
	const struct histogram *histogram = &ranked->row->histogram;
	bool known =
		histogram->count && !histogram_quantile_overflows(histogram, rank, PERCENTILE(100));

	put_number(csv, name,
		   known ? ranked_less_overhead(
				   ranked, histogram_quantile(histogram, rank, PERCENTILE(100)))
			 : 0,
		   known);
}

static void put_distribution(struct csv *csv, const struct ranked *ranked)
{
	const struct row *row = ranked->row;
	const struct histogram *histogram = &row->histogram;
	bool any = histogram->count, summed = row_has_histogram(row) && !histogram->sum_overflowed;
	struct moments moments = histogram_moments(histogram);
	struct moments trimmed = any ? ranked_trimmed(ranked) : (struct moments){ 0 };

	put_number(csv, "count", histogram->count, row_has_histogram(row));
	put_number(csv, "sum", ranked->total, summed);
	put_number(csv, "min", ranked_less_overhead(ranked, histogram->min), any);
	put_number(csv, "max", ranked_less_overhead(ranked, histogram->max), any);
	put_decimal(csv, "mean", any ? ranked_mean(ranked) : 0, 3, any);
	put_quantile(csv, "p50", ranked, PERCENTILE(50));
	put_quantile(csv, "p90", ranked, PERCENTILE(90));
	put_quantile(csv, "p99", ranked, PERCENTILE(99));
	put_quantile(csv, "p999", ranked, PERCENTILE(99.9));
	put_decimal(csv, "deviation", moments.deviation, 3, any && moments.error == 0);
	put_decimal(csv, "trimmed_mean", trimmed.mean, 3, any);
	put_number(csv, "discarded", histogram->count - trimmed.count, any);
	put_decimal(csv, "share", ranked->share, 6, ranked->share >= 0);
}

static struct formatted column_name(const struct field *field)
{
	if (field->offset == offsetof(struct row, slowest.value))
		return format_join("slowest", "");
	return format_join(field->section == SECTION_SLOWEST ? "slowest_" : "", field->key);
}

static void put_field(struct csv *csv, const struct field *field, const struct row *row)
{
	if (begin_cell(csv, csv->in_header ? column_name(field).text : "",
		       field_is_known(field, row)))
		fputs_unlocked(format_field(field, row).text, csv->out);
	if (field->has_unit)
		put_text(csv, format_join(field->key, "_unit").text,
			 field_applies(field, row) ? row->unit : NULL);
}

static void put_fields(struct csv *csv, const struct row *row, enum field_section section)
{
	FOR_EACH_FIELD(field) {
		/* These two neighbours change places in CSV, whose readers may count columns. */
		int swap = (field->offset == offsetof(struct row, overhead)) -
			   (field->offset == offsetof(struct row, resolution));

		if (field->key && field->section == section && field->type != FIELD_BOOL)
			put_field(csv, field + swap, row);
	}
}

static void put_totals(struct csv *csv, const struct ranked *ranked)
{
	struct row shown = *ranked->row;

	shown.self = ranked->self;
	shown.overhead = ranked->overhead;
	shown.slowest.value = ranked_less_overhead(ranked, shown.slowest.value);
	put_fields(csv, &shown, SECTION_TIME);
	put_number(csv, "subtracted", ranked->subtracted, shown.kind == KIND_TIME);
	put_fields(csv, &shown, SECTION_OFF_CPU);
	put_fields(csv, &shown, SECTION_SLOWEST);
	put_fields(csv, &shown, SECTION_AMOUNTS);
}

static void put_drops(struct csv *csv, const uint64_t dropped[DROP_COUNT])
{
	for (size_t i = 0; i < DROP_COUNT; i++)
		if (i != DROP_UNKNOWN)
			put_number(csv, format_join("dropped_", drop_names[i]).text, dropped[i],
				   true);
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

/* Those that were asked for and have no column yet. */
static void put_percentiles(struct csv *csv, const struct ranked *ranked)
{
	for (size_t i = 0; i < csv->percentiles->count; i++) {
		uint32_t rank = csv->percentiles->ranks[i];

		if (rank != PERCENTILE(50) && rank != PERCENTILE(90) && rank != PERCENTILE(99))
			put_quantile(csv, format_percentile(rank).text, ranked, rank);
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
	put_text(csv, "clock", row_clock_name(row));
	put_text(csv, "unit", row->name ? row_sample_unit(row) : NULL);
	put_number(csv, "hz", row->hz, row_has_rate(row));
	put_distribution(csv, ranked);
	put_totals(csv, ranked);
	put_drops(csv, row->dropped);
	put_number(csv, "ns_pid", entry->ns_pid, entry->ns_pid);
	put_text(csv, "service", entry->service);
	put_text(csv, "state", entry->running ? "running" : "exited");
	put_number(csv, "run", entry->run, entry->run);
	put_number(csv, "processes", entry->processes, true);
	put_number(csv, "wall_ns", entry->wall_ns, entry->wall_ns);
	put_number(csv, "thread_time", entry->thread_time[row->clock],
		   entry->thread_time[row->clock]);
	put_notes(csv, entry);
	put_events(csv, row);
	put_percentiles(csv, ranked);
	if (csv->has_recursion)
		put_fields(csv, row, SECTION_RECURSION);
	if (csv->has_threads)
		put_text(csv, "thread", entry->thread);
	if (csv->has_unknown_drops)
		put_number(csv, "dropped_unknown", row->dropped[DROP_UNKNOWN], true);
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

static void add_optional_columns(struct csv *csv, const struct entry *entry)
{
	csv->has_unknown_drops |= entry->dropped[DROP_UNKNOWN] != 0;
	csv->has_threads |= entry->thread != NULL;
	for (size_t i = 0; i < entry->row_count; i++) {
		const struct row *row = &entry->rows[i];

		csv->has_unknown_drops |= row->dropped[DROP_UNKNOWN] != 0;
		csv->has_recursion |= row->recursive != 0;
		for (size_t j = 0; j < row->event_count; j++)
			csv->events |= UINT64_C(1) << row->events[j].type;
	}
}

int report_csv(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	struct csv csv = { .out = out, .in_header = true, .percentiles = &options->percentiles };

	for (size_t i = 0; i < snapshot->entry_count; i++)
		add_optional_columns(&csv, &snapshot->entries[i]);
	put_line_without_stat(&csv, &(struct entry){ 0 });
	for (size_t i = 0; i < snapshot->entry_count && !ferror(out); i++)
		put_entry(&csv, &snapshot->entries[i], options->subtract_overhead);
	return csv.out_of_memory ? -ENOMEM : stream_finish(out);
}
