/* An entry's paths in the order in which they are shown, each joined to its stat's row. */
#pragma once

#include "common/report/ranking.h"

/* A path, or a row that has none, as an outermost one. Times have the overhead taken off. */
struct branch {
	const char *name;
	enum clock_id clock;
	uint32_t parent; /* an earlier branch, or NO_PATH */
	uint32_t depth;
	bool is_path;
	bool is_whole_row;	     /* its calls are all of its stat's */
	const struct ranked *ranked; /* NULL for "other", and for a caller that a query left out */
	const struct row *scale;     /* a row on its clock, by which to format its times */

	struct path_totals totals;
	uint64_t self;
	uint64_t total; /* its self time and that of all below it on its clock, ended or not */
	double share;	/* of its self time; negative if it has none, or overlaps others */
	double total_share;
};

/* Depth first. Siblings are by kind, then by clock, then greatest first. */
struct tree {
	struct branch *branches;
	size_t count;
};

/*
 * `paths` are the entry's, or empty for a flat list of its rows. 0 or a negative errno.
 * The tree borrows from both, and the caller frees tree->branches.
 */
int tree_make(struct tree *tree, const struct ranking *ranking, const struct paths *paths);

static inline enum stat_kind branch_kind(const struct branch *branch)
{
	return branch->is_path ? KIND_TIME : branch->ranked->row->kind;
}

/* NULL, unless the branch has all of a stat's calls. */
static inline const struct row *branch_whole_row(const struct branch *branch)
{
	return branch->ranked && branch->is_whole_row ? branch->ranked->row : NULL;
}

/* The calls that its off_cpu covers. */
static inline uint64_t branch_watched(const struct branch *branch)
{
	return saturating_sub(branch->totals.count, branch->totals.unwatched);
}

/* What goes before a name. Past some depth that is a number, so that no line is long. */
struct formatted format_indent(uint32_t depth);
