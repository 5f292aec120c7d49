/* What follows the summary. Each function adds a stat's rows, if it has any, to one table. */
#include "common/saturate.h"
#include "common/sections.h"

#define UNKNOWN "unknown"

/* The first two cells of a row about a time. */
static void add_stat(struct grid *grid, const struct ranking *ranking, const struct row *row)
{
	grid_name(grid, row->name);
	grid_text(grid, ranking->clock_count > 1 && row->clock ? clock_names[row->clock] : "");
}

/* Waiting and asleep. */
static void add_split(struct grid *grid, const struct off_cpu *off, bool watched, uint64_t calls)
{
	bool known = watched && off_cpu_is_split(off);

	grid_text(grid, known ? figure_ns((double)off->wait_ns / (double)calls).text : UNKNOWN);
	grid_text(grid, known ? figure_ns((double)off->sleep_ns / (double)calls).text : UNKNOWN);
}

/* Empty, unless only some of the samples were measured. */
static void add_coverage(struct grid *grid, uint64_t measured, uint64_t count)
{
	grid_text(grid, measured < count ? figure_count(measured).text : "");
}

static bool any_is_watched(const struct ranking *ranking)
{
	for (size_t i = 0; i < ranking->count; i++)
		if (row_is_watched(ranking->rows[i].row))
			return true;
	return false;
}

static void add_off_cpu(struct grid *grid, const struct ranking *ranking,
			const struct ranked *ranked)
{
	const struct row *row = ranked->row;
	const struct off_cpu *off = &row->off_cpu;
	uint64_t calls = saturating_sub(row->histogram.count, row->unwatched);
	uint64_t other = saturating_sub(off->off_ns, saturating_add(off->wait_ns, off->sleep_ns));

	if (row->kind != KIND_TIME || !(off->switches || off->off_ns || row->unwatched))
		return;
	add_stat(grid, ranking, row);
	grid_text(grid, calls ? figure_count(off->switches).text : UNKNOWN);
	add_split(grid, off, calls, 1);
	grid_text(grid, calls && other > off->off_ns / 50 ? figure_ns((double)other).text : "");
	if (calls && off_cpu_is_split(off))
		add_split(grid, off, true, calls);
	else
		grid_skip(grid, 2);
	add_coverage(grid, calls ?: UINT64_MAX, row->histogram.count);
}

static void add_outliers(struct grid *grid, const struct ranking *ranking,
			 const struct ranked *ranked)
{
	const struct row *row = ranked->row;

	if (!row->histogram.count)
		return;

	struct moments trimmed = ranked_trimmed(ranked);

	if (trimmed.count == row->histogram.count)
		return;
	add_stat(grid, ranking, row);
	grid_figure(grid, ranked_sample(ranked, row->histogram.min));
	grid_figure(grid, ranked_figure(ranked, trimmed.mean));
	grid_figure(grid, figure_sample(row, trimmed.deviation));
	grid_figure(grid, figure_count(row->histogram.count - trimmed.count));
}

static void add_slowest(struct grid *grid, const struct ranking *ranking,
			const struct ranked *ranked)
{
	const struct slowest *slowest = &ranked->row->slowest;
	const struct off_cpu *off = &slowest->off_cpu;

	if (!slowest->time_ns)
		return;
	add_stat(grid, ranking, ranked->row);
	grid_figure(grid, ranked_sample(ranked, slowest->value));
	if (slowest->watched || row_is_watched(ranked->row))
		add_split(grid, off, slowest->watched, 1);
	else
		grid_skip(grid, 2);
	if (slowest->watched && !off_cpu_is_split(off))
		grid_figure(grid, figure_ns((double)off->off_ns));
	else
		grid_skip(grid, 1);
	grid_figure(grid, figure_integer(slowest->tid));
	grid_figure(grid, figure_time_of_day(slowest->time_ns));
}

static void add_work(struct grid *grid, const struct ranking *ranking, const struct ranked *ranked)
{
	const struct row *row = ranked->row;

	if (!row->work || !row->histogram.count)
		return;

	double total = ranked_mean(ranked) * (double)row->histogram.count;

	add_stat(grid, ranking, row);
	grid_figure(grid, figure_count(row->work));
	grid_figure(grid, figure_sample(row, total / (double)row->work));
	grid_text(grid, row_has_rate(row) ? "" : figure_join(row_sample_unit(row) ?: "", " ").text);
	grid_append(grid, "per ");
	grid_append(grid, row->unit ?: "unit");
}

static void add_events(struct grid *grid, const struct ranking *ranking,
		       const struct ranked *ranked)
{
	const struct row *row = ranked->row;

	for (size_t i = 0; i < row->event_count; i++) {
		const struct event_total *event = &row->events[i];
		bool is_instructions = (int)event->type == event_find("instructions");
		double ipc = is_instructions ? row_instructions_per_cycle(row) : -1;

		add_stat(grid, ranking, row);
		grid_text(grid, event_types[event->type].name);
		if (event->samples) {
			grid_figure(grid, figure_count(event->total));
			grid_figure(grid,
				    figure_scaled((double)event->total / (double)event->samples));
		} else {
			grid_text(grid, UNKNOWN);
			grid_text(grid, UNKNOWN);
		}
		grid_text(grid, ipc < 0 ? "" : figure_decimal(ipc, 2).text);
		add_coverage(grid, event->samples, row->histogram.count);
	}
}

static void print_counters(struct grid *grid, const struct ranking *ranking)
{
	grid_begin(grid, "<counter|value|<unit");
	for (size_t i = 0; i < ranking->count; i++) {
		const struct row *row = ranking->rows[i].row;

		if (row->kind != KIND_COUNTER)
			continue;
		grid_name(grid, row->name);
		grid_figure(grid, figure_count(row->counter));
		grid_name(grid, row->unit);
	}
	grid_end(grid);
}

static void print_pools(struct grid *grid, const struct ranking *ranking)
{
	grid_begin(grid, "<pool|allocations|frees|allocated|freed|net|peak");
	for (size_t i = 0; i < ranking->count; i++) {
		const struct row *row = ranking->rows[i].row;

		if (row->kind != KIND_POOL)
			continue;
		grid_name(grid, row->name);
		grid_figure(grid, figure_count(row->pool.allocs));
		grid_figure(grid, figure_count(row->pool.frees));
		grid_figure(grid, figure_bytes((double)row->pool.alloc_bytes));
		grid_figure(grid, figure_bytes((double)row->pool.free_bytes));
		grid_figure(grid, figure_bytes((double)row->pool.net_bytes));
		grid_figure(grid, figure_bytes((double)row->pool.peak_bytes));
	}
	grid_end(grid);
}

static void add_drops(struct grid *grid, const char *name, const uint64_t dropped[DROP_COUNT])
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
	};

	for (size_t i = 0; i < DROP_COUNT; i++) {
		if (!dropped[i])
			continue;
		grid_name(grid, name);
		grid_figure(grid, figure_count(dropped[i]));
		grid_text(grid, drop_names[i]);
		grid_text(grid, meanings[i] ?: "");
	}
}

static void print_drops(struct grid *grid, const struct ranking *ranking)
{
	grid_begin(grid, "<dropped|count|<reason|<");
	for (size_t i = 0; i < ranking->count; i++)
		add_drops(grid, ranking->rows[i].row->name, ranking->rows[i].row->dropped);
	add_drops(grid, "(no stat)", ranking->entry->dropped);
	grid_end(grid);
}

static void add_clock_note(struct grid *grid, const struct ranked *ranked, bool unresolved)
{
	const struct row *row = ranked->row;

	grid_text(grid, clock_names[row->clock]);
	if (row_has_rate(row)) {
		grid_append(grid, ": ");
		grid_append(grid, figure_join(figure_scaled((double)row->hz).text, "Hz").text);
	} else {
		grid_append(grid, clock_counts_cycles(row->clock) ? ": figures are in cycles"
								  : ": in ticks of unknown rate");
	}
	if (ranked->overhead) {
		grid_append(grid, "; an empty region reads ");
		grid_append(grid, figure_sample(row, (double)ranked->overhead).text);
		grid_append(grid, ranked->subtracted ? " (subtracted)" : "");
	}
	if (unresolved) {
		grid_append(grid, "; ~ is at or below its resolution, ");
		grid_append(grid, figure_sample(row, (double)(row->resolution ?: 1)).text);
	}
}

static void print_notes(struct grid *grid, const struct ranking *ranking)
{
	const struct ranked *example = NULL;
	bool unresolved = false, binned = false, timed = false, nested = false;

	grid_begin(grid, "<");
	for (size_t i = 0; i < ranking->count; i++) {
		const struct ranked *ranked = &ranking->rows[i];
		const struct histogram *histogram = &ranked->row->histogram;

		binned |= histogram->extremes_binned;
		nested |= ranked->row->has_self && ranked->self != ranked->total;
		if (ranked->row->kind == KIND_TIME && ranked->row->clock && histogram->count) {
			timed = true;
			unresolved |= ranked_sample(ranked, histogram->min).text[0] == '~';
			if (!example || example->row->is_overhead)
				example = ranked;
		}
		if (ranked->ends_clock && example) {
			add_clock_note(grid, example, unresolved);
			example = NULL;
			unresolved = false;
		}
	}
	if (nested)
		grid_text(grid,
			  "A scope's share is that of its self time, without the scopes inside.");
	if (timed && !any_is_watched(ranking))
		grid_text(grid,
			  "Time waiting and asleep is unknown: `cyclestatctl status` says why.");
	if (binned)
		grid_text(grid, "In a window or after a reset, min and max are right to one bin.");
	for (size_t i = 0; i < ranking->entry->note_count; i++)
		grid_name(grid, ranking->entry->notes[i]);
	grid_end(grid);
}

static void print_per_stat(struct grid *grid, const struct ranking *ranking, const char *headings,
			   void (*add)(struct grid *, const struct ranking *,
				       const struct ranked *))
{
	grid_begin(grid, headings);
	for (size_t i = 0; i < ranking->count; i++)
		add(grid, ranking, &ranking->rows[i]);
	grid_end(grid);
}

void section_details(struct grid *grid, const struct ranking *ranking)
{
	print_counters(grid, ranking);
	print_pools(grid, ranking);
	print_per_stat(grid, ranking, "<work|<clock|units|cost|<", add_work);
	print_per_stat(grid, ranking, "<events|<clock|<event|total|per call|per cycle|calls seen",
		       add_events);
	if (any_is_watched(ranking))
		print_per_stat(grid, ranking,
			       "<off the CPU|<clock|switches|waiting|asleep|either|waiting/call|"
			       "asleep/call|calls seen",
			       add_off_cpu);
	print_per_stat(grid, ranking,
		       "<without outliers|<clock|min|trimmed mean|deviation|discarded",
		       add_outliers);
	print_per_stat(grid, ranking, "<slowest|<clock|took|waiting|asleep|either|thread|<ended",
		       add_slowest);
	print_drops(grid, ranking);
	print_notes(grid, ranking);
}
