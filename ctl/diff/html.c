/* A comparison as a page: the table, then each stat's old and new samples over each other. */
#include "ctl/html/page.h"

#include "common/report/ranking.h"
#include "ctl/diff/judge.h"
#include "ctl/diff/writers.h"

static const char *verdict_class(enum verdict verdict)
{
	if (verdict == VERDICT_IMPROVED)
		return "good";
	return verdict <= VERDICT_REGRESSED ? "bad" : "";
}

/* It is also the legend: each side's value has the colour of its histogram. */
static bool write_caption(FILE *out, const struct change *change)
{
	fputs("<figcaption>", out);

	bool whole = html_name(out, change->program);

	fputs(" <b>", out);
	whole &= html_name(out, change->row->name);
	fputs("</b> ", out);
	whole &= html_name(out, row_measure(change->row) ?: "");
	fprintf(out, " &middot; %s", statistic_names[change->statistic]);
	for (enum side_id id = OLD; id < SIDE_COUNT; id++)
		fprintf(out, " <span class=s%u>&#9632; %s %s</span>", id, side_names[id],
			format_compared(change, change->sides[id].value).text);
	fprintf(out, " &middot; <span class=\"%s\">%s %s</span></figcaption>\n",
		verdict_class(change->verdict), format_change(change->ratio).text,
		verdict_names[change->verdict]);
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
	struct table table = { .out = out, .render = html_render_table };

	html_begin_page(out, "cyclestat diff");
	fprintf(out, "<p class=%s><b>",
		comparison_outcome(comparison) == OUTCOME_PASS ? "good" : "bad");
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
