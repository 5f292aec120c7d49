/* The figures of CACAO's cycle statistics, in the clock's own unit. */
#include "common/saturate.h"
#include "common/sections.h"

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

static void add_line(struct grid *grid, const struct row *row, const char *label, bool more_than,
		     uint64_t value, uint64_t total)
{
	const char *mark = more_than || total == UINT64_MAX ? ">" : "";

	grid_text(grid, label);
	grid_figure(grid, figure_join(more_than ? "more than " : "", figure_integer(value).text));
	grid_figure(grid, figure_join(mark, figure_integer(total).text));
	if (row_has_rate(row))
		grid_figure(grid,
			    figure_join(mark,
					figure_decimal(row_ns(row, (double)total) / 1e6, 3).text));
	else
		grid_skip(grid, 1);
}

static void add_percentile(struct grid *grid, const struct row *row, const char *label,
			   uint32_t percent, uint64_t overhead)
{
	const struct histogram *histogram = &row->histogram;
	size_t place = histogram_quantile_place(histogram, percent, 100);
	uint64_t value = bin_value(histogram, place);

	add_line(grid, row, label, is_overflow(histogram->layout, histogram->bins[place].index),
		 saturating_sub(value, overhead), capped_total(histogram, value, overhead));
}

static void print_percentiles(struct grid *grid, const struct row *row, uint64_t overhead)
{
	const struct histogram *histogram = &row->histogram;
	uint64_t min = saturating_sub(histogram->min, overhead);

	grid_begin(grid, "<|value|total if capped|in ms");
	add_line(grid, row, "min", false, min, saturating_mul(min, histogram->count));
	add_percentile(grid, row, "10%", 10, overhead);
	add_percentile(grid, row, "median", 50, overhead);
	add_percentile(grid, row, "90%", 90, overhead);
	add_percentile(grid, row, "99%", 99, overhead);
	add_line(grid, row, "max", false, saturating_sub(histogram->max, overhead),
		 total_less_overhead(histogram, overhead));
	grid_end(grid);
}

static void add_bin(struct grid *grid, const struct histogram *histogram, struct bin bin,
		    uint64_t cumulative)
{
	uint64_t bound = saturating_add(layout_bin_high(histogram->layout, bin.index), 1);

	if (is_overflow(histogram->layout, bin.index))
		grid_text(grid, "overflow");
	else
		grid_figure(grid, figure_integer(bound));
	grid_figure(grid, figure_integer(cumulative));
	grid_figure(grid, figure_percent((double)cumulative / (double)histogram->count));
	grid_figure(grid, figure_integer(bin.count));
}

static void print_bins(struct grid *grid, const struct histogram *histogram)
{
	uint32_t index_count = layout_bin_count(histogram->layout);
	bool with_empty = histogram->layout.nbins && histogram->layout.nbins <= LISTED_BINS_MAX;
	uint64_t cumulative = 0;
	uint32_t listed = 0;

	grid_begin(grid, "below|cumulative|percent|count");
	for (size_t i = 0; i <= histogram->bin_count; i++) {
		uint32_t next = i < histogram->bin_count ? histogram->bins[i].index : index_count;

		for (; with_empty && listed < next; listed++)
			add_bin(grid, histogram, (struct bin){ .index = listed }, cumulative);
		if (next == index_count)
			break;
		cumulative += histogram->bins[i].count;
		add_bin(grid, histogram, histogram->bins[i], cumulative);
		listed = next + 1;
	}
	grid_end(grid);
}

static void print_stat(struct grid *grid, const struct row *row, uint64_t overhead)
{
	grid_begin(grid, "<");
	grid_name(grid, row->name);
	grid_append(grid, figure_join(": ", figure_integer(row->histogram.count).text).text);
	grid_append(grid, row->histogram.count == 1 ? " call" : " calls");
	if (row_measure(row)) {
		grid_append(grid, ", in ");
		grid_append(grid, row_measure(row));
	}
	if (row->kind == KIND_TIME) {
		grid_append(grid, ", assuming an overhead of ");
		grid_append(grid, figure_integer(overhead).text);
	}
	grid_end(grid);
	if (row->histogram.count) {
		print_percentiles(grid, row, overhead);
		print_bins(grid, &row->histogram);
	}
}

int report_cacao_row(FILE *out, const struct row *row, uint64_t overhead)
{
	struct grid grid = { .out = out };

	print_stat(&grid, row, overhead);
	return grid_finish(&grid);
}

/* As in CACAO, a program's own overhead stat is subtracted unasked. */
static void write_stats(struct grid *grid, const struct ranking *ranking,
			const struct report_options *options)
{
	const struct row *overhead_rows[CLK_COUNT];

	(void)options;
	find_overhead_rows(ranking->entry, overhead_rows);
	for (size_t i = 0; i < ranking->count; i++) {
		const struct row *row = ranking->rows[i].row;
		const struct row *own = overhead_rows[row->clock];

		if (own && !row->is_overhead)
			print_stat(grid, row, report_cacao_median(own));
		else if (row_has_histogram(row))
			print_stat(grid, row, ranking->rows[i].subtracted);
	}
	section_summary(grid, ranking);
	section_details(grid, ranking);
}

int report_cacao(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	return report_entries(&(struct grid){ .out = out }, snapshot, options, write_stats);
}
