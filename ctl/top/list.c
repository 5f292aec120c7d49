/* Which lines `top` lists, and in what order. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"
#include "ctl/top/top.h"

static double per_call(const struct off_cpu *off_cpu, uint64_t calls, uint64_t ns)
{
	return calls && off_cpu_is_split(off_cpu) ? (double)ns / (double)calls : -1;
}

double top_value(const struct top_view *view, const struct top_line *line, enum top_column column)
{
	const struct ranked *ranked = &line->ranked;
	const struct row *row = ranked->row;
	const struct branch *path = line->branch.is_path ? &line->branch : NULL;
	const struct off_cpu *off_cpu = path ? &path->totals.off_cpu : &row->off_cpu;
	uint64_t watched = path			 ? branch_watched(path)
			   : row_is_watched(row) ? row->histogram.count - row->unwatched
						 : 0;
	const struct histogram *histogram = &row->histogram;
	uint64_t events = row->kind == KIND_COUNTER ? row->counter
			  : row->kind == KIND_POOL  ? row->pool.allocs
						    : histogram->count;

	switch (column) {
	case TOP_RATE:
		return (double)(path ? path->totals.count : events) * 1e9 /
		       (double)view->window.interval_ns;
	case TOP_SHARE:
		return path ? path->share : ranked->share;
	case TOP_TOTAL:
		return (double)(path ? path->total : ranked->time_open);
	case TOP_P50:
	case TOP_P99:
		if (!histogram->count)
			return -1;
		return (double)ranked_less_overhead(
			ranked, histogram_quantile(histogram, column == TOP_P50 ? 50 : 99, 100));
	case TOP_WAITING:
		return per_call(off_cpu, watched, off_cpu->wait_ns);
	case TOP_ASLEEP:
		return per_call(off_cpu, watched, off_cpu->sleep_ns);
	default:
		return 0;
	}
}

static bool is_in_own_unit(enum top_column column)
{
	return column == TOP_TOTAL || column == TOP_P50 || column == TOP_P99;
}

/* Figures in different units do not compare, so those rows stay apart, and idle ones go last. */
static int compare_units(const struct top_line *a, const struct top_line *b)
{
	const struct row *first = a->ranked.row, *second = b->ranked.row;

	return (a->key <= 0) - (b->key <= 0) ?:
		       compare_u64(first->kind, second->kind) ?:
		       compare_u64(first->clock, second->clock);
}

static int order_lines(const void *a, const void *b, void *context)
{
	const struct top_line *first = a, *second = b;
	const struct top_view *view = context;
	int by_stat = row_compare(first->ranked.row, second->ranked.row);
	int by_process = strcmp(first->entry->name, second->entry->name)
				 ?: compare_u64(first->entry->pid, second->entry->pid);
	int by_key = (first->key < second->key) - (first->key > second->key);
	int by_unit = is_in_own_unit(view->sort) ? compare_units(first, second) : 0;
	int order = view->sort == TOP_STAT ? by_stat ?: by_process : by_key ?: by_process ?: by_stat;

	return by_unit ?: view->reversed ? -order : order;
}

bool top_passes_filter(const struct top_view *view, const struct entry *entry, const char *stat)
{
	return strcasestr(stat, view->filter) || strcasestr(entry->name, view->filter) ||
	       !strcmp(format_integer(entry->pid).text, view->filter);
}

static void list_rows(struct top_view *view, const struct ranking *ranking)
{
	for (size_t i = 0; i < ranking->count; i++) {
		struct top_line line = { .entry = ranking->entry, .ranked = ranking->rows[i] };
		const struct row *row = line.ranked.row;

		if (!top_passes_filter(view, line.entry, row->name))
			continue;
		line.key = top_value(view, &line, view->sort);
		if (is_in_own_unit(view->sort) && row_has_rate(row))
			line.key = row_ns(row, line.key);
		view->lines[view->line_count++] = line;
	}
}

static struct top_line line_of_branch(const struct entry *entry, const struct branch *branch,
				      uint64_t place)
{
	static const struct row no_stat = { .name = "" };
	struct top_line line = { .entry = entry, .branch = *branch, .place = place };

	line.ranked = branch->ranked ? *branch->ranked : (struct ranked){ .row = &no_stat };
	line.branch.ranked = NULL;
	return line;
}

static uint64_t hash_name(uint64_t hash, const char *name)
{
	do
		hash = (hash ^ (uint8_t)*name) * UINT64_C(0x100000001b3);
	while (*name++);
	return hash;
}

/* Lists the branches that were active and pass the filter, and those above them. */
static int list_tree(struct top_view *view, const struct ranking *ranking)
{
	const struct entry *entry = ranking->entry;
	struct tree tree;
	int error = tree_make(&tree, ranking, &entry->paths);
	struct {
		bool listed;
		uint64_t place;
	} *marks = calloc(tree.count + 1, sizeof(*marks));

	for (size_t i = tree.count; marks && i--;) {
		const struct branch *branch = &tree.branches[i];

		marks[i].listed |= (branch->totals.count || branch->total) &&
				   top_passes_filter(view, entry, branch->name);
		if (branch->parent != NO_PATH)
			marks[branch->parent].listed |= marks[i].listed;
	}
	for (size_t i = 0; marks && i < tree.count; i++) {
		const struct branch *branch = &tree.branches[i];

		marks[i].place =
			hash_name(branch->depth ? marks[branch->parent].place : 1, branch->name);
		if (marks[i].listed)
			view->lines[view->line_count++] =
				line_of_branch(entry, branch, marks[i].place);
	}
	error = marks ? error : -ENOMEM;
	free(marks);
	free(tree.branches);
	return error;
}

static int list_entry(struct top_view *view, const struct entry *entry)
{
	struct ranking ranking;
	int error = ranking_make(&ranking, entry, view->subtract_overhead);

	if (view->as_tree)
		error = error ?: list_tree(view, &ranking);
	else
		list_rows(view, &ranking);
	free(ranking.rows);
	return error;
}

static bool is_chosen(const struct top_view *view, const struct top_line *line)
{
	const struct entry *chosen = &view->chosen;

	return chosen->row_count && view->chosen_place == line->place &&
	       !strcmp(chosen->id, line->entry->id) &&
	       !entry_compare_program(chosen, line->entry) &&
	       !row_compare(chosen->rows, line->ranked.row);
}

bool top_is_on_chosen(const struct top_view *view)
{
	return view->cursor < view->line_count && is_chosen(view, &view->lines[view->cursor]);
}

int top_list(struct top_view *view)
{
	size_t row_count = 0;
	int error = 0;

	for (size_t i = 0; i < view->window.entry_count; i++)
		row_count +=
			view->window.entries[i].row_count + view->window.entries[i].paths.count;
	free(view->lines);
	view->line_count = view->cursor = 0;
	view->lines = calloc(row_count + 1, sizeof(*view->lines));
	if (!view->lines)
		return -ENOMEM;
	for (size_t i = 0; !error && i < view->window.entry_count; i++)
		error = list_entry(view, &view->window.entries[i]);
	if (!view->as_tree)
		qsort_r(view->lines, view->line_count, sizeof(*view->lines), order_lines, view);
	for (size_t i = 0; i < view->line_count; i++)
		if (is_chosen(view, &view->lines[i]))
			view->cursor = i;
	return error;
}

void top_move(struct top_view *view, long lines)
{
	if (!view->line_count)
		return;
	if (lines < 0)
		view->cursor = (size_t)saturating_sub(view->cursor, (uint64_t)-lines);
	else
		view->cursor =
			(size_t)min_u64(view->cursor + (uint64_t)lines, view->line_count - 1);

	struct row row = *view->lines[view->cursor].ranked.row;
	struct entry entry = *view->lines[view->cursor].entry;

	entry.rows = &row;
	entry.row_count = 1;
	entry.paths.count = 0;
	view->chosen_place = view->lines[view->cursor].place;
	entry_clear(&view->chosen);
	entry_copy(&view->chosen, &entry); /* without it, the cursor just goes to the top */
}
