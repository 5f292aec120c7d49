/* The texts that `top` shows in place of its list. */
#include <stdlib.h>

#include "ctl/format/bars.h"
#include "ctl/top/top.h"

char *top_compose(const struct top_view *view, top_writer *write)
{
	char *text = NULL;
	size_t size;
	struct table table = { .out = open_memstream(&text, &size) };

	if (!table.out)
		return NULL;
	write(&table, view);
	table_finish(&table);
	fclose(table.out);
	return text;
}

/* The histogram report, of the chosen stat. */
static void write_stat(struct table *table, const struct top_view *view)
{
	if (!top_is_on_chosen(view))
		return;

	const struct top_line *line = &view->lines[view->cursor];
	struct ranked ranked = line->ranked;
	struct ranking ranking = {
		.entry = line->entry, .rows = &ranked, .count = 1, .clock_count = 1
	};

	ranked.ends_clock = true;
	ranked.unscoped = 0;
	section_heading(table, line->entry, &view->window);
	section_bars(table, &ranked, &(struct report_options){ .unicode = view->unicode });
	section_summary(table, &ranking);
	section_details(table, &ranking);
}

const struct top_page top_stat_page = {
	.write = write_stat,
	.if_empty = "This stat is not being recorded now.",
	.keys = "Esc back  Up/Down scroll  w slow calls  Space pause  q quit",
};

const struct top_page top_open_page = {
	.write = top_write_open,
	.if_empty = "No thread is in a scope.",
	.keys = "Esc back  Up/Down scroll  Space pause  q quit",
};

const struct top_page top_slow_page = {
	.write = top_write_slow_calls,
	.if_empty = "This stat has no slow calls. Only scopes keep them.",
	.keys = "Esc back  Up/Down scroll  r longest or latest first  w fetch again  q quit",
	.holds_still = true,
};

void top_turn_to(struct top_view *view, const struct top_page *page)
{
	free(view->text);
	view->page = page;
	view->text = page ? top_compose(view, page->write) : NULL;
}
