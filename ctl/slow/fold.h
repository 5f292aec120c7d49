/* A slow call's scopes, with like siblings added up and recursion folded, as in call paths. */
#pragma once

#include "common/codec/call_tree.h"

/*
 * Fills empty paths, of which the first is the call. Their `sum` is elapsed nanoseconds, and `self`
 * counts the calls that were not recursive. The direct children are exact even if some scopes were
 * left out. `places`, unless it is NULL, gets each scope's path. 0 or -ENOMEM.
 */
int call_tree_fold(const struct call_tree *tree, const struct row *row, struct paths *paths,
		   uint32_t *places);

/* Whether a folded path is below the call's direct children, where scopes may be missing. */
static inline bool path_is_deep(const struct path *path)
{
	return path->parent && path->parent != NO_PATH;
}

/* How many deep scopes were entered for each that was kept. */
double call_deep_scale(const struct call_tree *tree, const struct paths *folded);

/* The same for one path, as an estimate, given call_deep_scale(). */
double path_scale(const struct paths *folded, size_t index, double deep_scale);

/* What a count on that clock comes to in nanoseconds, going by the call; 0 if it gives no clue. */
double call_ns_per_unit(const struct call_tree *tree, const struct row *row, enum clock_id clock);
