/* The table report as a page, with each stat's histogram and percentile curve. */
#include "common/html.h"
#include "common/sections.h"

static bool draw_stat(FILE *out, const struct ranked *ranked)
{
	const struct row *row = ranked->row;
	bool whole = true;

	fputs("<figure><figcaption><b>", out);
	whole &= html_name(out, row->name);
	fputs("</b> ", out);
	whole &= html_name(out, row_measure(row) ?: "");
	fputs(" &middot; p50 ", out);
	html_text(out, ranked_quantile(ranked, 500).text);
	fputs(" &middot; p99 ", out);
	html_text(out, ranked_quantile(ranked, 990).text);
	fputs("</figcaption>\n", out);
	html_draw(out, &(struct html_series){ row, ranked->subtracted }, 1);
	fputs("</figure>\n", out);
	return whole;
}

static void write_entry(struct grid *grid, const struct ranking *ranking,
			const struct report_options *options)
{
	(void)options;
	section_summary(grid, ranking);
	fputs("<div class=plots>\n", grid->out);
	for (size_t i = 0; i < ranking->count; i++)
		if (ranking->rows[i].row->histogram.count &&
		    !draw_stat(grid->out, &ranking->rows[i]))
			grid->out_of_memory = true;
	fputs("</div>\n", grid->out);
	section_details(grid, ranking);
}

int report_html(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	struct grid grid = { .out = out, .render = html_render_grid };
	struct figure title =
		figure_join("cyclestat, ", figure_time_of_day(snapshot->time_ns).text);

	html_begin_page(out, snapshot->time_ns ? title.text : "cyclestat");
	if (!snapshot->entry_count)
		fputs("<p>Nothing was recorded.</p>\n", out);

	int error = report_entries(&grid, snapshot, options, write_entry);

	html_end_page(out);
	return error ?: stream_finish(out);
}
