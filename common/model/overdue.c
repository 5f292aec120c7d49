#include "common/model/overdue.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"
#include "common/report/format.h"

/* A call is overdue at this many times a long one. */
#define MARGIN 10

/* By Markov's inequality, at most 1% of the calls are off the CPU for this many times the mean. */
#define MEANS_MAX 100

struct yardstick {
	uint64_t usual_ns, limit_ns;
};

/* Cycles count as nanoseconds here, which errs towards silence on any CPU of 1 GHz or more. */
static double long_call_ns(const struct row *row)
{
	/* What shows as open is the outermost call, and the inner ones outnumber those. */
	uint64_t value =
		row->recursive ? row->histogram.max : histogram_quantile(&row->histogram, 99, 100);

	return row_has_rate(row) ? row_ns(row, (double)value) : (double)value;
}

/* Only totals are kept of the time off the CPU. It may all belong to the few calls that left it. */
static double off_cpu_limit_ns(const struct row *row, uint64_t all_ns)
{
	if (!row_is_watched(row))
		return MEANS_MAX * (double)all_ns / (double)row->histogram.count;

	double off_ns = (double)row->off_cpu.off_ns;
	uint64_t calls = row->histogram.count - row->unwatched;
	uint64_t calls_off = min_u64(calls, row->off_cpu.switches ?: calls);
	double by_mean = MEANS_MAX * off_ns / (double)calls;
	double by_absence = MARGIN * off_ns / (double)calls_off;

	return by_mean < by_absence && !row->recursive ? by_mean : by_absence;
}

static double usual_ns(const struct row *row)
{
	const struct histogram *histogram = &row->histogram;

	if (!row_has_rate(row) || row->recursive)
		return 0;

	double mean_ns = row_ns(row, histogram_mean(histogram));

	if (row->clock == CLK_TICKS)
		return mean_ns;
	if (!row_is_watched(row))
		return 0;
	return mean_ns + (double)row->off_cpu.off_ns / (double)(histogram->count - row->unwatched);
}

/* `all_ns` is the time in which the row's calls were made. */
static struct yardstick measure(const struct row *row, uint64_t all_ns)
{
	double limit_ns = MARGIN * long_call_ns(row);

	if (row->clock != CLK_TICKS)
		limit_ns += off_cpu_limit_ns(row, all_ns);
	return (struct yardstick){ saturating_round(usual_ns(row)),
				   max_u64(saturating_round(limit_ns), OVERDUE_NS_MIN) };
}

static size_t first_row_named(const struct entry *entry, const char *name)
{
	size_t low = 0, high = entry->row_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(entry->rows[middle].name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* A stat may have been timed on several clocks. NULL if none of its calls has ended. */
static const struct row *fullest_row(const struct entry *entry, size_t first)
{
	const struct row *fullest = NULL;

	for (const struct row *row = &entry->rows[first];
	     row < entry->rows + entry->row_count && !strcmp(row->name, entry->rows[first].name);
	     row++)
		if (row->kind == KIND_TIME &&
		    row->histogram.count > (fullest ? fullest->histogram.count : 0))
			fullest = row;
	return fullest;
}

/*
 * An interpreter's outermost call is a main loop too, though calls of its stat end inside it. That
 * shows once they have taken far longer than the process had run before it, give or take 1%.
 */
static bool holds_most_ended_calls(const struct entry *entry, const struct open_call *scope)
{
	return scope->ended_ns / 2 >
	       saturating_sub(entry->wall_ns, scope->elapsed_ns) + scope->elapsed_ns / 100;
}

int entry_judge_open(struct entry *entry)
{
	if (!entry->open.count)
		return 0;

	/* Many threads may be in one stat. */
	struct {
		bool is_measured;
		struct yardstick yardstick;
	} *stats = calloc(entry->row_count + 1, sizeof(*stats));

	if (!stats)
		return -ENOMEM;
	for (size_t i = 0; i < entry->open.count; i++) {
		struct open_call *scope = &entry->open.items[i];
		size_t first = first_row_named(entry, scope->name);

		if (first == entry->row_count ||
		    strcmp(entry->rows[first].name, scope->name) != 0 ||
		    holds_most_ended_calls(entry, scope))
			continue;

		const struct row *row = stats[first].is_measured ? NULL : fullest_row(entry, first);

		if (row)
			stats[first].yardstick =
				measure(row, saturating_sub(entry->wall_ns, scope->elapsed_ns));
		stats[first].is_measured = true;
		scope->usual_ns = stats[first].yardstick.usual_ns;
		scope->limit_ns = stats[first].yardstick.limit_ns;
	}
	free(stats);
	return 0;
}
