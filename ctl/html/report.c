/* The table report as a page, with each stat's histogram and percentile curve. */
#include "common/report/sections.h"
#include "ctl/html/page.h"

static bool draw_stat(FILE *out, const struct ranked *ranked, const struct percentiles *percentiles)
{
	const struct row *row = ranked->row;
	bool whole = true;

	fputs("<figure><figcaption><b>", out);
	whole &= html_name(out, row->name);
	fputs("</b> ", out);
	whole &= html_name(out, row_measure(row) ?: "");
	for (size_t i = 0; i < percentiles->count; i++) {
		fprintf(out, " &middot; %s ", format_percentile(percentiles->ranks[i]).text);
		html_text(out, ranked_percentile(ranked, percentiles->ranks[i]).text);
	}
	fputs("</figcaption>\n", out);
	html_draw(out, &(struct html_series){ row, ranked->subtracted }, 1);
	fputs("</figure>\n", out);
	return whole;
}

static void write_entry(struct table *table, const struct ranking *ranking,
			const struct report_options *options)
{
	(void)options;
	section_summary(table, ranking);
	fputs("<div class=plots>\n", table->out);
	for (size_t i = 0; i < ranking->count; i++)
		if (ranking->rows[i].row->histogram.count &&
		    !draw_stat(table->out, &ranking->rows[i], summary_percentiles(ranking)))
			table->out_of_memory = true;
	fputs("</div>\n", table->out);
	section_details(table, ranking);
}

int report_html(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	struct table table = { .out = out, .render = html_render_table };
	struct formatted title =
		format_join("cyclestat, ", format_time_of_day(snapshot->time_ns).text);

	html_begin_page(out, snapshot->time_ns ? title.text : "cyclestat");
	if (!snapshot->entry_count)
		fputs("<p>Nothing was recorded.</p>\n", out);

	int error = report_entries(&table, snapshot, options, write_entry);

	html_end_page(out);
	return error ?: stream_finish(out);
}
