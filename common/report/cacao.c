/* The figures of CACAO's cycle statistics, in the clock's own unit. */
#include "common/base/saturate.h"
#include "common/report/sections.h"

/* A layout with more bins than this is listed without its empty ones. */
#define LISTED_BINS_MAX 1024

/* The midpoint of a bin of odd width ends in a half, and so may what is made from it. */
struct amount {
	uint64_t whole;
	bool half;
};

static struct amount whole(uint64_t value)
{
	return (struct amount){ value, false };
}

static struct amount from_halves(uint64_t halves)
{
	return (struct amount){ halves / 2, halves % 2 };
}

static struct amount plus(struct amount a, struct amount b)
{
	return (struct amount){ saturating_add(saturating_add(a.whole, b.whole), a.half && b.half),
				a.half != b.half };
}

/* Never below zero. */
static struct amount less(struct amount a, struct amount b)
{
	if (a.whole < b.whole || (a.whole == b.whole && b.half))
		return whole(0);
	return (struct amount){ a.whole - b.whole - (b.half && !a.half), a.half != b.half };
}

static struct amount times(struct amount amount, uint64_t count)
{
	return plus(whole(saturating_mul(amount.whole, count)),
		    from_halves(amount.half ? count : 0));
}

static struct formatted format_amount(struct amount amount)
{
	return format_join(format_integer(amount.whole).text, amount.half ? ".5" : "");
}

/* A linear bin stands for its midpoint, and the overflow bin for its bound. */
static struct amount bin_value(const struct histogram *histogram, size_t place)
{
	struct layout layout = histogram->layout;
	uint32_t index = histogram->bins[place].index;

	if (!layout.nbins)
		return whole(histogram_bin_value(histogram, place));
	return plus(whole(layout_bin_low(layout, index)),
		    from_halves(index < layout.nbins ? layout.divisor : 0));
}

uint64_t report_cacao_median(const struct row *row)
{
	const struct histogram *histogram = &row->histogram;

	if (!histogram->count)
		return 0;
	return times(bin_value(histogram, histogram_quantile_place(histogram, 1, 2)), 2).whole;
}

static bool is_overflow(struct layout layout, uint32_t index)
{
	return layout.nbins && index == layout.nbins;
}

/* What all calls would total if none were past bins[cap]. */
static struct amount capped_total(const struct histogram *histogram, size_t cap,
				  struct amount overhead)
{
	struct amount total = { 0 };

	for (size_t i = 0; i < histogram->bin_count; i++) {
		struct amount value = less(bin_value(histogram, i < cap ? i : cap), overhead);

		total = plus(total, times(value, histogram->bins[i].count));
	}
	return total;
}

/* Samples are whole, so with a half in the overhead the total is midway between two others. */
static struct amount uncapped_total(const struct histogram *histogram, struct amount overhead)
{
	uint64_t most = total_less_overhead(histogram, overhead.whole);
	uint64_t least = total_less_overhead(histogram, overhead.whole + overhead.half);

	return plus(whole(least), from_halves(saturating_sub(most, least)));
}

static void add_line(struct table *table, const struct row *row, const char *label, bool more_than,
		     struct amount value, struct amount total)
{
	const char *mark = more_than || total.whole == UINT64_MAX ? ">" : "";
	double ms = row_has_rate(row) ? row_ns(row, (double)total.whole) / 1e6 : 0;

	table_text(table, label);
	table_number(table, format_join(more_than ? "more than " : "", format_amount(value).text));
	table_number(table, format_join(mark, format_amount(total).text));
	if (row_has_rate(row))
		table_number(table, format_join(mark, format_decimal(ms, 3).text));
	else
		table_skip(table, 1);
}

static void add_percentile(struct table *table, const struct row *row, const char *label,
			   uint32_t percent, struct amount overhead)
{
	const struct histogram *histogram = &row->histogram;
	size_t place = histogram_quantile_place(histogram, percent, 100);

	add_line(table, row, label, is_overflow(histogram->layout, histogram->bins[place].index),
		 less(bin_value(histogram, place), overhead),
		 capped_total(histogram, place, overhead));
}

static void print_percentiles(struct table *table, const struct row *row, struct amount overhead)
{
	const struct histogram *histogram = &row->histogram;
	struct amount min = less(whole(histogram->min), overhead);

	table_begin(table, "<|value|total if capped|in ms");
	add_line(table, row, "min", false, min, times(min, histogram->count));
	add_percentile(table, row, "10%", 10, overhead);
	add_percentile(table, row, "median", 50, overhead);
	add_percentile(table, row, "90%", 90, overhead);
	add_percentile(table, row, "99%", 99, overhead);
	add_line(table, row, "max", false, less(whole(histogram->max), overhead),
		 uncapped_total(histogram, overhead));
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

static void print_stat(struct table *table, const struct row *row, struct amount overhead)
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
		table_append(table, format_amount(overhead).text);
	}
	table_end(table);
	if (row->histogram.count) {
		print_percentiles(table, row, overhead);
		print_bins(table, &row->histogram);
	}
}

int report_cacao_row(FILE *out, const struct row *row, uint64_t overhead_halves)
{
	struct table table = { .out = out };

	print_stat(&table, row, from_halves(overhead_halves));
	return table_finish(&table);
}

/* As in CACAO, a program's own overhead stat is subtracted unasked. */
void section_cacao(struct table *table, const struct ranking *ranking)
{
	const struct row *overhead_rows[CLK_COUNT];

	find_overhead_rows(ranking->entry, overhead_rows);
	for (size_t i = 0; i < ranking->count; i++) {
		const struct row *row = ranking->rows[i].row;
		const struct row *own = overhead_rows[row->clock];

		if (own && !row->is_overhead)
			print_stat(table, row, from_halves(report_cacao_median(own)));
		else if (row_has_histogram(row))
			print_stat(table, row, whole(ranking->rows[i].subtracted));
	}
}
