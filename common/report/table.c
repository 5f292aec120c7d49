#include "common/report/table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"

/* After a wider cell the row goes on in the next line, so one long name widens no column. */
#define ALIGNED_WIDTH_MAX 48
#define COLUMN_GAP 2

static void store(struct table *table, const char *text, size_t length)
{
	table->out_of_memory |=
		!buffer_append(&table->cells, text, length) || !buffer_append(&table->cells, "", 1);
}

void table_begin(struct table *table, const char *headings)
{
	table->cells.size = table->column_count = 0;
	table->is_title = false;
	do {
		bool optional = *headings == '?', left_aligned = headings[optional] == '<';
		size_t length = strcspn(headings += optional + left_aligned, "|");

		table->columns[table->column_count++] =
			(struct table_column){ 0, left_aligned, optional };
		store(table, headings, length);
		headings += length;
	} while (*headings++);
	table->cell_count = table->column_count;
}

void table_text(struct table *table, const char *safe_text)
{
	store(table, safe_text, strlen(safe_text));
	table->cell_count++;
}

void table_append(struct table *table, const char *name)
{
	char *text = text_escape(name);

	table->out_of_memory |= !text;
	if (!table->out_of_memory) {
		table->cells.size--;
		store(table, text, strlen(text));
	}
	free(text);
}

void table_fact(struct table *table, const char *before, const char *fact, const char *after)
{
	bool is_empty = table->cells.size > 1 && !table_cells_end(table)[-2];

	if (!is_empty || *before != ',')
		table_append(table, before);
	table_append(table, fact);
	table_append(table, after);
}

void table_name(struct table *table, const char *name)
{
	table_text(table, "");
	if (name)
		table_append(table, name);
}

void table_share(struct table *table, double share)
{
	table_text(table, share < 0 ? "" : format_percent(share).text);
}

void table_skip(struct table *table, size_t cells)
{
	while (cells--)
		table_text(table, "");
}

static void measure_columns(struct table *table)
{
	size_t heading_widths[TABLE_COLUMNS_MAX];
	const char *cell = table_cells(table);

	for (size_t i = 0; i < table->cell_count; i++, cell += strlen(cell) + 1) {
		size_t column = i % table->column_count, width = text_width(cell);

		if (i == column) {
			heading_widths[column] = width ?: 1;
		} else if (*cell) {
			if (width < heading_widths[column] || width > ALIGNED_WIDTH_MAX)
				width = heading_widths[column];
			if (width > table->columns[column].width)
				table->columns[column].width = width;
		}
	}
}

static void fit_columns(struct table *table)
{
	size_t start = 0;

	for (size_t i = 0; i < table->column_count; i++) {
		struct table_column *column = &table->columns[i];

		if (column->optional && start + column->width > PAGE_WIDTH)
			column->width = 0;
		start += column->width ? column->width + COLUMN_GAP : 0;
	}
}

/* Gives the next line's first cell. Spaces are put only before text, so no line ends in one. */
static const char *print_line(const struct table *table, const char *cell)
{
	const char *margin = table->margin ?: "";
	size_t position = 0, start = 0;

	for (size_t i = 0; i < table->column_count; i++, cell += strlen(cell) + 1) {
		const struct table_column *column = &table->columns[i];
		size_t width = text_width(cell), wanted = start;

		if (!column->width)
			continue;
		start += column->width + COLUMN_GAP;
		if (!*cell)
			continue;
		if (!column->left_aligned && width < column->width)
			wanted += column->width - width;
		if (position && position >= wanted) {
			putc_unlocked('\n', table->out);
			position = 0;
		}
		if (!position)
			fputs_unlocked(margin, table->out);
		for (; position < wanted; position++)
			putc_unlocked(' ', table->out);
		fputs_unlocked(cell, table->out);
		position += width;
	}
	if (position)
		putc_unlocked('\n', table->out);
	return cell;
}

void table_end(struct table *table)
{
	if (table->out_of_memory || table->cell_count == table->column_count)
		return;
	table_skip(table, (table->column_count - table->cell_count % table->column_count) %
				  table->column_count);
	if (table->out_of_memory)
		return;
	measure_columns(table);
	if (table->render) {
		table->render(table);
		return;
	}
	fit_columns(table);
	flockfile(table->out);
	for (const char *cell = table_cells(table); cell < table_cells_end(table);)
		cell = print_line(table, cell);
	if (table->margin)
		fputs_unlocked(table->margin, table->out);
	putc_unlocked('\n', table->out);
	funlockfile(table->out);
}

int stream_finish(FILE *out)
{
	if (fflush(out) || ferror(out))
		return -(errno ?: EIO);
	return 0;
}

int table_finish(struct table *table)
{
	buffer_clear(&table->cells);
	return table->out_of_memory ? -ENOMEM : stream_finish(table->out);
}
