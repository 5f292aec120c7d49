#include <math.h>
#include <string.h>

#include "common/base/saturate.h"
#include "ctl/format/bars.h"

#define BAR_COUNT 26
#define BAR_WIDTH 40
/* The rarest samples at each end share a bar, so that one outlier does not squash the rest. */
#define TAIL_PER_MILLE 2

/* Each bar's upper bound follows from its lower one. */
struct spacing {
	uint64_t width; /* 0 to go by ratio */
	double ratio;
};

static struct spacing choose_spacing(struct layout layout, struct range core, size_t count)
{
	uint32_t top = layout_bin(layout, core.high);
	uint64_t width = layout.divisor;

	if (layout.nbins)
		return (struct spacing){
			.width = saturating_mul(width, (core.high - core.low) / width / count + 1)
		};
	if (core.high / 4 > core.low && core.high > 2 * count)
		return (struct spacing){ .ratio = pow(((double)core.high + 1) /
							      (double)max_u64(core.low, 1),
						      1 / (double)count) };
	width = layout_bin_high(layout, top) - layout_bin_low(layout, top) + 1;
	while ((core.high - core.low) / width >= count)
		width *= 2;
	return (struct spacing){ .width = width };
}

static uint64_t bar_end(struct layout layout, struct spacing spacing, uint64_t low)
{
	uint64_t end =
		spacing.width
			? saturating_add(low - low % spacing.width, spacing.width - 1)
			: max_u64(saturating_sub(saturating_round((double)low * spacing.ratio), 1),
				  low);
	uint32_t index = layout_bin(layout, end);

	/* The overflow bin shares no bar. */
	if (layout.nbins && index == layout.nbins && layout_bin(layout, low) < index)
		index--;
	return layout_bin_high(layout, index);
}

static struct range quantile_range(const struct histogram *histogram, uint32_t per_mille)
{
	uint32_t index =
		histogram->bins[histogram_quantile_place(histogram, per_mille, 1000)].index;
	uint64_t low = layout_bin_low(histogram->layout, index);
	bool overflows = histogram->layout.nbins && index == histogram->layout.nbins;

	return (struct range){ low, overflows ? low : layout_bin_high(histogram->layout, index) };
}

size_t bars_make(const struct histogram *histogram, struct bar *bars, size_t room)
{
	if (!histogram->count)
		return 0;

	struct range core = { quantile_range(histogram, TAIL_PER_MILLE).low,
			      quantile_range(histogram, 1000 - TAIL_PER_MILLE).high };
	struct spacing spacing = choose_spacing(histogram->layout, core, room - 3);
	uint64_t low = histogram->min;
	size_t count = 0, place = 0;

	while (place < histogram->bin_count) {
		struct bar *bar = &bars[count++];
		uint64_t high =
			low < core.low ? core.low - 1 : bar_end(histogram->layout, spacing, low);

		if (low > core.high || count == room)
			high = UINT64_MAX;
		*bar = (struct bar){ .range = { low, min_u64(high, histogram->max) } };
		while (place < histogram->bin_count &&
		       layout_bin_low(histogram->layout, histogram->bins[place].index) <= high)
			bar->count += histogram->bins[place++].count;
		low = high + 1;
	}
	return count;
}

uint64_t bars_peak(const struct bar *bars, size_t count)
{
	uint64_t peak = 0;

	for (size_t i = 0; i < count; i++)
		peak = max_u64(peak, bars[i].count);
	return peak;
}

/* Even the smallest bar is drawn, at an eighth of a character. */
static void add_bar(struct table *table, double fraction, bool unicode)
{
	static const char *const partial_blocks[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	size_t eighths = (size_t)max_u64(saturating_round(fraction * BAR_WIDTH * 8), 1);
	char text[(BAR_WIDTH + 1) * sizeof("█")], *end = text;

	for (size_t i = 0; i < eighths / 8; i++)
		end = stpcpy(end, unicode ? "█" : "#");
	stpcpy(end, unicode ? partial_blocks[eighths % 8] : eighths < 8 ? "|" : "");
	table_text(table, text);
}

static void print_bars(struct table *table, const struct ranked *ranked, bool unicode)
{
	const struct histogram *histogram = &ranked->row->histogram;
	struct bar bars[BAR_COUNT];
	size_t count = bars_make(histogram, bars, BAR_COUNT);
	uint64_t peak = bars_peak(bars, count), seen = 0;

	table_begin(table, "from|to|count|cum.|<");
	for (size_t i = 0; i < count; i++) {
		struct range range = bars[i].range;

		while (!bars[i].count && !bars[i + 1].count)
			range.high = bars[++i].range.high;
		seen += bars[i].count;
		table_number(table, ranked_sample(ranked, range.low));
		table_number(table, ranked_sample(ranked, range.high));
		table_number(table, format_count(bars[i].count));
		if (bars[i].count) {
			table_number(table,
				     format_percent((double)seen / (double)histogram->count));
			add_bar(table, (double)bars[i].count / (double)peak, unicode);
		} else {
			table_skip(table, 2);
		}
	}
	table_end(table);
}

void section_bars(struct table *table, const struct ranked *ranked,
		  const struct report_options *options)
{
	static const struct percentiles usual = {
		{ PERCENTILE(50), PERCENTILE(90), PERCENTILE(99), PERCENTILE(99.9) }, 4
	};
	const struct percentiles *shown =
		options->percentiles.count ? &options->percentiles : &usual;
	const struct row *row = ranked->row;

	if (!row->histogram.count)
		return;
	table_begin(table, "<");
	table_name(table, row->name);
	table_append(table, format_join(": ", format_count(row->histogram.count).text).text);
	table_append(table, row->histogram.count == 1 ? " sample" : " samples");
	if (row_measure(row)) {
		table_append(table, row->kind == KIND_TIME ? " on " : " in ");
		table_append(table, row_measure(row));
	}
	for (size_t i = 0; i < shown->count; i++) {
		table_append(table, i ? ", " : "; ");
		table_append(table, format_join(format_percentile(shown->ranks[i]).text, " ").text);
		table_append(table, ranked_percentile(ranked, shown->ranks[i]).text);
	}
	table_end(table);
	print_bars(table, ranked, options->unicode);
}

static void write_histograms(struct table *table, const struct ranking *ranking,
			     const struct report_options *options)
{
	for (size_t i = 0; i < ranking->count; i++)
		section_bars(table, &ranking->rows[i], options);
	section_summary(table, ranking);
	section_details(table, ranking);
}

int report_histogram(FILE *out, const struct snapshot *snapshot,
		     const struct report_options *options)
{
	return report_entries(&(struct table){ .out = out }, snapshot, options, write_histograms);
}
