/* The detailed report: for each entry, every stat in rank, and then the details. */
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"
#include "common/report/sections.h"

/* Empty, unless a call spends more time off the CPU than on it. */
static struct formatted off_cpu_remark(const struct row *row)
{
	const struct off_cpu *off = &row->off_cpu;

	if (!row_is_watched(row) || !off->off_ns)
		return format_join("", "");

	uint64_t calls = row->histogram.count - row->unwatched;
	double off_per_call = (double)off->off_ns / (double)calls;
	bool mostly_off = off_per_call * (row->clock == CLK_TICKS ? 2 : 1) >
			  row_rough_ns(row, histogram_mean(&row->histogram));

	/* That was a guess on cycles, so there a call that mostly switches counts too. */
	mostly_off |= !row_has_rate(row) && off->switches > calls / 2;
	return mostly_off ? format_off_cpu(off, calls) : format_join("", "");
}

static void add_distribution(struct table *table, const struct ranked *ranked,
			     const struct percentiles *percentiles)
{
	if (!ranked->row->histogram.count) {
		for (size_t i = 0; i < 3 + percentiles->count; i++)
			table_text(table, "-");
		return;
	}
	table_number(table, ranked_format(ranked, ranked_mean(ranked)));
	for (size_t i = 0; i < percentiles->count; i++)
		table_number(table, ranked_percentile(ranked, percentiles->ranks[i]));
	table_number(table, ranked_sample(ranked, ranked->row->histogram.max));
	table_number(table, ranked_total(ranked));
}

static void add_unscoped(struct table *table, const struct entry *entry, const struct ranked *last,
			 size_t percentile_count, bool with_self)
{
	table_text(table, unscoped_label(entry));
	table_skip(table, 1);
	table_share(table, last->unscoped_share);
	table_skip(table, 3 + percentile_count + with_self);
	table_number(table, format_sample(last->row, (double)last->unscoped));
	table_skip(table, 1 + !with_self);
	table_text(table, clock_names[last->row->clock]);
	table_skip(table, 1);
}

static void print_times(struct table *table, const struct ranking *ranking)
{
	const struct percentiles *percentiles = summary_percentiles(ranking);
	size_t count = 0, summable = 0;
	bool with_self = false;

	for (; count < ranking->count && ranking->rows[count].row->kind == KIND_TIME; count++) {
		const struct ranked *ranked = &ranking->rows[count];

		with_self |= ranked->row->has_self && ranked->self != ranked->time_open;
		summable += ranked->cumulative >= 0;
	}
	begin_with_percentiles(table, "<stat|count|share|cum.|mean|", percentiles,
			       "max|total|self|probes|<clock|?<per call");
	for (size_t i = 0; i < count; i++) {
		const struct ranked *ranked = &ranking->rows[i];
		const struct row *row = ranked->row;

		table_name(table, row->name);
		table_number(table, format_count(row->histogram.count));
		table_text(table, ranked->share < 0 ? "-" : format_percent(ranked->share).text);
		table_share(table, summable > ranking->clock_count + 1 ? ranked->cumulative : -1);
		add_distribution(table, ranked, percentiles);
		if (with_self && row->has_self)
			table_number(table, format_sample(row, (double)ranked->self));
		else
			table_skip(table, 1);
		table_number(table, row_probe_cost(row));
		table_text(table, row_measure(row) ?: "-");
		add_caveats(table, row);
		table_number(table, off_cpu_remark(row));
		if (ranked->unscoped)
			add_unscoped(table, ranking->entry, ranked, percentiles->count, with_self);
	}
	table_end(table);
}

static void print_values(struct table *table, const struct ranking *ranking)
{
	const struct percentiles *percentiles = summary_percentiles(ranking);

	begin_with_percentiles(table, "<values|count|min|mean|", percentiles, "max|total|<unit");
	for (size_t i = 0; i < ranking->count; i++) {
		const struct ranked *ranked = &ranking->rows[i];
		const struct histogram *histogram = &ranked->row->histogram;

		if (ranked->row->kind != KIND_VALUES)
			continue;
		table_name(table, ranked->row->name);
		table_number(table, format_count(histogram->count));
		table_text(table,
			   histogram->count ? ranked_sample(ranked, histogram->min).text : "-");
		add_distribution(table, ranked, percentiles);
		table_name(table, ranked->row->unit);
	}
	table_end(table);
}

void section_summary(struct table *table, const struct ranking *ranking)
{
	print_times(table, ranking);
	print_values(table, ranking);
}
