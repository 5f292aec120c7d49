/* Pairs the stats of two snapshots, by sorting all of their rows together. */
#include "ctl/diff/comparison.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"
#include "common/model/query.h"
#include "ctl/diff/judge.h"

/* A run or a thread that had to fall back on another clock should not fail the whole gate. */
#define FALLBACK_MAX 0.25

const char *const side_names[SIDE_COUNT] = { [OLD] = "old", [NEW] = "new" };

const char *const statistic_names[STATISTIC_COUNT] = {
	[STATISTIC_P50] = "p50",	 [STATISTIC_P90] = "p90",   [STATISTIC_P99] = "p99",
	[STATISTIC_P999] = "p999",	 [STATISTIC_MIN] = "min",   [STATISTIC_MAX] = "max",
	[STATISTIC_TRIMMED] = "trimmed", [STATISTIC_MEAN] = "mean", [STATISTIC_TOTAL] = "total",
};

const char *const verdict_names[VERDICT_COUNT] = {
	[VERDICT_INCOMPARABLE] = "incomparable",
	[VERDICT_DROPS] = "drops",
	[VERDICT_GONE] = "gone",
	[VERDICT_REGRESSED] = "regressed",
	[VERDICT_UNSURE] = "unsure",
	[VERDICT_IMPROVED] = "improved",
	[VERDICT_CHANGED] = "changed",
	[VERDICT_NEW] = "new",
	[VERDICT_OK] = "ok",
	[VERDICT_RARE] = "rare",
	[VERDICT_IGNORED] = "ignored",
};

const char *const outcome_names[OUTCOME_COUNT] = {
	[OUTCOME_PASS] = "pass",
	[OUTCOME_REGRESSION] = "regression",
	[OUTCOME_TROUBLE] = "trouble",
};

static double count_drops(const uint64_t dropped[DROP_COUNT])
{
	double sum = 0;

	/* A region that was open across a fork is not lost: the parent records it. */
	for (enum drop_reason reason = 0; reason < DROP_COUNT; reason++)
		if (reason != DROP_FORKED)
			sum += (double)dropped[reason];
	return sum;
}

static double dropped_share(double dropped, double recorded)
{
	return dropped > 0 ? dropped / (dropped + recorded) : 0;
}

static bool has_figures(const struct row *row)
{
	return row->histogram.count || row->kind == KIND_COUNTER || row->kind == KIND_POOL;
}

static bool is_wanted(const struct gate *gate, const struct row *row)
{
	return (has_figures(row) || count_drops(row->dropped) > 0) &&
	       (!gate->stat_glob || query_matches_stat(gate->stat_glob, row->name)) &&
	       (!gate->exclude_glob || !query_matches_stat(gate->exclude_glob, row->name));
}

static bool has_several_programs(const struct snapshot *snapshot)
{
	const char *first = NULL;

	for (size_t i = 0; i < snapshot->entry_count; i++) {
		const struct entry *entry = &snapshot->entries[i];

		if (!entry->row_count)
			continue;
		if (first && strcmp(first, entry->name) != 0)
			return true;
		first = entry->name;
	}
	return false;
}

static size_t count_rows(const struct snapshot *snapshot)
{
	size_t count = 0;

	for (size_t i = 0; i < snapshot->entry_count; i++)
		count += snapshot->entries[i].row_count;
	return count;
}

/* Users and services are ignored: they differ between CI machines. Gives the new end. */
static struct reading *gather(struct comparison *comparison, const struct snapshot *snapshot,
			      enum side_id side, struct reading *next)
{
	double lost = 0;
	double recorded = 0;

	for (size_t i = 0; i < snapshot->entry_count; i++) {
		const struct entry *entry = &snapshot->entries[i];
		const char *program = comparison->by_program ? entry->name : "";

		lost += count_drops(entry->dropped);
		for (size_t r = 0; r < entry->row_count; r++) {
			const struct row *row = &entry->rows[r];

			recorded += (double)row->histogram.count;
			if (is_wanted(&comparison->gate, row))
				*next++ = (struct reading){ row, program, entry->run, side };
		}
	}
	comparison->lost[side] = dropped_share(lost, recorded);
	return next;
}

/* Only for values does the unit say what is compared. That of a time is the unit of its work. */
static struct stat_id compared_id(const struct row *row)
{
	struct stat_id id = row_stat_id(row);

	id.unit = row->kind == KIND_VALUES ? id.unit : NULL;
	return id;
}

/* 0 means the same stat, on whatever clock. */
static int compare_stats(const struct reading *a, const struct reading *b)
{
	return strcmp(a->program, b->program)
		       ?: stat_id_compare(compared_id(a->row), compared_id(b->row));
}

/* Within a stat. Ticks of an unknown rate are as good as another clock. */
static int compare_clocks(const struct row *a, const struct row *b)
{
	return compare_u64(a->clock, b->clock) ?: compare_u64(row_has_rate(a), row_has_rate(b));
}

/* A stat's rows that hold nothing but drops go last. */
static int compare_readings(const void *left, const void *right)
{
	const struct reading *a = left;
	const struct reading *b = right;
	int order = compare_stats(a, b) ?: compare_u64(has_figures(b->row), has_figures(a->row));

	order = order ?: compare_clocks(a->row, b->row);
	return order ?: compare_u64(a->side, b->side) ?: compare_u64(a->run, b->run);
}

static void add_reading(struct change *change, const struct reading *reading)
{
	struct side *side = &change->sides[reading->side];

	if (!side->reading_count++)
		side->readings = reading;
	side->samples = saturating_add(side->samples, reading->row->histogram.count);
}

/* The verdict that follows from drops and from which sides have the stat, whatever its values. */
static enum verdict first_verdict(const struct change *change, const double recorded[SIDE_COUNT])
{
	if (change->sides[OLD].dropped > DROPS_MAX || change->sides[NEW].dropped > DROPS_MAX)
		return VERDICT_DROPS;
	if (change_has_both_sides(change))
		return VERDICT_OK;

	enum side_id has = change->sides[OLD].reading_count ? OLD : NEW;

	if (recorded[has == OLD ? NEW : OLD] == 0)
		return has == OLD ? VERDICT_GONE : VERDICT_NEW;
	if ((double)change->sides[has].samples < FALLBACK_MAX * recorded[has])
		return VERDICT_IGNORED;
	return VERDICT_INCOMPARABLE;
}

/* Adds a change for each clock of one stat, or just one if all of its samples were dropped. */
static void pair_stat(struct comparison *comparison, const struct reading *readings, size_t count)
{
	struct change *first = &comparison->changes[comparison->change_count];
	struct change *last = first;
	double recorded[SIDE_COUNT] = { 0 };
	double dropped[SIDE_COUNT] = { 0 };

	*first = (struct change){ .program = readings->program, .row = readings->row };
	for (const struct reading *reading = readings; reading < readings + count; reading++) {
		const struct row *row = reading->row;

		if (has_figures(row) && compare_clocks(last->row, row))
			*++last = (struct change){ .program = reading->program, .row = row };
		if (has_figures(row))
			add_reading(last, reading);
		recorded[reading->side] += (double)row->histogram.count + (double)row->counter +
					   (double)row->pool.allocs;
		dropped[reading->side] += count_drops(row->dropped);
	}
	for (struct change *change = first; change <= last; change++) {
		for (enum side_id id = OLD; id < SIDE_COUNT; id++)
			change->sides[id].dropped = dropped_share(dropped[id], recorded[id]);
		change->verdict = first_verdict(change, recorded);
		comparison->change_count++;
		comparison->gated += change_has_both_sides(change) &&
				     gate_covers(&comparison->gate, change->row);
	}
}

static size_t count_stats_and_clocks(const struct reading *readings, size_t count)
{
	size_t found = count > 0;

	for (size_t i = 1; i < count; i++)
		found += compare_stats(&readings[i - 1], &readings[i]) ||
			 compare_clocks(readings[i - 1].row, readings[i].row);
	return found;
}

static int pair_stats(struct comparison *comparison, size_t count)
{
	const struct reading *readings = comparison->readings;

	comparison->changes =
		calloc(count_stats_and_clocks(readings, count) + 1, sizeof(struct change));
	if (!comparison->changes)
		return -ENOMEM;
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && !compare_stats(&readings[first], &readings[end]))
			end++;
		pair_stat(comparison, readings + first, end - first);
	}
	return 0;
}

static int compare_runs(const void *left, const void *right)
{
	return compare_u64(((const struct reading *)left)->run,
			   ((const struct reading *)right)->run);
}

static size_t count_runs(struct reading *readings, size_t count)
{
	size_t runs = 0;

	qsort(readings, count, sizeof(*readings), compare_runs);
	for (size_t i = 0; i < count; i++)
		runs += !i || readings[i].run != readings[i - 1].run;
	return runs;
}

/* Within a verdict, in the order of their readings, which is by name. */
static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left;
	const struct change *b = right;
	struct reading x = { .row = a->row, .program = a->program };
	struct reading y = { .row = b->row, .program = b->program };

	return compare_u64(a->verdict, b->verdict) ?: compare_readings(&x, &y);
}

int comparison_make(struct comparison *comparison, const struct snapshot snapshots[SIDE_COUNT],
		    const struct gate *gate)
{
	size_t room = count_rows(&snapshots[OLD]) + count_rows(&snapshots[NEW]) + 1;
	size_t count = 0;

	*comparison = (struct comparison){
		.gate = *gate,
		/* Two builds of one program often have different names. */
		.by_program = has_several_programs(&snapshots[OLD]) ||
			      has_several_programs(&snapshots[NEW]),
		.readings = calloc(room, sizeof(struct reading)),
	};
	if (!comparison->readings)
		return -ENOMEM;
	for (enum side_id id = OLD; id < SIDE_COUNT; id++) {
		struct reading *first = comparison->readings + count;
		size_t added = (size_t)(gather(comparison, &snapshots[id], id, first) - first);

		comparison->runs[id] = count_runs(first, added);
		count += added;
	}
	qsort(comparison->readings, count, sizeof(struct reading), compare_readings);

	int error = pair_stats(comparison, count);

	for (size_t i = 0; i < comparison->change_count && !error; i++) {
		error = judge_change(&comparison->changes[i], comparison);
		comparison->verdicts[comparison->changes[i].verdict]++;
	}
	if (!error)
		qsort(comparison->changes, comparison->change_count, sizeof(struct change),
		      compare_changes);
	return error;
}

void comparison_clear(struct comparison *comparison)
{
	free(comparison->changes);
	free(comparison->readings);
	*comparison = (struct comparison){ 0 };
}

enum outcome comparison_outcome(const struct comparison *comparison)
{
	const size_t *verdicts = comparison->verdicts;

	if (!comparison->gated || verdicts[VERDICT_INCOMPARABLE] || verdicts[VERDICT_DROPS] ||
	    verdicts[VERDICT_GONE] || comparison->lost[OLD] > DROPS_MAX ||
	    comparison->lost[NEW] > DROPS_MAX)
		return OUTCOME_TROUBLE;
	return verdicts[VERDICT_REGRESSED] ? OUTCOME_REGRESSION : OUTCOME_PASS;
}
