#include "ctl/history_table.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"
#include "common/clock/timer.h"
#include "common/report/sections.h"

#define BAR_WIDTH 12

/* One stat of one program, in one slice. */
struct line {
	const struct snapshot *slice;
	const struct entry *entry;
	const struct row *row;
};

struct lines {
	struct line *items;
	size_t count, room;
};

/* In the row's own unit. */
struct bar_parts {
	double own;	/* the last percentile, or else the rate */
	double off_cpu; /* the mean, if the row's clock leaves that out */
};

static int compare_stats(const struct line *a, const struct line *b)
{
	return entry_compare_program(a->entry, b->entry) ?: row_compare(a->row, b->row);
}

static int order_lines(const void *a, const void *b)
{
	const struct line *first = a, *second = b;

	return compare_stats(first, second)
		       ?: compare_u64(first->slice->time_ns, second->slice->time_ns);
}

static bool add_lines(struct lines *lines, const struct snapshot *slice, const struct entry *entry)
{
	for (size_t i = 0; i < entry->row_count; i++) {
		struct line *items =
			array_extend(lines->items, lines->count, &lines->room, sizeof(*items));

		if (!items)
			return false;
		lines->items = items;
		items[lines->count++] = (struct line){ slice, entry, &entry->rows[i] };
	}
	return true;
}

static uint64_t count_of(const struct row *row)
{
	if (row->kind == KIND_COUNTER)
		return row->counter;
	return row->kind == KIND_POOL ? row->pool.allocs : row->histogram.count;
}

static double rate_of(const struct line *line)
{
	return (double)count_of(line->row) * 1e9 / (double)line->slice->interval_ns;
}

static double per_call(const struct row *row, uint64_t total)
{
	return row_is_watched(row) ? (double)total / (double)(row->histogram.count - row->unwatched)
				   : 0;
}

/* A lock's victims sleep, which no percentile of a CPU's clock shows. */
static struct bar_parts bar_of(const struct line *line, uint32_t rank)
{
	const struct row *row = line->row;
	double per_ns = 1 / row_rough_ns(row, 1);

	if (!row_has_histogram(row))
		return (struct bar_parts){ .own = rate_of(line) };
	if (!row->histogram.count)
		return (struct bar_parts){ 0 };
	return (struct bar_parts){
		.own = (double)histogram_quantile(&row->histogram, rank, PERCENTILE(100)),
		.off_cpu =
			row->clock == CLK_TICKS ? 0 : per_call(row, row->off_cpu.off_ns) * per_ns,
	};
}

static void put_bar(struct table *table, struct bar_parts parts, double tallest)
{
	double scale = tallest > 0 ? BAR_WIDTH / tallest : 0;
	char bar[BAR_WIDTH + 1] = "";

	memset(bar, '-', (size_t)saturating_round((parts.own + parts.off_cpu) * scale));
	memset(bar, '#', (size_t)saturating_round(parts.own * scale));
	table_text(table, bar);
}

static uint64_t start_of(const struct snapshot *slice)
{
	return slice->time_ns - slice->interval_ns;
}

/* The start is in the form that --since takes. Most slices begin on a whole second. */
static void put_period(struct table *table, uint64_t start_ns, uint64_t end_ns)
{
	struct formatted start = format_time_of_day(start_ns);

	*strrchr(start.text, start_ns % NS_PER_SECOND ? ' ' : '.') = '\0';
	table_text(table, start.text);
	table_number(table, format_ns((double)(end_ns - start_ns)));
}

/* A time in which nothing ended may be the worst of an incident. */
static void put_gap(struct table *table, uint64_t start_ns, uint64_t end_ns)
{
	if (start_ns >= end_ns)
		return;
	put_period(table, start_ns, end_ns);
	table_text(table, "0");
	table_skip(table, table->column_count - 3);
}

static void put_samples(struct table *table, const struct row *row,
			const struct percentiles *percentiles)
{
	const struct histogram *histogram = &row->histogram;

	if (!histogram->count) {
		table_skip(table, percentiles->count + 1);
		return;
	}
	for (size_t i = 0; i < percentiles->count; i++) {
		uint32_t rank = percentiles->ranks[i];
		double value = (double)histogram_quantile(histogram, rank, PERCENTILE(100));
		bool is_bound = histogram_quantile_overflows(histogram, rank, PERCENTILE(100));

		table_number(table,
			     format_join(is_bound ? ">=" : "", format_sample(row, value).text));
	}
	table_number(table, format_sample(row, (double)histogram->max));
}

static void put_per_call(struct table *table, const struct row *row, uint64_t total_ns)
{
	if (row_is_watched(row) && total_ns)
		table_number(table, format_ns(per_call(row, total_ns)));
	else
		table_skip(table, 1);
}

static void put_dropped(struct table *table, const struct row *row)
{
	uint64_t dropped = drops_total(row->dropped);

	table_text(table, dropped ? format_count(dropped).text : "");
}

static void put_line(struct table *table, const struct line *line,
		     const struct percentiles *percentiles)
{
	const struct row *row = line->row;

	put_period(table, start_of(line->slice), line->slice->time_ns);
	table_number(table, format_count(count_of(row)));
	table_number(table, format_scaled(rate_of(line)));
	put_samples(table, row, percentiles);
	put_per_call(table, row, row->off_cpu.off_ns);
	put_per_call(table, row, row->off_cpu.sleep_ns);
	table_text(table,
		   row->slow.count ? format_ns((double)row->slow.items[0]->elapsed_ns).text : "");
	table_text(table,
		   row->kind == KIND_POOL ? format_bytes((double)row->pool.net_bytes).text : "");
	put_dropped(table, row);
}

static void put_title(struct table *table, const struct line *line)
{
	const struct entry *entry = line->entry;

	table_begin(table, "<");
	table_name(table, entry->name);
	table_fact(table, ", uid ", format_integer(entry->uid).text, "");
	if (entry->service)
		table_fact(table, ", ", entry->service, "");
	table_fact(table, ": ", line->row->name, "");
	if (row_measure(line->row))
		table_fact(table, " (", row_measure(line->row), ")");
	table_end(table);
}

static void put_stat(struct table *table, const struct line *lines, size_t count,
		     const struct percentiles *percentiles, uint64_t end_ns)
{
	const struct line *last = &lines[count - 1];
	uint32_t rank = percentiles->ranks[percentiles->count - 1];
	double tallest = 0;

	for (size_t i = 0; i < count; i++) {
		struct bar_parts bar = bar_of(&lines[i], rank);

		tallest = fmax(tallest, bar.own + bar.off_cpu);
	}
	put_title(table, lines);
	begin_with_percentiles(table, "<from|length|count|per second|", percentiles,
			       "max|off CPU|asleep|slow call|net|dropped|<");
	for (size_t i = 0; i < count; i++) {
		if (i)
			put_gap(table, lines[i - 1].slice->time_ns, start_of(lines[i].slice));
		put_line(table, &lines[i], percentiles);
		put_bar(table, bar_of(&lines[i], rank), tallest);
	}
	/* A slice that has only just begun is no gap. */
	if (last->entry->running && end_ns >= last->slice->time_ns + last->slice->interval_ns)
		put_gap(table, last->slice->time_ns, end_ns);
	table_end(table);
}

int history_print_tables(const struct snapshot *history, struct percentiles percentiles)
{
	struct table table = { .out = stdout };
	struct lines lines = { 0 };
	bool whole = true;

	if (!percentiles.count)
		percentiles = (struct percentiles){ { PERCENTILE(50), PERCENTILE(99) }, 2 };
	for (size_t i = 0; i < history->slice_count; i++)
		for (size_t e = 0; whole && e < history->slices[i].entry_count; e++)
			whole = add_lines(&lines, &history->slices[i],
					  &history->slices[i].entries[e]);
	if (lines.count)
		qsort(lines.items, lines.count, sizeof(*lines.items), order_lines);
	for (size_t first = 0, end = 0; whole && first < lines.count; first = end) {
		while (end < lines.count && !compare_stats(&lines.items[first], &lines.items[end]))
			end++;
		put_stat(&table, &lines.items[first], end - first, &percentiles, history->time_ns);
	}
	free(lines.items);
	return table_finish(&table) ?: whole ? 0 : -ENOMEM;
}
