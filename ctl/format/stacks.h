/* What the formats for other profilers' tools share. */
#pragma once

#include "common/report/report.h"
#include "common/report/tree.h"

/* Whether it is a frame of a stack. Spans are not, since they may overlap. */
static inline bool is_frame(const struct branch *branch)
{
	return branch->is_path || (branch->ranked->row->has_self && branch->share >= 0);
}

/* Gives 0 or a negative errno. */
typedef int tree_visitor(void *context, const struct entry *entry, const struct tree *tree);

/* Visits each entry's tree, until that fails. */
int visit_trees(const struct snapshot *snapshot, const struct report_options *options,
		tree_visitor *visit, void *context);

/*
 * Both formats repeat a frame's callers, so their size is the sum of the depths. Gives -EFBIG, and
 * says why, if that is absurd. With `only_self`, frames with no self time have no stack.
 */
int check_stack_size(const struct snapshot *snapshot, const struct report_options *options,
		     bool only_self);

/* A bit for each clock that has frames. */
unsigned stack_clocks(const struct snapshot *snapshot);
