/* A comparison as a page: the table, the paths that changed, and old and new samples together. */
#include <stdlib.h>
#include <string.h>

#include "common/report/ranking.h"
#include "ctl/diff/writers.h"
#include "ctl/html/figure.h"
#include "ctl/html/page.h"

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
	bool whole = html_begin_figure(out, "plot", change->program, change->row);

	fprintf(out, " &middot; %s", measure_name(&cost->measure).text);
	if (cost->measure.per_unit) {
		fputc('/', out);
		whole &= html_name(out, change->row->unit ?: "unit");
	}
	for (enum side_id id = OLD; id < SIDE_COUNT; id++)
		fprintf(out, " <span class=s%u>&#9632; %s %s</span>", id, side_names[id],
			format_compared(change, cost, id).text);
	fprintf(out, " &middot; <span class=\"%s\">%s %s</span>",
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
		whole = write_caption(out, change);
		whole &= html_charts(out, series, SIDE_COUNT);
		html_end_figure(out);
	}
	row_clear(&rows[OLD]);
	row_clear(&rows[NEW]);
	return whole;
}

/* An entry with paths. */
struct source {
	const struct entry *entry;
	const char *program; /* as in a change */
	enum side_id side;
};

static int order_by_program(const void *a, const void *b)
{
	return strcmp(((const struct source *)a)->program, ((const struct source *)b)->program);
}

/* Pools one program's processes and runs, on each side. False if out of memory. */
static bool draw_paths(FILE *out, const struct source *sources, size_t count, double threshold)
{
	struct entry pooled[SIDE_COUNT] = { 0 };
	struct ranking rankings[SIDE_COUNT] = { 0 };
	struct html_flames flames = { sources->program, rankings, SIDE_COUNT, threshold };
	bool whole = true;

	for (size_t i = 0; whole && i < count; i++)
		whole = !entry_merge(&pooled[sources[i].side], sources[i].entry);
	for (enum side_id id = OLD; whole && id < SIDE_COUNT; id++)
		whole = !ranking_make(&rankings[id], &pooled[id], false);
	whole = whole && html_flames(out, &flames);
	for (enum side_id id = OLD; id < SIDE_COUNT; id++) {
		free(rankings[id].rows);
		entry_clear(&pooled[id]);
	}
	return whole;
}

/* False if out of memory. */
static bool draw_all_paths(FILE *out, const struct comparison *comparison)
{
	const struct snapshot *snapshots = comparison->snapshots;
	struct source *sources = calloc(snapshots[OLD].entry_count + snapshots[NEW].entry_count + 1,
					sizeof(*sources));
	size_t count = 0;
	bool whole = true;

	if (!sources)
		return false;
	for (enum side_id id = OLD; id < SIDE_COUNT; id++) {
		for (size_t i = 0; i < snapshots[id].entry_count; i++) {
			const struct entry *entry = &snapshots[id].entries[i];
			const char *program = comparison->by_program ? entry->name : "";

			if (entry->paths.count)
				sources[count++] = (struct source){ entry, program, id };
		}
	}
	if (count && sources[count - 1].side == NEW)
		fputs("<h3>Where it changed</h3>\n", out);
	qsort(sources, count, sizeof(*sources), order_by_program);
	for (size_t start = 0, end = 0; whole && start < count; start = end) {
		while (end < count && !order_by_program(&sources[start], &sources[end]))
			end++;
		whole = draw_paths(out, sources + start, end - start, comparison->gate.threshold);
	}
	free(sources);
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
	fputs("</p>\n<nav></nav>\n<section>\n", out);
	fill_table(&table, comparison);
	table.out_of_memory |= !draw_all_paths(out, comparison);
	fputs("<h3>Distributions</h3>\n<div class=plots>\n", out);
	for (size_t i = 0; i < comparison->change_count; i++) {
		const struct change *change = &comparison->changes[i];

		if (change_has_both_sides(change) && row_has_histogram(change->row))
			table.out_of_memory |= !draw_change(out, change);
	}
	fputs("</div></section>\n", out);
	html_end_page(out);
	return table_finish(&table);
}
