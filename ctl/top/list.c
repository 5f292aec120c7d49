/* Which lines `top` lists, and in what order. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"
#include "ctl/top/top.h"

static double per_call(const struct row *row, uint64_t ns)
{
	if (!row_is_watched(row) || !off_cpu_is_split(&row->off_cpu))
		return -1;
	return (double)ns / (double)(row->histogram.count - row->unwatched);
}

double top_value(const struct top_view *view, const struct ranked *ranked, enum top_column column)
{
	const struct row *row = ranked->row;
	const struct histogram *histogram = &row->histogram;
	uint64_t events = row->kind == KIND_COUNTER ? row->counter
			  : row->kind == KIND_POOL  ? row->pool.allocs
						    : histogram->count;

	switch (column) {
	case TOP_RATE:
		return (double)events * 1e9 / (double)view->window.interval_ns;
	case TOP_SHARE:
		return ranked->share;
	case TOP_TOTAL:
		return (double)ranked->total;
	case TOP_P50:
	case TOP_P99:
		if (!histogram->count)
			return -1;
		return (double)ranked_less_overhead(
			ranked, histogram_quantile(histogram, column == TOP_P50 ? 50 : 99, 100));
	case TOP_WAITING:
		return per_call(row, row->off_cpu.wait_ns);
	case TOP_ASLEEP:
		return per_call(row, row->off_cpu.sleep_ns);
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

static bool passes_filter(const struct top_view *view, const struct entry *entry,
			  const struct row *row)
{
	return strcasestr(row->name, view->filter) || strcasestr(entry->name, view->filter) ||
	       !strcmp(format_integer(entry->pid).text, view->filter);
}

static int list_entry(struct top_view *view, const struct entry *entry)
{
	struct ranking ranking;
	int error = ranking_make(&ranking, entry, view->subtract_overhead);

	for (size_t i = 0; i < ranking.count; i++) {
		const struct ranked *ranked = &ranking.rows[i];

		if (!passes_filter(view, entry, ranked->row))
			continue;

		double key = top_value(view, ranked, view->sort);

		if (is_in_own_unit(view->sort) && row_has_rate(ranked->row))
			key = row_ns(ranked->row, key);
		view->lines[view->line_count++] = (struct top_line){ entry, *ranked, key };
	}
	free(ranking.rows);
	return error;
}

static bool is_chosen(const struct top_view *view, const struct top_line *line)
{
	const struct entry *chosen = &view->chosen;

	return chosen->row_count && !strcmp(chosen->id, line->entry->id) &&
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
		row_count += view->window.entries[i].row_count;
	free(view->lines);
	view->line_count = view->cursor = 0;
	view->lines = calloc(row_count + 1, sizeof(*view->lines));
	if (!view->lines)
		return -ENOMEM;
	for (size_t i = 0; !error && i < view->window.entry_count; i++)
		error = list_entry(view, &view->window.entries[i]);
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
	entry_clear(&view->chosen);
	entry_copy(&view->chosen, &entry); /* without it, the cursor just goes to the top */
}
