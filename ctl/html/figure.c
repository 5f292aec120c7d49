#include "ctl/html/figure.h"

#include "ctl/html/page.h"

void html_number(FILE *out, uint64_t number)
{
	char text[UINT64_DIGITS + 1] = " ";

	fwrite_unlocked(text, 1, (size_t)(put_digits(text + 1, number) - text), out);
}

void html_name_number(FILE *out, struct html_names *names, const char *name)
{
	uint32_t number =
		paths_add(&names->set, &(struct path){ .parent = NO_PATH, .stat = (char *)name });

	names->out_of_memory |= number == NO_PATH;
	html_number(out, number);
}

bool html_finish_names(FILE *out, struct html_names *names)
{
	bool whole = !names->out_of_memory;

	fputs("<ul hidden class=names>", out);
	for (size_t i = 0; i < names->set.count; i++) {
		fputs_unlocked("<li>", out);
		whole &= html_name(out, names->set.items[i].stat);
	}
	fputs("</ul>", out);
	paths_clear(&names->set);
	return whole;
}

void html_rate(FILE *out, const struct row *row)
{
	if (row_has_rate(row))
		fprintf(out, " data-ns-per-tick=%s", format_decimal(row_ns(row, 1), 9).text);
}

bool html_begin_caption(FILE *out, const char *program)
{
	fputs("<figcaption>", out);
	if (!*program)
		return true;
	fputs("<span class=program>", out);

	bool whole = html_name(out, program);

	fputs("</span> ", out);
	return whole;
}

bool html_begin_figure(FILE *out, const char *class, const char *program, const struct row *row)
{
	fprintf(out, "<figure class=%s data-clock=\"%s\">", class, row_clock_name(row) ?: "");

	bool whole = html_begin_caption(out, program);

	fputs("<b>", out);
	whole &= html_name(out, row->name);
	fputs("</b> ", out);
	return html_name(out, row_measure(row) ?: "") && whole;
}

/*
 * For each bin: the gap after the last, its width less one, and its count. They are the bin's own
 * bounds, since one cut short by min or max would be drawn too tall.
 */
static void write_bins(FILE *out, const struct histogram *histogram)
{
	struct layout layout = histogram->layout;
	bool overflows = false;
	uint64_t next = 0;

	fputs(" data-bins=\"", out);
	for (size_t i = 0; i < histogram->bin_count; i++) {
		uint32_t index = histogram->bins[i].index;
		uint64_t low = layout_bin_low(layout, index), high = layout_bin_high(layout, index);

		overflows = layout.nbins && index == layout.nbins;
		html_number(out, low - next);
		html_number(out, high - low);
		html_number(out, histogram->bins[i].count);
		next = high + 1;
	}
	fputs(overflows ? "\" data-overflows" : "\"", out);
}

static bool write_series(FILE *out, const struct html_series *series)
{
	const struct histogram *histogram = &series->row->histogram;

	fputs("<data hidden data-unit=\"", out);

	bool whole = html_name(out, row_sample_unit(series->row) ?: "");

	fprintf(out, "\" data-subtracted=%s data-extremes=\"%s %s\"",
		format_integer(series->subtracted).text, format_integer(histogram->min).text,
		format_integer(histogram->max).text);
	html_rate(out, series->row);
	write_bins(out, histogram);
	fputs("></data>", out);
	return whole;
}

bool html_charts(FILE *out, const struct html_series *series, size_t count)
{
	bool whole = true;

	fputs("</figcaption>\n", out);
	for (size_t i = 0; i < count; i++)
		whole &= write_series(out, &series[i]);
	fputs("<div class=charts></div>", out);
	return whole;
}

void html_end_figure(FILE *out)
{
	fputs("</figure>\n", out);
}
