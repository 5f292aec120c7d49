/* A report as a page. For each entry: what costs most, where that goes, how it varies, and why. */
#include <stdlib.h>

#include "common/report/sections.h"
#include "ctl/html/figure.h"
#include "ctl/html/heat.h"
#include "ctl/html/page.h"

struct page {
	struct table table; /* first, so that an entry's writer can find the rest */
	const struct snapshot *snapshot;
};

static bool write_plot(FILE *out, const struct ranked *ranked,
		       const struct percentiles *percentiles, const struct timeline *timeline)
{
	bool whole = html_begin_plot(out, "", ranked->row);

	for (size_t i = 0; i < percentiles->count; i++) {
		fprintf(out, " &middot; %s ", format_percentile(percentiles->ranks[i]).text);
		html_text(out, ranked_percentile(ranked, percentiles->ranks[i]).text);
	}
	whole &= html_charts(out, &(struct html_series){ ranked->row, ranked->subtracted }, 1);
	html_heat_map(out, timeline, ranked->row);
	html_end_plot(out);
	return whole;
}

static bool write_plots(FILE *out, const struct snapshot *snapshot, const struct ranking *ranking)
{
	struct timeline timeline;
	bool whole = timeline_make(&timeline, snapshot, ranking->entry), begun = false;

	for (size_t i = 0; whole && i < ranking->count; i++) {
		if (!ranking->rows[i].row->histogram.count)
			continue;
		fputs(begun ? "" : "<h3>Distributions</h3>\n<div class=plots>\n", out);
		begun = true;
		whole = write_plot(out, &ranking->rows[i], summary_percentiles(ranking), &timeline);
	}
	fputs(begun ? "</div>\n" : "", out);
	free(timeline.rows);
	return whole;
}

/* Its heading has begun the section. */
static void write_entry(struct table *table, const struct ranking *ranking,
			const struct report_options *options)
{
	FILE *out = table->out;

	(void)options;
	section_summary(table, ranking);
	if (ranking->entry->paths.count) {
		fputs("<h3>Where the time goes</h3>\n", out);
		table->out_of_memory |= !html_flames(
			out,
			&(struct html_flames){ .program = "", .rankings = ranking, .count = 1 });
	}
	table->out_of_memory |= !write_plots(out, ((struct page *)table)->snapshot, ranking);
	fputs("<h3>Details</h3>\n", out);
	section_details(table, ranking);
	fputs("</section>\n", out);
}

int report_html(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	struct page page = { { .out = out, .render = html_render_table }, snapshot };
	struct formatted title =
		format_join("cyclestat, ", format_time_of_day(snapshot->time_ns).text);

	html_begin_page(out, snapshot->time_ns ? title.text : "cyclestat");
	fputs(snapshot->entry_count ? "<nav></nav>\n" : "<p>Nothing was recorded.</p>\n", out);

	int error = report_entries(&page.table, snapshot, options, write_entry);

	html_end_page(out);
	return error ?: stream_finish(out);
}
