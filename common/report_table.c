/* The default report: for each entry, a heading, the ranked summary and the details. */
#include <stdlib.h>

#include "common/saturate.h"
#include "common/sections.h"

static void add_fact(struct grid *grid, const char *before, const char *fact, const char *after)
{
	grid_append(grid, before);
	grid_append(grid, fact);
	grid_append(grid, after);
}

void section_heading(struct grid *grid, const struct entry *entry, uint64_t interval_ns)
{
	grid_begin(grid, "<");
	grid->is_title = true;
	grid_name(grid, entry->name);
	if (entry->pid)
		add_fact(grid, ": pid ", figure_integer(entry->pid).text, "");
	else
		add_fact(grid, ": ", figure_count(entry->processes).text,
			 entry->processes == 1 ? " process" : " processes");
	if (entry->ns_pid)
		add_fact(grid, " (", figure_integer(entry->ns_pid).text, " in its namespace)");
	add_fact(grid, ", uid ", figure_integer(entry->uid).text, "");
	if (entry->service)
		add_fact(grid, ", ", entry->service, "");
	if (entry->run)
		add_fact(grid, ", run ", figure_integer(entry->run).text, "");
	grid_append(grid, entry->running ? ", running" : ", exited");
	if (interval_ns)
		add_fact(grid, ", a window of ", figure_ns((double)interval_ns).text, "");
	else if (entry->wall_ns)
		add_fact(grid, ", ", figure_ns((double)entry->wall_ns).text, " in all");
	if (!entry->row_count)
		grid_append(grid, ", no stats");
	grid_end(grid);
}

/* If a call spends more time off the CPU than on it. The details have the rest. */
static struct figure off_cpu_remark(const struct row *row)
{
	const struct off_cpu *off = &row->off_cpu;

	if (!row_is_watched(row) || !off->off_ns)
		return figure_join("", "");

	uint64_t calls = row->histogram.count - row->unwatched;
	uint64_t most = max_u64(off->wait_ns, off->sleep_ns);
	double off_per_call = (double)off->off_ns / (double)calls;
	bool mostly_off = off->switches > calls / 2; /* all that can be known beside cycles */

	if (row_has_rate(row))
		mostly_off = off_per_call * (row->clock == CLK_TICKS ? 2 : 1) >
			     row_ns(row, histogram_mean(&row->histogram));
	if (!mostly_off)
		return figure_join("", "");
	if (most < off->off_ns / 2)
		return figure_join(figure_ns(off_per_call).text, " off CPU");
	return figure_join(figure_ns((double)most / (double)calls).text,
			   most == off->sleep_ns ? " asleep" : " waiting");
}

static struct figure probe_cost(const struct row *row)
{
	if (!row->probe_cost || !row->histogram.count)
		return figure_join("", "");
	return figure_sample(row, (double)row->probe_cost / (double)row->histogram.count);
}

static void add_share(struct grid *grid, double share)
{
	grid_text(grid, share < 0 ? "" : figure_percent(share).text);
}

static void add_distribution(struct grid *grid, const struct ranked *ranked)
{
	if (!ranked->row->histogram.count) {
		for (int i = 0; i < 5; i++)
			grid_text(grid, "-");
		return;
	}
	grid_figure(grid, ranked_figure(ranked, ranked_mean(ranked)));
	grid_figure(grid, ranked_quantile(ranked, 500));
	grid_figure(grid, ranked_quantile(ranked, 990));
	grid_figure(grid, ranked_sample(ranked, ranked->row->histogram.max));
	grid_figure(grid, ranked_total(ranked));
}

static void add_unscoped(struct grid *grid, const struct ranked *last, bool with_self)
{
	grid_text(grid, "(in no scope)");
	grid_skip(grid, 1);
	add_share(grid, last->unscoped_share);
	grid_skip(grid, 5 + with_self);
	grid_figure(grid, figure_sample(last->row, (double)last->unscoped));
	grid_skip(grid, 1 + !with_self);
	grid_text(grid, clock_names[last->row->clock]);
	grid_skip(grid, 1);
}

static void print_times(struct grid *grid, const struct ranking *ranking)
{
	size_t count = 0, summable = 0;
	bool with_self = false;

	for (; count < ranking->count && ranking->rows[count].row->kind == KIND_TIME; count++) {
		const struct ranked *ranked = &ranking->rows[count];

		with_self |= ranked->row->has_self && ranked->self != ranked->total;
		summable += ranked->cumulative >= 0;
	}
	grid_begin(grid,
		   "<stat|count|share|cum.|mean|p50|p99|max|total|self|probes|<clock|?<per call");
	for (size_t i = 0; i < count; i++) {
		const struct ranked *ranked = &ranking->rows[i];
		const struct row *row = ranked->row;

		grid_name(grid, row->name);
		grid_figure(grid, figure_count(row->histogram.count));
		grid_text(grid, ranked->share < 0 ? "-" : figure_percent(ranked->share).text);
		add_share(grid, summable > ranking->clock_count + 1 ? ranked->cumulative : -1);
		add_distribution(grid, ranked);
		if (with_self && row->has_self)
			grid_figure(grid, figure_sample(row, (double)ranked->self));
		else
			grid_skip(grid, 1);
		grid_figure(grid, probe_cost(row));
		grid_text(grid, row_measure(row) ?: "-");
		grid_figure(grid, off_cpu_remark(row));
		if (ranked->unscoped)
			add_unscoped(grid, ranked, with_self);
	}
	grid_end(grid);
}

static void print_values(struct grid *grid, const struct ranking *ranking)
{
	grid_begin(grid, "<values|count|min|mean|p50|p99|max|total|<unit");
	for (size_t i = 0; i < ranking->count; i++) {
		const struct ranked *ranked = &ranking->rows[i];
		const struct histogram *histogram = &ranked->row->histogram;

		if (ranked->row->kind != KIND_VALUES)
			continue;
		grid_name(grid, ranked->row->name);
		grid_figure(grid, figure_count(histogram->count));
		grid_text(grid,
			  histogram->count ? ranked_sample(ranked, histogram->min).text : "-");
		add_distribution(grid, ranked);
		grid_name(grid, ranked->row->unit);
	}
	grid_end(grid);
}

void section_summary(struct grid *grid, const struct ranking *ranking)
{
	print_times(grid, ranking);
	print_values(grid, ranking);
}

int report_entries(struct grid *grid, const struct snapshot *snapshot,
		   const struct report_options *options, entry_writer *write)
{
	for (size_t i = 0; i < snapshot->entry_count && !ferror(grid->out); i++) {
		struct ranking ranking;

		if (ranking_make(&ranking, &snapshot->entries[i], options->subtract_overhead)) {
			grid->out_of_memory = true;
			break;
		}
		section_heading(grid, ranking.entry, snapshot->interval_ns);
		write(grid, &ranking, options);
		free(ranking.rows);
	}
	return grid_finish(grid);
}

static void write_tables(struct grid *grid, const struct ranking *ranking,
			 const struct report_options *options)
{
	(void)options;
	section_summary(grid, ranking);
	section_details(grid, ranking);
}

int report_table(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	return report_entries(&(struct grid){ .out = out }, snapshot, options, write_tables);
}
