/* Histograms and percentile curves as SVG, with whole coordinates, which no locale changes. */
#include <math.h>

#include "common/base/saturate.h"
#include "ctl/html/page.h"

#define COLUMNS 110
#define COLUMN_WIDTH 3
#define HISTOGRAM_WIDTH (COLUMNS * COLUMN_WIDTH)
#define CURVE_LEFT 395
#define CURVE_WIDTH 200
#define BASELINE 112
#define HEIGHT 100
#define LABEL_LINE 127
#define TICKS 4
/* So that a single outlier shows. */
#define VISIBLE_HEIGHT 2
#define NINES_MAX 4

/* The values that both plots span. */
struct axis {
	bool in_ns;
	bool logarithmic;
	double unit; /* of one tick: the least value that a logarithmic axis tells from 0 */
	double low, high;
};

static double shown_value(const struct axis *axis, const struct html_series *series, uint64_t raw)
{
	double value = (double)saturating_sub(raw, series->subtracted);

	return axis->in_ns ? row_ns(series->row, value) : value;
}

/* A bin's own bounds: one cut short by min or max would be drawn too tall. */
static struct range drawn_range(const struct histogram *histogram, size_t place)
{
	struct layout layout = histogram->layout;
	uint32_t index = histogram->bins[place].index;

	if (layout.nbins && index == layout.nbins)
		return histogram_bin_range(histogram, place);
	return (struct range){ layout_bin_low(layout, index), layout_bin_high(layout, index) };
}

static double warp(const struct axis *axis, double value)
{
	return axis->logarithmic ? log(value + axis->unit) : value;
}

static struct axis make_axis(const struct html_series *series, size_t count)
{
	struct axis axis = { .in_ns = true };
	double low = INFINITY, high = 0;

	for (size_t i = 0; i < count; i++)
		axis.in_ns &= row_has_rate(series[i].row);
	axis.unit = axis.in_ns ? row_ns(series->row, 1) : 1;
	for (size_t i = 0; i < count; i++) {
		const struct histogram *histogram = &series[i].row->histogram;
		uint64_t top = drawn_range(histogram, histogram->bin_count - 1).high;

		low = fmin(low, shown_value(&axis, &series[i], drawn_range(histogram, 0).low));
		high = fmax(high, shown_value(&axis, &series[i], top));
	}
	if (high - low < high / 50) {
		low *= 0.99;
		high *= 1.01;
	}
	axis.logarithmic = high > 4 * low && high > 100 * axis.unit;
	axis.low = warp(&axis, low);
	axis.high = warp(&axis, high + axis.unit);
	return axis;
}

/* From 0 to 1. */
static double position(const struct axis *axis, double value)
{
	double fraction = (warp(axis, value) - axis->low) / (axis->high - axis->low);

	return fraction > 0 ? fraction < 1 ? fraction : 1 : 0;
}

static struct formatted label_at(const struct axis *axis, double fraction)
{
	double warped = axis->low + fraction * (axis->high - axis->low);
	double value = fmax(axis->logarithmic ? exp(warped) - axis->unit : warped, 0);

	return axis->in_ns ? format_ns(value) : format_scaled(value);
}

/* Each column's share of the samples. A bin is spread over the columns that it covers. */
static void fill_columns(const struct axis *axis, const struct html_series *series,
			 double columns[COLUMNS])
{
	const struct histogram *histogram = &series->row->histogram;

	for (size_t i = 0; i < histogram->bin_count; i++) {
		struct range range = drawn_range(histogram, i);
		double share = (double)histogram->bins[i].count / (double)histogram->count;
		double left = COLUMNS * position(axis, shown_value(axis, series, range.low));
		double right = COLUMNS *
			       position(axis, shown_value(axis, series, range.high) + axis->unit);
		int column = left < COLUMNS ? (int)left : COLUMNS - 1;

		if (right <= column + 1) {
			columns[column] += share;
			continue;
		}
		for (; column < right; column++)
			columns[column] += share * (fmin(right, column + 1) - fmax(left, column)) /
					   (right - left);
	}
}

static void put_step(FILE *out, int x, int y)
{
	char text[2 * UINT64_DIGITS + 2] = "H", *end = put_digits(text + 1, (uint64_t)x);

	*end++ = 'V';
	end = put_digits(end, (uint64_t)y);
	fwrite_unlocked(text, 1, (size_t)(end - text), out);
}

static void draw_area(FILE *out, size_t number, const double columns[COLUMNS], double peak)
{
	int last = 0;

	fprintf(out, "<path class=\"area s%zu\" d=\"M0 %d", number, BASELINE);
	for (int i = 0; i < COLUMNS; i++) {
		int height =
			columns[i] > 0 ? (int)fmax(HEIGHT * columns[i] / peak, VISIBLE_HEIGHT) : 0;

		if (height != last)
			put_step(out, i * COLUMN_WIDTH, BASELINE - height);
		last = height;
	}
	put_step(out, HISTOGRAM_WIDTH, BASELINE);
	fputs("Z\"/>", out);
}

/* Along the curve, each further nine takes the same room: 90%, 99%, 99.9%. */
static int curve_x(double fraction_above, int nines)
{
	return CURVE_LEFT + (int)(CURVE_WIDTH * fmin(-log10(fraction_above) / nines, 1));
}

static void draw_curve(FILE *out, size_t number, const struct axis *axis,
		       const struct html_series *series, int nines)
{
	const struct histogram *histogram = &series->row->histogram;
	uint64_t above = histogram->count;
	int last = 0;

	fprintf(out, "<path class=\"curve s%zu\" d=\"", number);
	for (size_t i = 0; i < histogram->bin_count; above -= histogram->bins[i++].count) {
		double value = shown_value(axis, series, histogram_bin_value(histogram, i));
		int y = BASELINE - (int)(HEIGHT * position(axis, value));

		if (!i)
			fprintf(out, "M%d %d", CURVE_LEFT, y);
		else if (y != last)
			put_step(out, curve_x((double)above / (double)histogram->count, nines), y);
		last = y;
	}
	fprintf(out, "H%d\"/>", CURVE_LEFT + CURVE_WIDTH);
}

static void draw_label(FILE *out, int x, int y, const char *anchor, const char *text)
{
	fprintf(out, "<text x=%d y=%d%s%s>%s</text>", x, y, *anchor ? " class=" : "", anchor, text);
}

static void draw_axes(FILE *out, const struct axis *axis, int nines)
{
	static const char *const percentiles[NINES_MAX + 1] = { "min", "p90", "p99", "p99.9" };

	fputs("<path class=rules d=\"", out);
	for (int i = 0; i <= TICKS; i++)
		fprintf(out, "M%d %dv-%dM%d %dh%d", HISTOGRAM_WIDTH * i / TICKS, BASELINE, HEIGHT,
			CURVE_LEFT, BASELINE - HEIGHT * i / TICKS, CURVE_WIDTH);
	fprintf(out, "M0 %dh%d\"/>", BASELINE, HISTOGRAM_WIDTH);
	for (int i = 0; i <= TICKS; i++) {
		struct formatted label = label_at(axis, (double)i / TICKS);

		draw_label(out, HISTOGRAM_WIDTH * i / TICKS, LABEL_LINE,
			   i == 0	? "start"
			   : i == TICKS ? "end"
					: "",
			   label.text);
		draw_label(out, CURVE_LEFT - 5, BASELINE + 4 - HEIGHT * i / TICKS, "end",
			   label.text);
	}
	for (int i = 0; i < nines; i++)
		draw_label(out, CURVE_LEFT + CURVE_WIDTH * i / nines, LABEL_LINE, "",
			   percentiles[i]);
	draw_label(out, CURVE_LEFT + CURVE_WIDTH, LABEL_LINE, "end", "max");
}

void html_draw(FILE *out, const struct html_series *series, size_t count)
{
	struct axis axis = make_axis(series, count);
	double columns[HTML_SERIES_MAX][COLUMNS] = { 0 }, peak = 0;
	int nines = 1;

	for (size_t i = 0; i < count; i++) {
		fill_columns(&axis, &series[i], columns[i]);
		for (size_t column = 0; column < COLUMNS; column++)
			peak = fmax(peak, columns[i][column]);
		while (nines < NINES_MAX && (double)series[i].row->histogram.count > pow(10, nines))
			nines++;
	}
	fputs("<svg viewBox=\"0 0 600 132\" role=img aria-label=\"histogram and percentiles\">",
	      out);
	draw_axes(out, &axis, nines);
	for (size_t i = 0; i < count; i++) {
		draw_area(out, i, columns[i], peak);
		draw_curve(out, i, &axis, &series[i], nines);
	}
	fputs("</svg>\n", out);
}
