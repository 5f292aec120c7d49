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

/* `names` serves as a set, which numbers them. */
static bool write_frames(FILE *out, const struct tree *tree, const struct branch *first,
			 struct paths *names)
{
	fputs("<data hidden", out);
	html_rate(out, first->scale);
	fputs(" data-frames=\"", out);
	for (const struct branch *branch = first; branch < tree->branches + tree->count; branch++) {
		if (!branch->is_path || branch->clock != first->clock)
			continue;

		uint32_t name = paths_add(
			names, &(struct path){ .parent = NO_PATH, .stat = (char *)branch->name });

		if (name == NO_PATH)
			return false;
		html_number(out, (uint64_t)(branch - tree->branches));
		html_number(out, branch->parent);
		html_number(out, name);
		html_number(out, branch->totals.count);
		html_number(out, branch->totals.unwatched);
		html_number(out, branch->self);
		html_number(out, branch->totals.off_cpu.off_ns);
		html_number(out, branch->ranked && branch->ranked->row->recursive);
	}
	fputs("\"></data>\n", out);
	return true;
}

static bool write_names(FILE *out, const struct paths *names)
{
	bool whole = true;

	fputs("<ul hidden class=names>", out);
	for (size_t i = 0; i < names->count; i++) {
		fputs_unlocked("<li>", out);
		whole &= html_name(out, names->items[i].stat);
	}
	fputs("</ul>", out);
	return whole;
}

static bool write_caption(FILE *out, const struct html_flames *flames, enum clock_id clock,
			  bool compares)
{
	bool whole = html_begin_caption(out, flames->program);

	fprintf(out, "Call paths on %s, with callers above.", clock_names[clock]);
	if (compares)
		fprintf(out,
			" Widths are the new side's. A call costs over %s more on a red path, and "
			"as"
			" much less on a blue one; a yellow path is new. Only the table allows for "
			"noise.",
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
	struct paths names = { 0 };

	if (!first)
		return true;
	if (old && row_has_rate(old->scale) != row_has_rate(first->scale))
		old = NULL;
	fprintf(out, "<figure class=flame data-clock=%s data-unit=%s data-threshold=%s%s>",
		clock_names[clock], clock_counts_cycles(clock) ? "cycles" : "ticks",
		format_decimal(flames->threshold, 6).text,
		clock == CLK_TICKS ? " data-runs-off-cpu" : "");

	bool whole = write_caption(out, flames, clock, old) &&
		     (!old || write_frames(out, trees, old, &names)) &&
		     write_frames(out, tree, first, &names) && write_names(out, &names);

	fputs("</figure>\n", out);
	paths_clear(&names);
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
