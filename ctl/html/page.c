#include "ctl/html/page.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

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
#include "ctl/html/style.inc"
		;

	fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	      "img-src data:; script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
	      "<link rel=\"icon\" href=\"data:,\">\n<title>",
	      out);
	html_text(out, title);
	fprintf(out, "</title>\n<style>\n%s</style>\n<h1>", style);
	html_text(out, title);
	fputs("</h1>\n<noscript><p>The graphs need JavaScript.</p></noscript>\n", out);
}

void html_end_page(FILE *out)
{
	static const char script[] =
#include "ctl/html/script.inc"
		;

	fprintf(out, "<script>\n%s</script>\n</html>\n", script);
}

static void render_paragraphs(const struct table *table)
{
	const char *cell = table_cells(table) + strlen(table_cells(table)) + 1;

	for (; cell < table_cells_end(table); cell += strlen(cell) + 1) {
		fputs(table->is_title ? "<section><h2>" : "<p>", table->out);
		html_text(table->out, cell);
		fputs(table->is_title ? "</h2>\n" : "</p>\n", table->out);
	}
}

static const char *last_cell(const struct table *table, const char *cell)
{
	for (size_t i = 1; i < table->column_count; i++)
		cell += strlen(cell) + 1;
	return cell;
}

enum row_role {
	ROW_OF_DATA,
	ROW_OF_HEADINGS,
	ROW_OF_BUTTONS
};

/* Gives the next row's first cell. */
static const char *render_row(const struct table *table, const char *cell, enum row_role role,
			      const char *class)
{
	if (class)
		fprintf(table->out, "<tr class=%s>", class);
	else
		fputs_unlocked("<tr>", table->out);
	for (size_t i = 0; i < table->column_count; i++, cell += strlen(cell) + 1) {
		if (!table->columns[i].width)
			continue;
		fputs_unlocked(role == ROW_OF_DATA ? "<td" : "<th", table->out);
		fputs_unlocked(table->columns[i].left_aligned ? " class=text>" : ">", table->out);
		fputs_unlocked(role == ROW_OF_BUTTONS && *cell ? "<button>" : "", table->out);
		html_text(table->out, cell);
		fputs_unlocked(role == ROW_OF_BUTTONS && *cell ? "</button>" : "", table->out);
	}
	putc_unlocked('\n', table->out);
	return cell;
}

static void render_rows(const struct table *table, html_row_classifier *classify, bool sorts)
{
	fprintf(table->out, "<div class=%s><table>\n<thead>", sorts ? "table" : "fixed");

	const char *cell = render_row(table, table_cells(table),
				      sorts ? ROW_OF_BUTTONS : ROW_OF_HEADINGS, NULL);

	fputs("<tbody>", table->out);
	while (cell < table_cells_end(table))
		cell = render_row(table, cell, ROW_OF_DATA,
				  classify ? classify(last_cell(table, cell)) : NULL);
	fputs("</table></div>\n", table->out);
}

void html_render_classified(const struct table *table, html_row_classifier *classify)
{
	render_rows(table, classify, true);
}

void html_render_fixed(const struct table *table, html_row_classifier *classify)
{
	if (table->column_count == 1)
		render_paragraphs(table);
	else
		render_rows(table, classify, false);
}

void html_render_table(const struct table *table)
{
	if (table->column_count == 1)
		render_paragraphs(table);
	else
		html_render_classified(table, NULL);
}
