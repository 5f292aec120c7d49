/*
 * A stat's rise in the mean is the sum of a term for each of its paths: that path's time, for each
 * call of the stat, less the same on the old side. The path with the greatest term names the
 * callers. From there the search follows any child that holds most of the rise.
 */
#include "ctl/diff/locate.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/report/format.h"

/*
 * Each search may cross the whole tree, so in a chain of thousands of scopes that all regressed
 * they would take quadratic time, and name the same path. None begins after this many steps in all.
 */
#define STEPS_MAX 500000

/* What goes with each of the comparison's paths. Links are indices plus 1, or 0 for none. */
struct node {
	struct path_totals sides[SIDE_COUNT];
	uint32_t first_child, next_sibling;
	uint32_t next_of_stat;
	uint32_t program; /* its outermost ancestor */
};

struct locator {
	struct paths *paths; /* of both sides, below a root for each program */
	struct node *nodes;
	struct paths stats;	 /* as a set of programs, names and clocks */
	uint32_t *first_of_stat; /* for each of those */
	size_t steps;
};

static bool add_entry(struct locator *locator, const char *program, const struct paths *paths,
		      enum side_id id)
{
	uint32_t root = paths_add(locator->paths,
				  &(struct path){ .parent = NO_PATH, .stat = (char *)program });
	uint32_t *places = calloc(paths->count + 1, sizeof(*places));
	bool whole = places && root != NO_PATH;

	for (size_t i = 0; whole && i < paths->count; i++) {
		struct path path = paths->items[i];

		path.parent = path.parent == NO_PATH ? root : places[path.parent];
		places[i] = paths_add(locator->paths, &path);
		whole = places[i] != NO_PATH;
		if (!whole)
			break;

		struct node *node = &locator->nodes[places[i]];
		struct path_totals *side = &node->sides[id];

		node->program = root;
		side->sum = saturating_add(side->sum, path.totals.sum);
		side->off_cpu.off_ns =
			saturating_add(side->off_cpu.off_ns, path.totals.off_cpu.off_ns);
		side->off_cpu.sleep_ns =
			saturating_add(side->off_cpu.sleep_ns, path.totals.off_cpu.sleep_ns);
	}
	free(places);
	return whole;
}

static bool link_nodes(struct locator *locator)
{
	for (uint32_t i = 0; i < locator->paths->count; i++) {
		struct path path = locator->paths->items[i];
		struct node *node = &locator->nodes[i];

		if (path.parent == NO_PATH)
			continue;
		node->next_sibling = locator->nodes[path.parent].first_child;
		locator->nodes[path.parent].first_child = i + 1;
		path.parent = node->program;

		uint32_t stat = paths_add(&locator->stats, &path);

		if (stat == NO_PATH)
			return false;
		node->next_of_stat = locator->first_of_stat[stat];
		locator->first_of_stat[stat] = i + 1;
	}
	return true;
}

static double time_per_call(const struct node *node, const struct change *change, enum side_id id)
{
	const struct path_totals *totals = &node->sides[id];
	const struct row *row = change->sides[id].readings->row;
	double time = row_has_rate(row) ? row_ns(row, (double)totals->sum) : (double)totals->sum;

	if (change->figures->verdict != VERDICT_REGRESSED)
		time = (double)(change->figures[1].measure.aspect == ASPECT_ASLEEP
					? totals->off_cpu.sleep_ns
					: totals->off_cpu.off_ns);
	return time / (double)max_u64(change->sides[id].samples, 1);
}

static double rise(const struct node *node, const struct change *change)
{
	return time_per_call(node, change, NEW) - time_per_call(node, change, OLD);
}

/* The node that rose the most, and by more than `least`, in a list of children or of a stat's. */
static uint32_t find_greatest(struct locator *locator, const struct change *change, uint32_t link,
			      bool of_stat, double least)
{
	uint32_t greatest = 0;

	for (const struct node *node; link;
	     link = of_stat ? node->next_of_stat : node->next_sibling) {
		node = &locator->nodes[link - 1];
		locator->steps++;
		if (locator->paths->items[link - 1].clock == change->row->clock &&
		    rise(node, change) > least) {
			least = rise(node, change);
			greatest = link;
		}
	}
	return greatest;
}

static int locate(struct locator *locator, struct change *change)
{
	const struct path *items = locator->paths->items;
	uint32_t root = paths_find(locator->paths, NO_PATH, change->program, CLK_NONE);
	uint32_t stat = paths_find(&locator->stats, root, change->row->name, change->row->clock);
	uint32_t link = stat == NO_PATH ? 0
					: find_greatest(locator, change,
							locator->first_of_stat[stat], true, 0);

	if (!link)
		return 0;

	double half = rise(&locator->nodes[link - 1], change) / 2;
	size_t length = 0;

	for (uint32_t child;
	     (child = find_greatest(locator, change, locator->nodes[link - 1].first_child, false,
				    half));)
		link = child;
	for (uint32_t i = link - 1; i != root; i = items[i].parent)
		length++;
	locator->steps += length;
	change->path = (const char **)calloc(length + 1, sizeof(*change->path));
	for (uint32_t i = link - 1; change->path && i != root; i = items[i].parent)
		change->path[--length] = items[i].stat;
	return change->path ? 0 : -ENOMEM;
}

static size_t count_paths(const struct snapshot *snapshot)
{
	size_t count = 0;

	for (size_t i = 0; i < snapshot->entry_count; i++)
		count += snapshot->entries[i].paths.count;
	return count;
}

static bool gather(struct locator *locator, const struct comparison *comparison)
{
	for (enum side_id id = OLD; id < SIDE_COUNT; id++) {
		const struct snapshot *snapshot = &comparison->snapshots[id];

		for (size_t i = 0; i < snapshot->entry_count; i++) {
			const struct entry *entry = &snapshot->entries[i];

			if (entry->paths.count &&
			    !add_entry(locator, comparison->by_program ? entry->name : "",
				       &entry->paths, id))
				return false;
		}
	}
	return link_nodes(locator);
}

int locate_regressions(struct comparison *comparison)
{
	size_t old = count_paths(&comparison->snapshots[OLD]);
	size_t new = count_paths(&comparison->snapshots[NEW]);

	if (!comparison->verdicts[VERDICT_REGRESSED] || !old || !new)
		return 0;

	/* At worst, each path is in a program of its own. */
	struct locator locator = { .paths = &comparison->paths,
				   .nodes = calloc(2 * (old + new), sizeof(struct node)),
				   .first_of_stat = calloc(old + new, sizeof(uint32_t)) };
	int error = locator.nodes && locator.first_of_stat && gather(&locator, comparison)
			    ? 0
			    : -ENOMEM;

	for (size_t i = 0; !error && i < comparison->change_count && locator.steps < STEPS_MAX; i++)
		if (comparison->changes[i].verdict == VERDICT_REGRESSED)
			error = locate(&locator, &comparison->changes[i]);
	paths_clear(&locator.stats);
	free(locator.nodes);
	free(locator.first_of_stat);
	return error;
}
