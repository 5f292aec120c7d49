#include "common/html.h"

#include <stdlib.h>
#include <string.h>

#include "common/text.h"

void html_text(FILE *out, const char *safe_text)
{
	for (const char *next = safe_text; *next; next++) {
		if (strchr("<>&\"'", *next))
			fprintf(out, "&#%d;", *next);
		else
			putc_unlocked(*next, out);
	}
}

bool html_name(FILE *out, const char *name)
{
	char *text = text_escape(name);

	if (!text)
		return false;
	html_text(out, text);
	free(text);
	return true;
}

void html_begin_page(FILE *out, const char *title)
{
	static const char style[] =
#include "common/html.css.inc"
		;

	fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	      "<link rel=\"icon\" href=\"data:,\">\n<title>",
	      out);
	html_text(out, title);
	fprintf(out, "</title>\n<style>\n%s</style>\n<h1>", style);
	html_text(out, title);
	fputs("</h1>\n", out);
}

void html_end_page(FILE *out)
{
	static const char script[] =
#include "common/html.js.inc"
		;

	fprintf(out, "<script>\n%s</script>\n</html>\n", script);
}

static void render_paragraphs(const struct grid *grid)
{
	const char *cell = grid->cells + strlen(grid->cells) + 1;

	for (; cell < grid->cells + grid->size; cell += strlen(cell) + 1) {
		fputs(grid->is_title ? "<h2>" : "<p>", grid->out);
		html_text(grid->out, cell);
		fputs(grid->is_title ? "</h2>\n" : "</p>\n", grid->out);
	}
}

/* Gives the next row's first cell. */
static const char *render_row(const struct grid *grid, const char *cell, bool is_heading)
{
	fputs_unlocked("<tr>", grid->out);
	for (size_t i = 0; i < grid->column_count; i++, cell += strlen(cell) + 1) {
		if (!grid->columns[i].width)
			continue;
		fputs_unlocked(is_heading ? "<th" : "<td", grid->out);
		fputs_unlocked(grid->columns[i].left_aligned ? " class=text>" : ">", grid->out);
		fputs_unlocked(is_heading && *cell ? "<button>" : "", grid->out);
		html_text(grid->out, cell);
		fputs_unlocked(is_heading && *cell ? "</button>" : "", grid->out);
	}
	putc_unlocked('\n', grid->out);
	return cell;
}

void html_render_grid(const struct grid *grid)
{
	if (grid->column_count == 1) {
		render_paragraphs(grid);
		return;
	}
	fputs("<div class=table><table>\n<thead>", grid->out);

	const char *cell = render_row(grid, grid->cells, true);

	fputs("<tbody>", grid->out);
	while (cell < grid->cells + grid->size)
		cell = render_row(grid, cell, false);
	fputs("</table></div>\n", grid->out);
}
