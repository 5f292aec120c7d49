/* What follows the summary. Each function adds a stat's rows, if it has any, to one table. */
#include "common/base/saturate.h"
#include "common/codec/call_tree.h"
#include "common/report/sections.h"

#define UNKNOWN "unknown"

/* The first two cells of a row about a time. */
static void add_stat(struct table *table, const struct ranking *ranking, const struct row *row)
{
	table_name(table, row->name);
	table_text(table, ranking->clock_count > 1 && row->clock ? clock_names[row->clock] : "");
}

/* Two cells: the time waiting and the time asleep, each divided by `calls`. */
static void add_split(struct table *table, const struct off_cpu *off, bool watched, uint64_t calls)
{
	bool known = watched && off_cpu_is_split(off);

	table_text(table, known ? format_ns((double)off->wait_ns / (double)calls).text : UNKNOWN);
	table_text(table, known ? format_ns((double)off->sleep_ns / (double)calls).text : UNKNOWN);
}

/* Empty, unless only some of the samples were measured. */
static void add_coverage(struct table *table, uint64_t measured, uint64_t count)
{
	table_text(table, measured < count ? format_count(measured).text : "");
}

/* `off` is the row's time off the CPU, with that of a recursive call counted once. */
static void add_off_cpu(struct table *table, const struct ranking *ranking, const struct row *row,
			const struct off_cpu *off)
{
	uint64_t calls = saturating_sub(row->histogram.count, row->unwatched);
	uint64_t either = off_cpu_either_ns(off);

	if (row->kind != KIND_TIME || !(off->switches || off->off_ns || row->unwatched))
		return;
	add_stat(table, ranking, row);
	table_text(table, calls ? format_count(off->switches).text : UNKNOWN);
	add_split(table, off, calls, 1);
	table_text(table, calls && either ? format_ns((double)either).text : "");
	if (calls && off_cpu_is_split(&row->off_cpu))
		add_split(table, &row->off_cpu, true, calls);
	else
		table_skip(table, 2);
	add_coverage(table, calls ?: row->histogram.count, row->histogram.count);
}

/* A row counts a recursive call's sleep again in each call around it. Its paths do not. */
static void print_off_cpu(struct table *table, const struct ranking *ranking)
{
	const struct paths *paths = &ranking->entry->paths;
	struct paths by_stat = { 0 };

	for (size_t i = 0; i < paths->count; i++) {
		struct path path = paths->items[i];

		path.parent = NO_PATH;
		table->out_of_memory |= paths_add(&by_stat, &path) == NO_PATH;
	}
	table_begin(table, "<off the CPU|<clock|switches|waiting|asleep|either|waiting/call|"
			   "asleep/call|calls seen");
	for (size_t i = 0; i < ranking->count; i++) {
		const struct row *row = ranking->rows[i].row;
		uint32_t stat = paths_find(&by_stat, NO_PATH, row->name, row->clock);
		bool by_paths = row->recursive && stat < by_stat.count;

		add_off_cpu(table, ranking, row,
			    by_paths ? &by_stat.items[stat].totals.off_cpu : &row->off_cpu);
	}
	table_end(table);
	paths_clear(&by_stat);
}

static void add_outliers(struct table *table, const struct ranking *ranking,
			 const struct ranked *ranked)
{
	const struct row *row = ranked->row;

	if (!row->histogram.count)
		return;

	struct moments trimmed = ranked_trimmed(ranked);
	bool below_step = trimmed.deviation < 2 * trimmed.error; /* half a bin each way */

	if (trimmed.count == row->histogram.count)
		return;
	add_stat(table, ranking, row);
	table_number(table, ranked_sample(ranked, row->histogram.min));
	table_number(table, ranked_format(ranked, trimmed.mean));
	table_number(table, format_join(below_step ? "~" : "",
					format_sample(row, trimmed.deviation).text));
	table_number(table, format_count(row->histogram.count - trimmed.count));
}

/* 0 if it is unknown. */
static uint64_t elapsed_ns_of(const struct row *row, const struct slowest *slowest)
{
	if (!row_has_rate(row) || (row->clock != CLK_TICKS && !slowest->watched))
		return 0;
	return saturating_add(saturating_round(row_ns(row, (double)slowest->value)),
			      row->clock == CLK_TICKS ? 0 : slowest->off_cpu.off_ns);
}

/*
 * A row's own slowest sample is the greatest on its clock, which may not count sleep. So a longer
 * slow call takes its place. Gives the elapsed time, or 0 if another call may have been longer.
 */
static uint64_t find_slowest(const struct row *row, struct slowest *slowest)
{
	uint64_t elapsed_ns = elapsed_ns_of(row, &row->slowest);
	const struct slow_call *call = row->slow.count ? row->slow.items[0] : NULL;
	struct call_tree tree;

	*slowest = row->slowest;
	if (!call || call->elapsed_ns <= elapsed_ns || call_tree_unpack(&tree, call)) {
		uint64_t others_off_ns =
			saturating_sub(row->off_cpu.off_ns, slowest->off_cpu.off_ns);

		return call || row->clock == CLK_TICKS || !(others_off_ns || row->unwatched)
			       ? elapsed_ns
			       : 0;
	}
	*slowest = (struct slowest){ call->value, call->time_ns, call->tid, tree.scopes->watched,
				     tree.scopes->off_cpu };
	call_tree_clear(&tree);
	return call->elapsed_ns;
}

static void add_slowest(struct table *table, const struct ranking *ranking,
			const struct ranked *ranked)
{
	struct slowest found;
	const struct slowest *slowest = &found;
	const struct off_cpu *off = &slowest->off_cpu;
	uint64_t elapsed_ns = find_slowest(ranked->row, &found);

	if (!slowest->time_ns)
		return;
	add_stat(table, ranking, ranked->row);
	if (ranked->row->clock == CLK_TICKS) {
		table_number(table, ranked_sample(ranked, slowest->value));
		table_skip(table, 1);
	} else {
		table_text(table, elapsed_ns ? format_ns((double)elapsed_ns).text : "");
		table_number(table, ranked_sample(ranked, slowest->value));
	}
	if (slowest->watched || row_is_watched(ranked->row))
		add_split(table, off, slowest->watched, 1);
	else
		table_skip(table, 2);
	if (slowest->watched && !off_cpu_is_split(off))
		table_number(table, format_ns((double)off->off_ns));
	else
		table_skip(table, 1);
	table_number(table, format_integer(slowest->tid));
	table_number(table, format_time_of_day(slowest->time_ns));
}

static void add_work(struct table *table, const struct ranking *ranking,
		     const struct ranked *ranked)
{
	const struct row *row = ranked->row;

	if (!row->work || !row->histogram.count)
		return;
	add_stat(table, ranking, row);
	table_number(table, format_count(row->work));
	table_number(table, ranked_cost_of_work(ranked));
	table_text(table,
		   row_has_rate(row) ? "" : format_join(row_sample_unit(row) ?: "", " ").text);
	table_append(table, "per ");
	table_append(table, row->unit ?: "unit");
}

static void add_events(struct table *table, const struct ranking *ranking,
		       const struct ranked *ranked)
{
	const struct row *row = ranked->row;

	for (size_t i = 0; i < row->event_count; i++) {
		const struct event_total *event = &row->events[i];
		bool is_instructions = (int)event->type == event_find("instructions");
		double ipc = is_instructions ? row_instructions_per_cycle(row) : -1;

		add_stat(table, ranking, row);
		table_text(table, event_types[event->type].name);
		if (event->samples) {
			table_number(table, format_count(event->total));
			table_number(table,
				     format_scaled((double)event->total / (double)event->samples));
		} else {
			table_text(table, UNKNOWN);
			table_text(table, UNKNOWN);
		}
		table_text(table, ipc < 0 ? "" : format_decimal(ipc, 2).text);
		add_coverage(table, event->samples, row->histogram.count);
	}
}

static void print_counters(struct table *table, const struct ranking *ranking)
{
	table_begin(table, "<counter|value|<unit");
	for (size_t i = 0; i < ranking->count; i++) {
		const struct row *row = ranking->rows[i].row;

		if (row->kind != KIND_COUNTER)
			continue;
		table_name(table, row->name);
		table_number(table, format_count(row->counter));
		table_name(table, row->unit);
	}
	table_end(table);
}

static void print_pools(struct table *table, const struct ranking *ranking)
{
	table_begin(table, "<pool|allocations|frees|allocated|freed|net|peak");
	for (size_t i = 0; i < ranking->count; i++) {
		const struct row *row = ranking->rows[i].row;

		if (row->kind != KIND_POOL)
			continue;
		table_name(table, row->name);
		table_number(table, format_count(row->pool.allocs));
		table_number(table, format_count(row->pool.frees));
		table_number(table, format_bytes((double)row->pool.alloc_bytes));
		table_number(table, format_bytes((double)row->pool.free_bytes));
		table_number(table, format_bytes((double)row->pool.net_bytes));
		table_number(table, format_bytes((double)row->pool.peak_bytes));
	}
	table_end(table);
}

static void add_drops(struct table *table, const char *name, const uint64_t dropped[DROP_COUNT])
{
	static const char *const meanings[DROP_COUNT] = {
		[DROP_OTHER_THREAD] = "ended on another thread",
		[DROP_FORKED] = "begun before a fork",
		[DROP_BACKWARDS] = "the clock went backwards",
		[DROP_NOT_COUNTING] = "the counter was not running",
		[DROP_REENTERED] = "a signal handler interrupted the library",
		[DROP_MISUSE] = "calls out of order, or on the wrong kind of stat",
		[DROP_LIMIT] = "a limit was reached",
		[DROP_UNMATCHED] = "the call's entry or exit was not seen",
		[DROP_UNKNOWN] = "a reason that only a later release knows",
	};

	for (size_t i = 0; i < DROP_COUNT; i++) {
		if (!dropped[i])
			continue;
		table_name(table, name);
		table_number(table, format_count(dropped[i]));
		table_text(table, drop_names[i]);
		table_text(table, meanings[i] ?: "");
	}
}

static void print_drops(struct table *table, const struct ranking *ranking)
{
	table_begin(table, "<dropped|count|<reason|<");
	for (size_t i = 0; i < ranking->count; i++)
		add_drops(table, ranking->rows[i].row->name, ranking->rows[i].row->dropped);
	add_drops(table, "(no stat)", ranking->entry->dropped);
	table_end(table);
}

static void print_notes(struct table *table, const struct ranking *ranking)
{
	bool nested = false;

	for (size_t i = 0; i < ranking->count; i++)
		nested |= ranking->rows[i].row->has_self &&
			  ranking->rows[i].self != ranking->rows[i].time_open;
	table_begin(table, "<");
	add_clock_notes(table, ranking);
	if (nested)
		table_text(table,
			   "A scope's share is that of its self time, without the scopes inside.");
	add_entry_notes(table, ranking);
	table_end(table);
}

static void print_per_stat(struct table *table, const struct ranking *ranking, const char *headings,
			   void (*add)(struct table *, const struct ranking *,
				       const struct ranked *))
{
	table_begin(table, headings);
	for (size_t i = 0; i < ranking->count; i++)
		add(table, ranking, &ranking->rows[i]);
	table_end(table);
}

void section_details(struct table *table, const struct ranking *ranking)
{
	print_counters(table, ranking);
	print_pools(table, ranking);
	print_per_stat(table, ranking, "<work|<clock|units|cost|<", add_work);
	print_per_stat(table, ranking, "<events|<clock|<event|total|per call|per cycle|calls seen",
		       add_events);
	if (any_is_watched(ranking))
		print_off_cpu(table, ranking);
	print_per_stat(table, ranking,
		       "<without outliers|<clock|min|trimmed mean|deviation|discarded",
		       add_outliers);
	print_per_stat(table, ranking,
		       "<slowest|<clock|elapsed|running|waiting|asleep|either|thread|<ended",
		       add_slowest);
	print_drops(table, ranking);
	print_notes(table, ranking);
}

static void write_tables(struct table *table, const struct ranking *ranking,
			 const struct report_options *options)
{
	(void)options;
	section_summary(table, ranking);
	section_details(table, ranking);
}

int report_details(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	return report_entries(&(struct table){ .out = out }, snapshot, options, write_tables);
}

static void write_cacao(struct table *table, const struct ranking *ranking,
			const struct report_options *options)
{
	(void)options;
	section_cacao(table, ranking);
	section_summary(table, ranking);
	section_details(table, ranking);
}

int report_cacao(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	return report_entries(&(struct table){ .out = out }, snapshot, options, write_cacao);
}
