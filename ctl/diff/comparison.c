/* Pairs the stats of two snapshots, by sorting all of their rows together. */
#include "ctl/diff/comparison.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"
#include "common/model/query.h"
#include "ctl/diff/judge.h"
#include "ctl/diff/locate.h"

/* A run or a thread that had to fall back on another clock should not fail the whole gate. */
#define FALLBACK_MAX 0.25

const char *const side_names[SIDE_COUNT] = { [OLD] = "old", [NEW] = "new" };

const char *const verdict_names[VERDICT_COUNT] = {
	[VERDICT_INCOMPARABLE] = "incomparable",
	[VERDICT_DROPS] = "drops",
	[VERDICT_GONE] = "gone",
	[VERDICT_REGRESSED] = "regressed",
	[VERDICT_UNSURE] = "unsure",
	[VERDICT_IMPROVED] = "improved",
	[VERDICT_CHANGED] = "changed",
	[VERDICT_NEW] = "new",
	[VERDICT_NOISY] = "noisy",
	[VERDICT_OK] = "ok",
	[VERDICT_RARE] = "rare",
	[VERDICT_IGNORED] = "ignored",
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

static bool matches_any(const struct globs *globs, const char *name)
{
	for (size_t i = 0; i < globs->count; i++)
		if (query_matches_stat(globs->items[i], name))
			return true;
	return false;
}

static bool has_match(const struct snapshot *snapshot, const char *glob)
{
	for (size_t i = 0; i < snapshot->entry_count; i++)
		for (size_t r = 0; r < snapshot->entries[i].row_count; r++)
			if (query_matches_stat(glob, snapshot->entries[i].rows[r].name))
				return true;
	return false;
}

/* A slip in one of several would otherwise leave a stat ungated, silently. */
static const char *find_unmatched(const struct globs *globs,
				  const struct snapshot snapshots[SIDE_COUNT])
{
	for (size_t i = 0; i < globs->count; i++)
		if (!has_match(&snapshots[OLD], globs->items[i]) &&
		    !has_match(&snapshots[NEW], globs->items[i]))
			return globs->items[i];
	return NULL;
}

static bool is_wanted(const struct gate *gate, const struct row *row)
{
	return (has_figures(row) || count_drops(row->dropped) > 0) &&
	       (!gate->included.count || matches_any(&gate->included, row->name)) &&
	       !matches_any(&gate->excluded, row->name);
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

	side->runs += !side->reading_count || reading[-1].run != reading->run;
	if (!side->reading_count++)
		side->readings = reading;
	side->is_partial |= reading->row->is_partial;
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

static double calls_of(const struct side *side, const struct comparison *comparison,
		       enum side_id id)
{
	if (side->is_partial)
		return NAN;
	if (comparison_is_of_windows(comparison))
		return (double)side->samples * 1e9 / (double)comparison->snapshots[id].interval_ns;
	return (double)side->samples / (double)max_u64(side->runs, 1);
}

static void count_gated(struct comparison *comparison, const struct change *change)
{
	if (!change_has_both_sides(change) || !gate_covers(&comparison->gate, change->row))
		return;

	struct sums old = side_sums(&change->sides[OLD]), new = side_sums(&change->sides[NEW]);
	bool may_sleep = old.is_split && new.is_split ? old.sleep_ns + new.sleep_ns > 0
						      : old.off_ns + new.off_ns > 0;

	comparison->gated++;
	comparison->partial += change_is_partial(change);
	comparison->intervals += 1U + may_sleep;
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
		for (enum side_id id = OLD; id < SIDE_COUNT; id++) {
			change->sides[id].dropped = dropped_share(dropped[id], recorded[id]);
			change->sides[id].calls = calls_of(&change->sides[id], comparison, id);
		}
		change->verdict = first_verdict(change, recorded);
		comparison->change_count++;
		count_gated(comparison, change);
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

static bool is_suspect(const struct change *change)
{
	for (size_t i = 0; change->verdict == VERDICT_UNSURE && i < change->figure_count; i++)
		if (change->figures[i].is_suspect)
			return true;
	return false;
}

int comparison_make(struct comparison *comparison, const struct snapshot snapshots[SIDE_COUNT],
		    const struct gate *gate)
{
	size_t room = count_rows(&snapshots[OLD]) + count_rows(&snapshots[NEW]) + 1;
	size_t count = 0;

	*comparison = (struct comparison){
		.gate = *gate,
		.snapshots = snapshots,
		.unmatched_glob = find_unmatched(&gate->included, snapshots),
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
		comparison->suspects += is_suspect(&comparison->changes[i]);
	}
	if (!error)
		qsort(comparison->changes, comparison->change_count, sizeof(struct change),
		      compare_changes);
	return error ?: locate_regressions(comparison);
}

void comparison_clear(struct comparison *comparison)
{
	for (size_t i = 0; i < comparison->change_count; i++)
		free((void *)comparison->changes[i].path);
	paths_clear(&comparison->paths);
	free(comparison->changes);
	free(comparison->readings);
	*comparison = (struct comparison){ 0 };
}
