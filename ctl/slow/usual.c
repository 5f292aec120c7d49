#include "ctl/slow/usual.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/report/format.h"
#include "ctl/slow/fold.h"

/* Fewer calls than this say nothing of how often a child is usually entered. */
#define USUAL_CALLS_MIN 5

static bool is_of(const struct path *path, const struct row *row)
{
	return path->clock == row->clock && !strcmp(path->stat, row->name);
}

static int gather_paths(struct usual_call *usual)
{
	const struct paths *all = &usual->entry->paths;
	uint32_t *places = calloc(all->count + 1, sizeof(*places));
	bool whole = places;

	for (size_t i = 0; whole && i < all->count; i++) {
		struct path path = all->items[i];
		bool is_root = is_of(&path, usual->row);

		path.parent = is_root || path.parent == NO_PATH ? NO_PATH : places[path.parent];
		places[i] = NO_PATH;
		if (is_root || path.parent != NO_PATH)
			whole = (places[i] = paths_add(&usual->paths, &path)) != NO_PATH;
	}
	free(places);
	return whole ? 0 : -ENOMEM;
}

static int gather_slow_call(struct usual_call *usual, const struct slow_call *call)
{
	struct call_tree tree;
	struct paths folded = { 0 };
	int error =
		call_tree_unpack(&tree, call) ?: call_tree_fold(&tree, usual->row, &folded, NULL);
	double scale = call_deep_scale(&tree, &folded);

	for (size_t i = 0; i < folded.count; i++) {
		struct path_totals *totals = &folded.items[i].totals;
		double more = path_scale(&folded, i, scale) - 1;
		uint64_t run_ns = saturating_sub(totals->sum, totals->off_cpu.off_ns);

		totals->count = saturating_add(totals->count,
					       saturating_round((double)totals->count * more));
		totals->sum = saturating_add(totals->sum, saturating_round((double)run_ns * more));
	}
	if (!error && tree.scopes->value > usual->most_value) {
		usual->most_value = tree.scopes->value;
		usual->ns_per_unit = call_ns_per_unit(&tree, usual->row, usual->row->clock);
	}
	error = error ?: paths_merge(&usual->slow, &folded);
	paths_clear(&folded);
	call_tree_clear(&tree);
	return error == -EBADMSG ? 0 : error;
}

int usual_call_make(struct usual_call *usual, const struct entry *entry, const struct row *row)
{
	*usual = (struct usual_call){ .entry = entry, .row = row };

	int error = gather_paths(usual);

	/* Where most calls were kept as slow, those are the usual ones. */
	for (size_t i = 0; !error && i < row->slow.count && i < row->histogram.count / 2; i++)
		error = gather_slow_call(usual, row->slow.items[i]);
	return error;
}

void usual_call_clear(struct usual_call *usual)
{
	paths_clear(&usual->paths);
	paths_clear(&usual->slow);
}

static uint32_t find_child(const struct paths *paths, const uint32_t *parent,
			   const struct path *child)
{
	if (parent && *parent == NO_PATH)
		return NO_PATH;
	return paths_find(paths, parent ? *parent : NO_PATH, child->stat, child->clock);
}

struct usual_place usual_place_of(const struct usual_call *usual, const struct usual_place *parent,
				  const struct path *child)
{
	return (struct usual_place){
		find_child(&usual->paths, parent ? &parent->path : NULL, child),
		find_child(&usual->slow, parent ? &parent->slow : NULL, child)
	};
}

/* Leaves `sum` and `self` alone, since the slow calls' are in other units. */
static struct path_totals without_slow(const struct usual_call *usual, struct usual_place place,
				       struct path_totals totals)
{
	if (place.slow == NO_PATH)
		return totals;

	const struct path_totals *slow = &usual->slow.items[place.slow].totals;
	struct off_cpu *off = &totals.off_cpu;

	totals.count = saturating_sub(totals.count, slow->count);
	totals.unwatched = saturating_sub(totals.unwatched, slow->unwatched);
	off->switches = saturating_sub(off->switches, slow->off_cpu.switches);
	off->off_ns = saturating_sub(off->off_ns, slow->off_cpu.off_ns);
	off->wait_ns = saturating_sub(off->wait_ns, slow->off_cpu.wait_ns);
	off->sleep_ns = saturating_sub(off->sleep_ns, slow->off_cpu.sleep_ns);
	return totals;
}

static double calls_at(const struct usual_call *usual, struct usual_place place)
{
	return (double)without_slow(usual, place, usual->paths.items[place.path].totals).count;
}

static const struct row *row_of(const struct usual_call *usual, const struct path *scope)
{
	const struct entry *entry = usual->entry;

	if (scope->parent == NO_PATH)
		return usual->row;
	for (size_t i = 0; i < entry->row_count; i++)
		if (is_of(scope, &entry->rows[i]) && entry->rows[i].histogram.count)
			return &entry->rows[i];
	return NULL;
}

/* Not if `attach` stopped timing it, or if more was put down to the slow calls than there is. */
static bool is_counted(const struct usual_call *usual, struct usual_place place)
{
	if (place.path == NO_PATH)
		return false;

	const struct path *path = &usual->paths.items[place.path];
	const struct row *row = row_of(usual, path);

	return !(row && row->is_partial) &&
	       (place.slow == NO_PATH ||
		usual->slow.items[place.slow].totals.count <= path->totals.count);
}

double usual_count(const struct usual_call *usual, struct usual_place parent,
		   struct usual_place child)
{
	if (!is_counted(usual, parent) || !is_counted(usual, child) ||
	    calls_at(usual, parent) < USUAL_CALLS_MIN)
		return -1;
	return calls_at(usual, child) / calls_at(usual, parent);
}

/* On its clock, without the slow calls. 0 if that leaves nothing, or only an estimate's error. */
static double mean_ns(const struct usual_call *usual, struct usual_place place, double ns_per_unit)
{
	static const struct path_totals none;
	const struct path *path = &usual->paths.items[place.path];
	const struct path_totals *slow =
		place.slow == NO_PATH ? &none : &usual->slow.items[place.slow].totals;
	uint64_t slow_ns =
		saturating_sub(slow->sum, path->clock == CLK_TICKS ? 0 : slow->off_cpu.off_ns);
	double sum_ns = (double)path->totals.sum * ns_per_unit - (double)slow_ns;
	double error_ns = clock_counts_cycles(path->clock) ? (double)slow_ns / 10 : 0;

	return calls_at(usual, place) >= 1 && sum_ns > error_ns ? sum_ns / calls_at(usual, place)
								: 0;
}

struct usual_times usual_times(const struct usual_call *usual, struct usual_place place,
			       const struct path *scope, double ns_per_unit)
{
	if (scope->clock == usual->row->clock && usual->most_value)
		ns_per_unit = usual->ns_per_unit;

	const struct row *row = row_of(usual, scope);
	struct usual_times times = { 0 };
	struct path_totals totals = { 0 };

	if (place.path != NO_PATH && scope->parent != NO_PATH)
		totals = usual->paths.items[place.path].totals;
	else if (row)
		totals = (struct path_totals){ row->histogram.count, row->histogram.sum, 0,
					       row->unwatched, row->off_cpu };
	if (!totals.count || ns_per_unit <= 0)
		return times;

	/* A stat's median says little of a path that has few of its calls. */
	bool has_median = row && totals.count >= row->histogram.count / 2;

	if (has_median)
		times.elapsed_ns = ns_per_unit * (double)histogram_quantile(&row->histogram, 1, 2);
	else if (place.path == NO_PATH ||
		 (times.elapsed_ns = mean_ns(usual, place, ns_per_unit)) <= 0)
		return times;
	times.known = true;
	totals = without_slow(usual, place, totals);

	uint64_t watched = saturating_sub(totals.count, totals.unwatched);

	if (!watched || totals.off_cpu.switches <= watched / 2)
		return times;
	times.off_ns = (double)totals.off_cpu.off_ns / (double)watched;
	times.wait_ns = (double)totals.off_cpu.wait_ns / (double)watched;
	times.sleep_ns = (double)totals.off_cpu.sleep_ns / (double)watched;
	if (scope->clock != CLK_TICKS)
		times.elapsed_ns += times.off_ns;
	return times;
}
