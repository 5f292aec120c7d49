/* What every report in tables has: headings, and all that makes a figure untrustworthy. */
#include "common/report/sections.h"

#include <stdlib.h>
#include <string.h>

void section_heading(struct table *table, const struct entry *entry,
		     const struct snapshot *snapshot)
{
	table_begin(table, "<");
	table->is_title = true;
	table_name(table, entry->name);
	if (entry->pid)
		table_fact(table, ": pid ", format_integer(entry->pid).text, "");
	else if (entry->processes)
		table_fact(table, ": ", format_count(entry->processes).text,
			   entry->processes == 1 ? " process" : " processes");
	if (entry->ns_pid)
		table_fact(table, " (", format_integer(entry->ns_pid).text, " in its namespace)");
	table_fact(table, ", uid ", format_integer(entry->uid).text, "");
	if (entry->service)
		table_fact(table, ", ", entry->service, "");
	if (entry->thread)
		table_fact(table, ", threads named '", entry->thread, "'");
	if (entry->run)
		table_fact(table, ", run ", format_integer(entry->run).text, "");
	/* History is of programs, and does not follow their processes. */
	if (entry->pid || entry->processes)
		table_append(table, entry->running ? ", running" : ", exited");
	if (snapshot->interval_ns)
		table_fact(table, ", a window of ", format_ns((double)snapshot->interval_ns).text,
			   "");
	else if (entry->wall_ns)
		table_fact(table, ", ", format_ns((double)entry->wall_ns).text, " in all");
	if (snapshot->interval_ns && snapshot->time_ns)
		table_fact(table, " up to ", format_time_of_day(snapshot->time_ns).text, "");
	if (!entry->row_count)
		table_append(table, ", no stats");
	table_end(table);
}

const struct percentiles *summary_percentiles(const struct ranking *ranking)
{
	static const struct percentiles usual = { { PERCENTILE(50), PERCENTILE(99) }, 2 };

	return ranking->percentiles.count ? &ranking->percentiles : &usual;
}

void begin_with_percentiles(struct table *table, const char *before,
			    const struct percentiles *percentiles, const char *after)
{
	char headings[256], *end = stpcpy(headings, before);

	for (size_t i = 0; i < percentiles->count; i++)
		end = stpcpy(stpcpy(end, format_percentile(percentiles->ranks[i]).text), "|");
	stpcpy(end, after);
	table_begin(table, headings);
}

struct formatted row_probe_cost(const struct row *row)
{
	if (!row->probe_cost || !row->histogram.count)
		return format_join("", "");
	return format_sample(row, (double)row->probe_cost / (double)row->histogram.count);
}

struct formatted format_off_cpu(const struct off_cpu *off, uint64_t calls)
{
	uint64_t most = max_u64(off->wait_ns, off->sleep_ns);

	if (most < off->off_ns - off->off_ns / 5)
		return format_join(format_ns((double)off->off_ns / (double)calls).text, " off CPU");
	return format_join(format_ns((double)most / (double)calls).text,
			   most == off->sleep_ns ? " asleep" : " waiting");
}

uint64_t drops_total(const uint64_t dropped[DROP_COUNT])
{
	uint64_t total = 0;

	for (size_t i = 0; i < DROP_COUNT; i++)
		total = saturating_add(total, dropped[i]);
	return total;
}

/* A counter is likeliest to stop in a long region, so even a few such drops skew a row. */
bool row_lost_much(const struct row *row)
{
	uint64_t lost = drops_total(row->dropped);

	return row->dropped[DROP_NOT_COUNTING] ||
	       lost > saturating_add(row->histogram.count, lost) / 100;
}

void add_caveats(struct table *table, const struct row *row)
{
	if (row_lost_much(row))
		table_fact(table, ", ", format_count(drops_total(row->dropped)).text, " dropped");
	if (row->is_partial)
		table_fact(table, ", ", "partial", "");
	if (row->ends_at_jump)
		table_fact(table, ", ", "ends at a jump", "");
}

bool any_is_watched(const struct ranking *ranking)
{
	for (size_t i = 0; i < ranking->count; i++)
		if (row_is_watched(ranking->rows[i].row))
			return true;
	return false;
}

static void add_clock_note(struct table *table, const struct ranked *ranked, bool unresolved)
{
	const struct row *row = ranked->row;

	table_text(table, clock_names[row->clock]);
	if (row_has_rate(row)) {
		table_append(table, ": ");
		table_append(table, format_join(format_scaled((double)row->hz).text, "Hz").text);
	} else {
		table_append(table, clock_counts_cycles(row->clock) ? ": figures are in cycles"
								    : ": in ticks of unknown rate");
	}
	if (ranked->overhead) {
		table_append(table, "; an empty region reads ");
		table_append(table, format_sample(row, (double)ranked->overhead).text);
		table_append(table, ranked->subtracted ? " (subtracted)" : "");
	}
	if (unresolved) {
		table_append(table, "; ~ is at or below its resolution, ");
		table_append(table, format_sample(row, (double)(row->resolution ?: 1)).text);
	}
}

void add_clock_notes(struct table *table, const struct ranking *ranking)
{
	const struct ranked *example = NULL;
	bool unresolved = false;

	for (size_t i = 0; i < ranking->count; i++) {
		const struct ranked *ranked = &ranking->rows[i];
		const struct histogram *histogram = &ranked->row->histogram;

		if (ranked->row->kind == KIND_TIME && ranked->row->clock && histogram->count) {
			unresolved |= ranked_sample(ranked, histogram->min).text[0] == '~';
			if (!example || example->row->is_overhead)
				example = ranked;
		}
		if (ranked->ends_clock && example) {
			add_clock_note(table, example, unresolved);
			example = NULL;
			unresolved = false;
		}
	}
}

void add_entry_notes(struct table *table, const struct ranking *ranking)
{
	bool binned = false, timed = false;

	for (size_t i = 0; i < ranking->count; i++) {
		const struct row *row = ranking->rows[i].row;

		binned |= row->histogram.extremes_binned;
		timed |= row->kind == KIND_TIME && row->clock && row->histogram.count;
	}
	if (timed && !any_is_watched(ranking))
		table_text(table,
			   "Time waiting and asleep is unknown: `cyclestatctl status` says why.");
	if (binned)
		table_text(table,
			   "In a window or after a reset, min and max are right to one bin.");
	for (size_t i = 0; i < ranking->entry->note_count; i++)
		table_name(table, ranking->entry->notes[i].text);
}

static void print_failure(struct table *table, const struct failure *failure)
{
	table_begin(table, "<");
	table_text(table, "Incomplete: ");
	table_fact(table, "", format_failure(failure).text, ".");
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
		section_heading(table, ranking.entry, snapshot);
		write(table, &ranking, options);
		if (options->epilogue)
			options->epilogue(table, &ranking, options);
		free(ranking.rows);
	}
	return table_finish(table);
}
