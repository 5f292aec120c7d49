#include "ctl/format/stacks.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>

/* Enough for a chain of 10,000 scopes, or for 100,000 paths that are each 600 deep. */
#define FRAMES_MAX 64000000

int visit_trees(const struct snapshot *snapshot, const struct report_options *options,
		tree_visitor *visit, void *context)
{
	int error = 0;

	for (size_t i = 0; !error && i < snapshot->entry_count; i++) {
		const struct entry *entry = &snapshot->entries[i];
		struct ranking ranking;
		struct tree tree = { 0 };

		error = ranking_make(&ranking, entry, options->subtract_overhead);
		error = error ?: tree_make(&tree, &ranking, &entry->paths);
		error = error ?: visit(context, entry, &tree);
		free(tree.branches);
		free(ranking.rows);
	}
	return error;
}

struct stack_size {
	bool only_self;
	uint64_t frames;
};

static int count_frames(void *context, const struct entry *entry, const struct tree *tree)
{
	struct stack_size *size = context;

	(void)entry;
	for (size_t i = 0; i < tree->count; i++)
		if (is_frame(&tree->branches[i]) && (tree->branches[i].self || !size->only_self))
			size->frames += tree->branches[i].depth + 1;
	return 0;
}

int check_stack_size(const struct snapshot *snapshot, const struct report_options *options,
		     bool only_self)
{
	struct stack_size size = { .only_self = only_self };
	int error = visit_trees(snapshot, options, count_frames, &size);

	if (error || size.frames <= FRAMES_MAX)
		return error;
	warnx("these stacks have %s frames in all, and the limit is %s: "
	      "the formats tree, html and json have no limit",
	      format_count(size.frames).text, format_count(FRAMES_MAX).text);
	return -EFBIG;
}

unsigned stack_clocks(const struct snapshot *snapshot)
{
	unsigned clocks = 0;

	for (size_t i = 0; i < snapshot->entry_count; i++) {
		const struct entry *entry = &snapshot->entries[i];

		for (size_t p = 0; p < entry->paths.count; p++)
			clocks |= 1U << entry->paths.items[p].clock;
		for (size_t r = 0; r < entry->row_count; r++)
			clocks |= (unsigned)entry->rows[r].has_self << entry->rows[r].clock;
	}
	return clocks;
}
