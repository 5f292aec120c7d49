/* The figures of CACAO's cycle statistics, in the clock's own unit. */
#include "common/base/saturate.h"
#include "common/report/sections.h"

/* A layout with more bins than this is listed without its empty ones. */
#define LISTED_BINS_MAX 1024

/* A linear bin stands for its midpoint, and the overflow bin for its bound. */
static uint64_t bin_value(const struct histogram *histogram, size_t place)
{
	struct layout layout = histogram->layout;
	uint32_t index = histogram->bins[place].index;

	if (!layout.nbins)
		return histogram_bin_value(histogram, place);
	return layout_bin_low(layout, index) + (index < layout.nbins ? layout.divisor / 2 : 0);
}

uint64_t report_cacao_median(const struct row *row)
{
	const struct histogram *histogram = &row->histogram;

	return histogram->count ? bin_value(histogram, histogram_quantile_place(histogram, 1, 2))
				: 0;
}

static bool is_overflow(struct layout layout, uint32_t index)
{
	return layout.nbins && index == layout.nbins;
}

static uint64_t capped_total(const struct histogram *histogram, uint64_t cap, uint64_t overhead)
{
	uint64_t total = 0;

	for (size_t i = 0; i < histogram->bin_count; i++) {
		uint64_t value = saturating_sub(min_u64(bin_value(histogram, i), cap), overhead);

		total = saturating_add(total, saturating_mul(value, histogram->bins[i].count));
	}
	return total;
}

static void add_line(struct table *table, const struct row *row, const char *label, bool more_than,
		     uint64_t value, uint64_t total)
{
	const char *mark = more_than || total == UINT64_MAX ? ">" : "";

	table_text(table, label);
	table_number(table, format_join(more_than ? "more than " : "", format_integer(value).text));
	table_number(table, format_join(mark, format_integer(total).text));
	if (row_has_rate(row))
		table_number(table,
			     format_join(mark,
					 format_decimal(row_ns(row, (double)total) / 1e6, 3).text));
	else
		table_skip(table, 1);
}

static void add_percentile(struct table *table, const struct row *row, const char *label,
			   uint32_t percent, uint64_t overhead)
{
	const struct histogram *histogram = &row->histogram;
	size_t place = histogram_quantile_place(histogram, percent, 100);
	uint64_t value = bin_value(histogram, place);

	add_line(table, row, label, is_overflow(histogram->layout, histogram->bins[place].index),
		 saturating_sub(value, overhead), capped_total(histogram, value, overhead));
}

static void print_percentiles(struct table *table, const struct row *row, uint64_t overhead)
{
	const struct histogram *histogram = &row->histogram;
	uint64_t min = saturating_sub(histogram->min, overhead);

	table_begin(table, "<|value|total if capped|in ms");
	add_line(table, row, "min", false, min, saturating_mul(min, histogram->count));
	add_percentile(table, row, "10%", 10, overhead);
	add_percentile(table, row, "median", 50, overhead);
	add_percentile(table, row, "90%", 90, overhead);
	add_percentile(table, row, "99%", 99, overhead);
	add_line(table, row, "max", false, saturating_sub(histogram->max, overhead),
		 total_less_overhead(histogram, overhead));
	table_end(table);
}

static void add_bin(struct table *table, const struct histogram *histogram, struct bin bin,
		    uint64_t cumulative)
{
	uint64_t bound = saturating_add(layout_bin_high(histogram->layout, bin.index), 1);

	if (is_overflow(histogram->layout, bin.index))
		table_text(table, "overflow");
	else
		table_number(table, format_integer(bound));
	table_number(table, format_integer(cumulative));
	table_number(table, format_percent((double)cumulative / (double)histogram->count));
	table_number(table, format_integer(bin.count));
}

static void print_bins(struct table *table, const struct histogram *histogram)
{
	uint32_t index_count = layout_bin_count(histogram->layout);
	bool with_empty = histogram->layout.nbins && histogram->layout.nbins <= LISTED_BINS_MAX;
	uint64_t cumulative = 0;
	uint32_t listed = 0;

	table_begin(table, "below|cumulative|percent|count");
	for (size_t i = 0; i <= histogram->bin_count; i++) {
		uint32_t next = i < histogram->bin_count ? histogram->bins[i].index : index_count;

		for (; with_empty && listed < next; listed++)
			add_bin(table, histogram, (struct bin){ .index = listed }, cumulative);
		if (next == index_count)
			break;
		cumulative += histogram->bins[i].count;
		add_bin(table, histogram, histogram->bins[i], cumulative);
		listed = next + 1;
	}
	table_end(table);
}

static void print_stat(struct table *table, const struct row *row, uint64_t overhead)
{
	table_begin(table, "<");
	table_name(table, row->name);
	table_append(table, format_join(": ", format_integer(row->histogram.count).text).text);
	table_append(table, row->histogram.count == 1 ? " call" : " calls");
	if (row_measure(row)) {
		table_append(table, ", in ");
		table_append(table, row_measure(row));
	}
	if (row->kind == KIND_TIME) {
		table_append(table, ", assuming an overhead of ");
		table_append(table, format_integer(overhead).text);
	}
	table_end(table);
	if (row->histogram.count) {
		print_percentiles(table, row, overhead);
		print_bins(table, &row->histogram);
	}
}

int report_cacao_row(FILE *out, const struct row *row, uint64_t overhead)
{
	struct table table = { .out = out };

	print_stat(&table, row, overhead);
	return table_finish(&table);
}

/* As in CACAO, a program's own overhead stat is subtracted unasked. */
static void write_stats(struct table *table, const struct ranking *ranking,
			const struct report_options *options)
{
	const struct row *overhead_rows[CLK_COUNT];

	(void)options;
	find_overhead_rows(ranking->entry, overhead_rows);
	for (size_t i = 0; i < ranking->count; i++) {
		const struct row *row = ranking->rows[i].row;
		const struct row *own = overhead_rows[row->clock];

		if (own && !row->is_overhead)
			print_stat(table, row, report_cacao_median(own));
		else if (row_has_histogram(row))
			print_stat(table, row, ranking->rows[i].subtracted);
	}
	section_summary(table, ranking);
	section_details(table, ranking);
}

int report_cacao(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	return report_entries(&(struct table){ .out = out }, snapshot, options, write_stats);
}
