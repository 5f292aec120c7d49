/* A report as a page. For each entry: what costs most, where that goes, how it varies, and why. */
#include <stdlib.h>
#include <string.h>

#include "common/report/open.h"
#include "ctl/html/calls.h"
#include "ctl/html/figure.h"
#include "ctl/html/heat.h"
#include "ctl/html/page.h"

struct page {
	struct table table; /* first, so that an entry's writer can find the rest */
	const struct snapshot *snapshot;
};

static bool write_plot(FILE *out, const struct ranked *ranked,
		       const struct percentiles *percentiles, const struct sliced_rows *history)
{
	bool whole = html_begin_figure(out, "plot", "", ranked->row);

	for (size_t i = 0; i < percentiles->count; i++) {
		fprintf(out, " &middot; %s ", format_percentile(percentiles->ranks[i]).text);
		html_text(out, ranked_percentile(ranked, percentiles->ranks[i]).text);
	}
	whole &= html_charts(out, &(struct html_series){ ranked->row, ranked->subtracted }, 1);
	html_heat_map(out, history, ranked->row);
	html_end_figure(out);
	return whole;
}

static bool write_plots(FILE *out, const struct snapshot *snapshot, const struct ranking *ranking)
{
	struct sliced_rows history;
	bool whole = sliced_rows_make(&history, snapshot, ranking->entry), begun = false;

	for (size_t i = 0; whole && i < ranking->count; i++) {
		if (!ranking->rows[i].row->histogram.count)
			continue;
		fputs(begun ? "" : "<h3>Distributions</h3>\n<div class=plots>\n", out);
		begun = true;
		whole = write_plot(out, &ranking->rows[i], summary_percentiles(ranking), &history);
	}
	fputs(begun ? "</div>\n" : "", out);
	free(history.rows);
	return whole;
}

static int order_by_share(const void *a, const void *b)
{
	const struct ranked *first = a, *second = b;

	return (first->share < second->share) - (first->share > second->share) ?:
		       compare_u64(second->time_open, first->time_open) ?:
		       row_compare(first->row, second->row);
}

/* Of one clock's rows. By total, the page would lead with callers that cost nothing themselves. */
static void rank_by_share(struct ranked *rows, size_t count)
{
	const struct ranked last = rows[count - 1];
	double cumulative = 0;

	qsort(rows, count, sizeof(*rows), order_by_share);
	for (size_t i = 0; i < count; i++) {
		if (rows[i].cumulative >= 0)
			rows[i].cumulative = cumulative += rows[i].share;
		rows[i].ends_clock = i == count - 1;
		rows[i].unscoped = rows[i].ends_clock ? last.unscoped : 0;
		rows[i].unscoped_share = rows[i].ends_clock ? last.unscoped_share : 0;
	}
}

static const char *classify_open_scope(const char *remark)
{
	return !strcmp(remark, "overdue") ? "bad" : NULL;
}

static void render_open_calls(const struct table *table)
{
	html_render_fixed(table, classify_open_scope);
}

/* A hang or a crash is in no histogram, and matters more than any. */
static void write_open_calls(struct table *table, const struct ranking *ranking,
			     const struct report_options *options)
{
	fputs("<div class=open>", table->out);
	table->render = render_open_calls;
	section_open(table, ranking, options);
	table->render = html_render_table;
	fputs("</div>\n", table->out);
}

/* Its heading has begun the section. */
static void write_parts(struct table *table, const struct ranking *ranking)
{
	FILE *out = table->out;

	section_summary(table, ranking);
	if (ranking->entry->paths.count) {
		fputs("<h3>Where the time goes</h3>\n", out);
		table->out_of_memory |= !html_flames(
			out,
			&(struct html_flames){ .program = "", .rankings = ranking, .count = 1 });
	}
	table->out_of_memory |= !write_plots(out, ((struct page *)table)->snapshot, ranking);
	table->out_of_memory |= !html_slow_calls(out, ranking->entry);
	fputs("<h3>Details</h3>\n", out);
	section_details(table, ranking);
	fputs("</section>\n", out);
}

static void write_entry(struct table *table, const struct ranking *by_total,
			const struct report_options *options)
{
	struct ranking ranking = *by_total;

	write_open_calls(table, by_total, options);
	ranking.rows = calloc(ranking.count + 1, sizeof(*ranking.rows));
	table->out_of_memory |= !ranking.rows;
	if (!ranking.rows)
		return;
	memcpy(ranking.rows, by_total->rows, ranking.count * sizeof(*ranking.rows));
	for (size_t start = 0, i = 0; i < ranking.count; i++) {
		if (!ranking.rows[i].ends_clock)
			continue;
		rank_by_share(ranking.rows + start, i + 1 - start);
		start = i + 1;
	}
	write_parts(table, &ranking);
	free(ranking.rows);
}

int report_html(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	struct page page = { { .out = out, .render = html_render_table }, snapshot };
	struct report_options own_options = *options;
	struct formatted title =
		format_join("cyclestat, ", format_time_of_day(snapshot->time_ns).text);

	own_options.epilogue = NULL;
	html_begin_page(out, snapshot->time_ns ? title.text : "cyclestat");
	fputs(snapshot->entry_count ? "<nav></nav>\n" : "<p>Nothing was recorded.</p>\n", out);

	int error = report_entries(&page.table, snapshot, &own_options, write_entry);

	html_end_page(out);
	return error ?: stream_finish(out);
}
