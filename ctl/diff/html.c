/* A comparison as a page: the table, then each stat's old and new samples over each other. */
#include "ctl/html/page.h"

#include <string.h>

#include "common/report/ranking.h"
#include "ctl/diff/writers.h"

static const char *verdict_class(enum verdict verdict)
{
	if (verdict == VERDICT_IMPROVED)
		return "good";
	return verdict <= VERDICT_REGRESSED ? "bad" : NULL;
}

static const char *classify_row(const char *verdict_cell)
{
	for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
		if (!strncmp(verdict_cell, verdict_names[verdict], strlen(verdict_names[verdict])))
			return verdict_class(verdict);
	return NULL;
}

static void render_table(const struct table *table)
{
	html_render_classified(table, classify_row);
}

/* False if out of memory. */
static bool write_side(FILE *out, const struct comparison *comparison, enum side_id id)
{
	uint64_t time_ns = comparison->snapshots[id].time_ns;

	fprintf(out, "<p><span class=s%u>&#9632; %s</span> <code>", id, side_names[id]);

	bool whole = html_name(out, comparison->names[id]);

	fputs("</code>", out);
	if (time_ns)
		html_text(out, format_join(", ", format_time_of_day(time_ns).text).text);
	fputs("</p>\n", out);
	return whole;
}

/* It is also the legend: each side's value has the colour of its histogram. */
static bool write_caption(FILE *out, const struct change *change)
{
	const struct figure *cost = change->figures;

	fputs("<figcaption>", out);

	bool whole = html_name(out, change->program);

	fputs(" <b>", out);
	whole &= html_name(out, change->row->name);
	fputs("</b> ", out);
	whole &= html_name(out, row_measure(change->row) ?: "");
	fprintf(out, " &middot; %s", measure_name(&cost->measure).text);
	if (cost->measure.per_unit) {
		fputc('/', out);
		whole &= html_name(out, change->row->unit ?: "unit");
	}
	for (enum side_id id = OLD; id < SIDE_COUNT; id++)
		fprintf(out, " <span class=s%u>&#9632; %s %s</span>", id, side_names[id],
			format_compared(change, cost, id).text);
	fprintf(out, " &middot; <span class=\"%s\">%s %s</span></figcaption>\n",
		verdict_class(cost->verdict) ?: "", format_change(cost->ratio).text,
		verdict_names[cost->verdict]);
	return whole;
}

/* False if out of memory. */
static bool draw_change(FILE *out, const struct change *change)
{
	struct row rows[SIDE_COUNT];
	struct html_series series[SIDE_COUNT] = { { .row = &rows[OLD] }, { .row = &rows[NEW] } };
	bool whole = true;

	for (enum side_id id = OLD; id < SIDE_COUNT; id++)
		whole &= !merge_readings(&rows[id], change->sides[id].readings,
					 change->sides[id].reading_count);
	if (whole) {
		fputs("<figure>", out);
		whole = write_caption(out, change);
		html_draw(out, series, SIDE_COUNT);
		fputs("</figure>\n", out);
	}
	row_clear(&rows[OLD]);
	row_clear(&rows[NEW]);
	return whole;
}

int comparison_html(FILE *out, const struct comparison *comparison)
{
	static const char *const classes[OUTCOME_COUNT] = { "good", "", "bad", "bad" };
	struct table table = { .out = out, .render = render_table };

	html_begin_page(out, "cyclestat diff");
	for (enum side_id id = OLD; id < SIDE_COUNT; id++)
		table.out_of_memory |= !write_side(out, comparison, id);
	fprintf(out, "<p class=\"%s\"><b>", classes[comparison_outcome(comparison)]);
	describe_outcome(out, comparison);
	fputs("</b></p>\n<p>", out);
	describe_method(out, comparison);
	fputs("</p>\n", out);
	fill_table(&table, comparison);
	fputs("<div class=plots>\n", out);
	for (size_t i = 0; i < comparison->change_count; i++) {
		const struct change *change = &comparison->changes[i];

		if (change_has_both_sides(change) && row_has_histogram(change->row))
			table.out_of_memory |= !draw_change(out, change);
	}
	fputs("</div>\n", out);
	html_end_page(out);
	return table_finish(&table);
}
