/* The paths of a flame graph, as frames.js reads them. */
#include <stdlib.h>

#include "ctl/html/figure.h"
#include "ctl/html/page.h"

#define PROFILES_MAX 2

static const struct branch *find_path(const struct tree *tree, enum clock_id clock)
{
	for (size_t i = 0; i < tree->count; i++)
		if (tree->branches[i].is_path && tree->branches[i].clock == clock)
			return &tree->branches[i];
	return NULL;
}

static void write_frames(FILE *out, const struct tree *tree, const struct branch *first,
			 struct html_names *names)
{
	fputs("<data hidden", out);
	html_rate(out, first->scale);
	fputs(" data-frames=\"", out);
	for (const struct branch *branch = first; branch < tree->branches + tree->count; branch++) {
		if (!branch->is_path || branch->clock != first->clock)
			continue;
		html_number(out, (uint64_t)(branch - tree->branches));
		html_number(out, branch->parent);
		html_name_number(out, names, branch->name);
		html_number(out, branch->totals.count);
		html_number(out, branch->totals.unwatched);
		html_number(out, branch->self);
		html_number(out, branch->totals.off_cpu.off_ns);
		html_number(out, branch->ranked && branch->ranked->row->recursive);
	}
	fputs("\"></data>\n", out);
}

static bool write_caption(FILE *out, const struct html_flames *flames, enum clock_id clock,
			  bool compares)
{
	bool whole = html_begin_caption(out, flames->program);

	fprintf(out, "Call paths on %s, with callers above.", clock_names[clock]);
	if (compares)
		fprintf(out,
			" Widths are the new side's. A call costs over %s more on a red path, "
			"and as much less on a blue one; a yellow path is new. "
			"Only the table allows for noise.",
			format_percent(flames->threshold).text);
	else if (flames->count > 1)
		fputs(" They are the new side's: the old has none to compare with.", out);
	fputs("</figcaption>\n", out);
	return whole;
}

static bool write_flame(FILE *out, const struct html_flames *flames, const struct tree *trees,
			enum clock_id clock)
{
	const struct tree *tree = &trees[flames->count - 1];
	const struct branch *first = find_path(tree, clock);
	const struct branch *old = flames->count > 1 ? find_path(trees, clock) : NULL;
	struct html_names names = { 0 };

	if (!first)
		return true;
	if (old && row_has_rate(old->scale) != row_has_rate(first->scale))
		old = NULL;
	fprintf(out, "<figure class=flame data-clock=%s data-unit=%s data-threshold=%s%s>",
		clock_names[clock], clock_counts_cycles(clock) ? "cycles" : "ticks",
		format_decimal(flames->threshold, 6).text,
		clock == CLK_TICKS ? " data-runs-off-cpu" : "");

	bool whole = write_caption(out, flames, clock, old);

	if (old)
		write_frames(out, trees, old, &names);
	write_frames(out, tree, first, &names);
	whole &= html_finish_names(out, &names);
	fputs("</figure>\n", out);
	return whole;
}

bool html_flames(FILE *out, const struct html_flames *flames)
{
	struct tree trees[PROFILES_MAX] = { 0 };
	bool whole = true;

	for (size_t i = 0; whole && i < flames->count; i++)
		whole = !tree_make(&trees[i], &flames->rankings[i],
				   &flames->rankings[i].entry->paths);
	for (enum clock_id clock = 0; whole && clock < CLK_COUNT; clock++)
		whole = write_flame(out, flames, trees, clock);
	for (size_t i = 0; i < PROFILES_MAX; i++)
		free(trees[i].branches);
	return whole;
}
