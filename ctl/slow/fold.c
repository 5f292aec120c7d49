#include "ctl/slow/fold.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/report/format.h"

/* A scope that was kept this often was in a loop, so more of it are likely among the missing. */
#define LOOP_CALLS_MIN 8

double call_ns_per_unit(const struct call_tree *tree, const struct row *row, enum clock_id clock)
{
	if (!clock_counts_cycles(clock) && row_has_rate(row))
		return row_ns(row, 1);

	const struct call_scope *longest = NULL;

	for (size_t i = 0; i < tree->scope_count; i++)
		if (tree->scopes[i].clock == clock &&
		    tree->scopes[i].value > (longest ? longest->value : 0))
			longest = &tree->scopes[i];
	if (!longest)
		return 0;
	return (double)(clock == CLK_TICKS ? longest->elapsed_ns : call_scope_run_ns(longest)) /
	       (double)longest->value;
}

/* Of the scopes that are open around this one, the path of the one of its stat. */
static uint32_t recursive_path(const struct paths *paths, const uint32_t *open,
			       const struct call_scope *scope)
{
	for (uint32_t depth = 0; depth < scope->depth; depth++) {
		const struct path *path = &paths->items[open[depth]];

		if (path->clock == scope->clock && !strcmp(path->stat, scope->name))
			return open[depth];
	}
	return NO_PATH;
}

static uint32_t add_scope(struct paths *paths, const uint32_t *open, const struct call_scope *scope,
			  const char *name)
{
	uint32_t place = recursive_path(paths, open, scope);
	uint64_t calls = !scope->resumed || !scope->depth;
	struct path path = {
		.parent = scope->depth ? open[scope->depth - 1] : NO_PATH,
		.clock = scope->clock,
		.stat = (char *)name,
		.totals = { calls, scope->elapsed_ns, calls, scope->watched ? 0 : calls,
			    scope->off_cpu },
	};

	if (place == NO_PATH)
		return paths_add(paths, &path);
	paths->items[place].totals.count += calls;
	return place;
}

static bool set_child(const struct call_tree *tree, const struct row *row,
		      const struct call_child *child, struct paths *paths)
{
	struct path_totals totals = child->totals;

	if (child->clock == row->clock && !strcmp(child->name, row->name))
		return true;

	uint32_t place = paths_add(
		paths, &(struct path){ .clock = child->clock, .stat = (char *)child->name });

	totals.self = totals.count;
	totals.sum = saturating_add(
		saturating_round((double)totals.sum * call_ns_per_unit(tree, row, child->clock)),
		child->clock == CLK_TICKS ? 0 : totals.off_cpu.off_ns);
	if (place != NO_PATH)
		paths->items[place].totals = totals;
	return place != NO_PATH;
}

int call_tree_fold(const struct call_tree *tree, const struct row *row, struct paths *paths,
		   uint32_t *places)
{
	uint32_t *open = calloc(tree->scope_count, sizeof(*open));
	bool whole = open;

	for (size_t i = 0; whole && i < tree->scope_count; i++) {
		const struct call_scope *scope = &tree->scopes[i];

		open[scope->depth] = add_scope(paths, open, scope, i ? scope->name : row->name);
		whole = open[scope->depth] != NO_PATH;
		if (places)
			places[i] = open[scope->depth];
	}
	for (size_t i = 0; whole && i < tree->child_count; i++)
		whole = set_child(tree, row, &tree->children[i], paths);
	free(open);
	return whole ? 0 : -ENOMEM;
}

double call_deep_scale(const struct call_tree *tree, const struct paths *folded)
{
	double entered = (double)tree->left_out + (double)tree->scope_count, kept = 0;

	for (size_t i = 0; i < folded->count; i++) {
		if (path_is_deep(&folded->items[i]))
			kept += (double)folded->items[i].totals.count;
		else
			entered -= (double)folded->items[i].totals.count;
	}
	return kept > 0 && entered > kept ? entered / kept : 1;
}

double path_scale(const struct paths *folded, size_t index, double deep_scale)
{
	const struct path *path = &folded->items[index];

	/* Long scopes outlast the ring, so they are no fair sample: scaled, they cannot fit. */
	if (!path_is_deep(path) || path->totals.count < LOOP_CALLS_MIN ||
	    (double)path->totals.sum * deep_scale > 2 * (double)folded->items->totals.sum)
		return 1;
	return deep_scale;
}
