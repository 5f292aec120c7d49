/* Every path, nested, for people. */
#include <stdlib.h>

#include "common/report/sections.h"

/* Three cells: the time waiting, asleep, and off the CPU for an unknown cause. */
static void add_off_cpu(struct table *table, const struct branch *branch)
{
	const struct off_cpu *off = &branch->totals.off_cpu;
	const uint64_t parts[] = { off->wait_ns, off->sleep_ns, off_cpu_either_ns(off) };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		table_text(table, parts[i] ? format_ns((double)parts[i]).text : "");
}

static void add_branch(struct table *table, const struct branch *branch)
{
	table_number(table, format_count(branch->totals.count));
	table_number(table, format_sample(branch->scale, (double)branch->total));
	table_number(table, format_sample(branch->scale, (double)branch->self));
	table_share(table, branch->share);
	add_off_cpu(table, branch);
	table_text(table, clock_names[branch->clock]);
	table_number(table, format_indent(branch->depth));
	table_append(table, branch->name);
	if (branch->ranked)
		add_caveats(table, branch->ranked->row);
}

static void add_unscoped(struct table *table, const struct entry *entry, const struct ranked *last)
{
	table_skip(table, 2);
	table_number(table, format_sample(last->row, (double)last->unscoped));
	table_share(table, last->unscoped_share);
	table_skip(table, 3);
	table_text(table, clock_names[last->row->clock]);
	table_text(table, unscoped_label(entry));
}

/* The names go last, where no depth or length disturbs the figures. */
static void write_tree(struct table *table, const struct ranking *ranking,
		       const struct report_options *options)
{
	struct tree tree;

	(void)options;
	table->out_of_memory |= tree_make(&tree, ranking, &ranking->entry->paths) != 0;
	table_begin(table, "count|total|self|share|waiting|asleep|either|<clock|<path");
	for (const struct branch *branch = tree.branches; branch < tree.branches + tree.count;
	     branch++)
		if (branch_kind(branch) == KIND_TIME && (branch->totals.count || branch->total))
			add_branch(table, branch);
	for (size_t i = 0; i < ranking->count; i++)
		if (ranking->rows[i].unscoped)
			add_unscoped(table, ranking->entry, &ranking->rows[i]);
	table_end(table);
	table_begin(table, "<");
	add_clock_notes(table, ranking);
	add_entry_notes(table, ranking);
	table_end(table);
	free(tree.branches);
}

int report_tree(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	return report_entries(&(struct table){ .out = out }, snapshot, options, write_tree);
}
