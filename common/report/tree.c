#include "common/report/tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define INDENT_DEPTH_MAX 16

/* What the paths that end in one stat have in common. */
struct stat_use {
	const struct ranked *ranked;
	size_t path_count;
};

struct builder {
	const struct ranking *ranking;
	const struct ranked *on_clock[CLK_COUNT];
	struct paths stats; /* as a set of names and clocks */
	struct stat_use *uses;
	struct tree unsorted;
};

static struct stat_use *find_use(const struct builder *builder, const char *name,
				 enum clock_id clock)
{
	uint32_t index = paths_find(&builder->stats, NO_PATH, name, clock);

	return index == NO_PATH ? NULL : &builder->uses[index];
}

static bool match_rows(struct builder *builder, const struct paths *paths)
{
	for (size_t i = 0; i < paths->count; i++) {
		struct path stat = paths->items[i];

		stat.parent = NO_PATH;

		uint32_t index = paths_add(&builder->stats, &stat);

		if (index == NO_PATH)
			return false;
		builder->uses[index].path_count++;
	}
	for (size_t i = 0; i < builder->ranking->count; i++) {
		const struct ranked *ranked = &builder->ranking->rows[i];
		const struct row *row = ranked->row;
		struct stat_use *use = find_use(builder, row->name, row->clock);

		builder->on_clock[row->clock] = builder->on_clock[row->clock] ?: ranked;
		if (use && (!use->ranked || (row->has_self && !use->ranked->row->has_self)))
			use->ranked = ranked;
	}
	return true;
}

static void add_path(struct builder *builder, const struct path *path)
{
	static struct row unknown_rate; /* not const, which would put its zeros in the library */
	const struct stat_use *use = find_use(builder, path->stat, path->clock);
	const struct ranked *ranked = use->ranked, *peer = builder->on_clock[path->clock];
	uint64_t count = path->totals.count, row_count = ranked ? ranked->row->histogram.count : 0;
	uint64_t overhead = ranked ? saturating_mul(count, ranked->subtracted) : 0;
	uint64_t self = saturating_sub(path->totals.self, overhead);

	builder->unsorted.branches[builder->unsorted.count++] = (struct branch){
		.name = path->stat,
		.clock = path->clock,
		.parent = path->parent,
		.is_path = true,
		/* In a running program the two counts are read a moment apart. */
		.is_whole_row =
			ranked && use->path_count == 1 && count >= row_count - row_count / 100,
		.ranked = ranked,
		.scale = peer ? peer->row : &unknown_rate,
		.totals = path->totals,
		.self = self,
		.total = self,
	};
}

static void add_row_without_path(struct builder *builder, const struct ranked *ranked)
{
	const struct row *row = ranked->row;
	const struct stat_use *use = find_use(builder, row->name, row->clock);
	bool is_in_other = row->has_self && find_use(builder, PATH_OTHER, row->clock);

	if (use && (use->ranked == ranked || row->has_self))
		return;
	builder->unsorted.branches[builder->unsorted.count++] = (struct branch){
		.name = row->name,
		.clock = row->clock,
		.parent = NO_PATH,
		.is_whole_row = true,
		.ranked = ranked,
		.scale = row,
		.totals = { row->histogram.count, row->histogram.sum, row->self, row->unwatched,
			    row->off_cpu },
		.self = row->has_self ? ranked->self : ranked->total,
		.total = ranked->time_open,
		.share = ranked->cumulative < 0 || is_in_other ? -1 : ranked->share,
		.total_share = ranked_share_of(ranked, ranked->time_open),
	};
}

/* Children come after their parents, so one pass backwards adds up every subtree. */
static void add_up(const struct builder *builder, size_t path_count, uint32_t *descendants)
{
	struct branch *branches = builder->unsorted.branches;

	for (size_t i = path_count; i--;) {
		struct branch *branch = &branches[i];
		const struct ranked *peer = builder->on_clock[branch->clock];

		branch->share = peer ? ranked_share_of(peer, branch->self) : -1;
		branch->total_share = peer ? ranked_share_of(peer, branch->total) : -1;
		if (branch->parent == NO_PATH)
			continue;

		struct branch *parent = &branches[branch->parent];

		descendants[branch->parent] += descendants[i] + 1;
		if (parent->clock == branch->clock)
			parent->total = saturating_add(parent->total, branch->total);
	}
}

/* Outermost ones go first, and those with no clock last among their siblings. */
static int order_siblings(const void *a, const void *b)
{
	const struct branch *first = *(const struct branch *const *)a;
	const struct branch *second = *(const struct branch *const *)b;
	int order = compare_u64((uint32_t)(first->parent + 1), (uint32_t)(second->parent + 1));

	order = order ?: compare_u64(branch_kind(first), branch_kind(second));
	order = order ?: compare_u64((uint64_t)first->clock - 1, (uint64_t)second->clock - 1);
	return order ?: compare_u64(second->total, first->total) ?: strcmp(first->name, second->name);
}

/* Each branch goes after its parent and the subtrees of its greater siblings. */
static bool arrange(struct tree *tree, const struct tree *unsorted, const uint32_t *descendants)
{
	const struct branch **sorted = calloc(unsorted->count + 1, sizeof(*sorted));
	uint32_t *places = calloc(unsorted->count + 1, sizeof(*places)), next = 0;
	bool allocated = sorted && places;

	for (size_t i = 0; allocated && i < unsorted->count; i++)
		sorted[i] = &unsorted->branches[i];
	if (allocated)
		qsort(sorted, unsorted->count, sizeof(*sorted), order_siblings);
	for (size_t i = 0; allocated && i < unsorted->count; i++) {
		struct branch branch = *sorted[i];
		size_t index = (size_t)(sorted[i] - unsorted->branches);

		if (i && branch.parent != sorted[i - 1]->parent)
			next = places[branch.parent] + 1;
		if (branch.parent != NO_PATH) {
			branch.parent = places[branch.parent];
			branch.depth = tree->branches[branch.parent].depth + 1;
		}
		tree->branches[places[index] = next] = branch;
		next += descendants[index] + 1;
		tree->count++;
	}
	free(sorted);
	free(places);
	return allocated;
}

int tree_make(struct tree *tree, const struct ranking *ranking, const struct paths *paths)
{
	size_t room = paths->count + ranking->count + 1;
	uint32_t *descendants = calloc(room, sizeof(*descendants));
	struct builder builder = {
		.ranking = ranking,
		.uses = calloc(room, sizeof(struct stat_use)),
		.unsorted.branches = calloc(room, sizeof(struct branch)),
	};

	*tree = (struct tree){ calloc(room, sizeof(struct branch)), 0 };

	bool whole = descendants && builder.uses && builder.unsorted.branches && tree->branches &&
		     match_rows(&builder, paths);

	if (whole) {
		for (size_t i = 0; i < paths->count; i++)
			add_path(&builder, &paths->items[i]);
		for (size_t i = 0; i < ranking->count; i++)
			add_row_without_path(&builder, &ranking->rows[i]);
		add_up(&builder, paths->count, descendants);
		whole = arrange(tree, &builder.unsorted, descendants);
	}
	paths_clear(&builder.stats);
	free(builder.uses);
	free(builder.unsorted.branches);
	free(descendants);
	return whole ? 0 : -ENOMEM;
}

struct formatted format_indent(uint32_t depth)
{
	struct formatted indent = { "" };

	memset(indent.text, ' ', 2 * (size_t)min_u64(depth, INDENT_DEPTH_MAX));
	if (depth <= INDENT_DEPTH_MAX)
		return indent;
	return format_join(indent.text, format_join(format_integer(depth).text, "> ").text);
}
