#include "ctl/format/stacks.h"

#include <stdlib.h>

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
