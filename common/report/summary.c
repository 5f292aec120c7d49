/* The default report: for each entry, a heading, the ranked summary and the details. */
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"
#include "common/report/sections.h"

static void add_fact(struct table *table, const char *before, const char *fact, const char *after)
{
	table_append(table, before);
	table_append(table, fact);
	table_append(table, after);
}

void section_heading(struct table *table, const struct entry *entry, uint64_t interval_ns)
{
	table_begin(table, "<");
	table->is_title = true;
	table_name(table, entry->name);
	if (entry->pid)
		add_fact(table, ": pid ", format_integer(entry->pid).text, "");
	else
		add_fact(table, ": ", format_count(entry->processes).text,
			 entry->processes == 1 ? " process" : " processes");
	if (entry->ns_pid)
		add_fact(table, " (", format_integer(entry->ns_pid).text, " in its namespace)");
	add_fact(table, ", uid ", format_integer(entry->uid).text, "");
	if (entry->service)
		add_fact(table, ", ", entry->service, "");
	if (entry->run)
		add_fact(table, ", run ", format_integer(entry->run).text, "");
	table_append(table, entry->running ? ", running" : ", exited");
	if (interval_ns)
		add_fact(table, ", a window of ", format_ns((double)interval_ns).text, "");
	else if (entry->wall_ns)
		add_fact(table, ", ", format_ns((double)entry->wall_ns).text, " in all");
	if (!entry->row_count)
		table_append(table, ", no stats");
	table_end(table);
}

/* Empty, unless a call spends more time off the CPU than on it. */
static struct formatted off_cpu_remark(const struct row *row)
{
	const struct off_cpu *off = &row->off_cpu;

	if (!row_is_watched(row) || !off->off_ns)
		return format_join("", "");

	uint64_t calls = row->histogram.count - row->unwatched;
	uint64_t most = max_u64(off->wait_ns, off->sleep_ns);
	double off_per_call = (double)off->off_ns / (double)calls;
	/* Cycles cannot be compared with time, so there the guess is from the switches. */
	bool mostly_off = off->switches > calls / 2;

	if (row_has_rate(row))
		mostly_off = off_per_call * (row->clock == CLK_TICKS ? 2 : 1) >
			     row_ns(row, histogram_mean(&row->histogram));
	if (!mostly_off)
		return format_join("", "");
	if (most < off->off_ns / 2)
		return format_join(format_ns(off_per_call).text, " off CPU");
	return format_join(format_ns((double)most / (double)calls).text,
			   most == off->sleep_ns ? " asleep" : " waiting");
}

static struct formatted probe_cost(const struct row *row)
{
	if (!row->probe_cost || !row->histogram.count)
		return format_join("", "");
	return format_sample(row, (double)row->probe_cost / (double)row->histogram.count);
}

/* A counter that stops is likeliest to stop in a long region, so even a few such drops skew a row.
 */
static void add_loss(struct table *table, const struct row *row)
{
	uint64_t lost = 0;

	for (size_t i = 0; i < DROP_COUNT; i++)
		lost = saturating_add(lost, row->dropped[i]);
	if (row->dropped[DROP_NOT_COUNTING] ||
	    lost > saturating_add(row->histogram.count, lost) / 100)
		add_fact(table, ", ", format_count(lost).text, " dropped");
	if (row->is_partial)
		table_append(table, ", partial");
	if (row->ends_at_jump)
		table_append(table, ", ends at a jump");
}

static void add_share(struct table *table, double share)
{
	table_text(table, share < 0 ? "" : format_percent(share).text);
}

const struct percentiles *summary_percentiles(const struct ranking *ranking)
{
	static const struct percentiles usual = { { PERCENTILE(50), PERCENTILE(99) }, 2 };

	return ranking->percentiles.count ? &ranking->percentiles : &usual;
}

/* The percentiles' headings go between the others. */
static void begin_summary(struct table *table, const char *before,
			  const struct percentiles *percentiles, const char *after)
{
	char headings[256], *end = stpcpy(headings, before);

	for (size_t i = 0; i < percentiles->count; i++)
		end = stpcpy(stpcpy(end, format_percentile(percentiles->ranks[i]).text), "|");
	stpcpy(end, after);
	table_begin(table, headings);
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

static void add_unscoped(struct table *table, const struct ranked *last, size_t percentile_count,
			 bool with_self)
{
	table_text(table, "(in no scope)");
	table_skip(table, 1);
	add_share(table, last->unscoped_share);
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

		with_self |= ranked->row->has_self && ranked->self != ranked->total;
		summable += ranked->cumulative >= 0;
	}
	begin_summary(table, "<stat|count|share|cum.|mean|", percentiles,
		      "max|total|self|probes|<clock|?<per call");
	for (size_t i = 0; i < count; i++) {
		const struct ranked *ranked = &ranking->rows[i];
		const struct row *row = ranked->row;

		table_name(table, row->name);
		table_number(table, format_count(row->histogram.count));
		table_text(table, ranked->share < 0 ? "-" : format_percent(ranked->share).text);
		add_share(table, summable > ranking->clock_count + 1 ? ranked->cumulative : -1);
		add_distribution(table, ranked, percentiles);
		if (with_self && row->has_self)
			table_number(table, format_sample(row, (double)ranked->self));
		else
			table_skip(table, 1);
		table_number(table, probe_cost(row));
		table_text(table, row_measure(row) ?: "-");
		add_loss(table, row);
		table_number(table, off_cpu_remark(row));
		if (ranked->unscoped)
			add_unscoped(table, ranked, percentiles->count, with_self);
	}
	table_end(table);
}

static void print_values(struct table *table, const struct ranking *ranking)
{
	const struct percentiles *percentiles = summary_percentiles(ranking);

	begin_summary(table, "<values|count|min|mean|", percentiles, "max|total|<unit");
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

static void print_failure(struct table *table, const struct failure *failure)
{
	table_begin(table, "<");
	table_text(table, "Incomplete: ");
	add_fact(table, "", format_failure(failure).text, ".");
	table_end(table);
}

int report_entries(struct table *table, const struct snapshot *snapshot,
		   const struct report_options *options, entry_writer *write)
{
	if (is_failure(&snapshot->failure))
		print_failure(table, &snapshot->failure);
	for (size_t i = 0; i < snapshot->entry_count && !ferror(table->out); i++) {
		struct ranking ranking;

		if (ranking_make(&ranking, &snapshot->entries[i], options->subtract_overhead)) {
			table->out_of_memory = true;
			break;
		}
		ranking.percentiles = options->percentiles;
		section_heading(table, ranking.entry, snapshot->interval_ns);
		write(table, &ranking, options);
		free(ranking.rows);
	}
	return table_finish(table);
}

static void write_tables(struct table *table, const struct ranking *ranking,
			 const struct report_options *options)
{
	(void)options;
	section_summary(table, ranking);
	section_details(table, ranking);
}

int report_table(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	return report_entries(&(struct table){ .out = out }, snapshot, options, write_tables);
}
