#include "common/grid.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

/* A wider cell ends its line, so that one long name does not push all rows off the screen. */
#define ALIGNED_WIDTH_MAX 48
#define COLUMN_GAP 2
#define PAGE_WIDTH 100

static void store(struct grid *grid, const char *text, size_t length)
{
	if (grid->size + length >= grid->room) {
		size_t room = 2 * (grid->size + length) + 1024;
		char *cells = realloc(grid->cells, room);

		if (!cells) {
			grid->out_of_memory = true;
			return;
		}
		grid->cells = cells;
		grid->room = room;
	}
	memcpy(grid->cells + grid->size, text, length);
	grid->size += length;
	grid->cells[grid->size++] = '\0';
}

void grid_begin(struct grid *grid, const char *headings)
{
	grid->size = grid->column_count = 0;
	grid->is_title = false;
	do {
		bool optional = *headings == '?', left_aligned = headings[optional] == '<';
		size_t length = strcspn(headings += optional + left_aligned, "|");

		grid->columns[grid->column_count++] =
			(struct grid_column){ 0, left_aligned, optional };
		store(grid, headings, length);
		headings += length;
	} while (*headings++);
	grid->cell_count = grid->column_count;
}

void grid_text(struct grid *grid, const char *safe_text)
{
	store(grid, safe_text, strlen(safe_text));
	grid->cell_count++;
}

void grid_append(struct grid *grid, const char *name)
{
	char *text = text_escape(name);

	grid->out_of_memory |= !text;
	if (!grid->out_of_memory) {
		grid->size--;
		store(grid, text, strlen(text));
	}
	free(text);
}

void grid_name(struct grid *grid, const char *name)
{
	grid_text(grid, "");
	if (name)
		grid_append(grid, name);
}

void grid_figure(struct grid *grid, struct figure figure)
{
	grid_text(grid, figure.text);
}

void grid_skip(struct grid *grid, size_t cells)
{
	while (cells--)
		grid_text(grid, "");
}

static void measure_columns(struct grid *grid)
{
	size_t heading_widths[GRID_COLUMNS_MAX];
	const char *cell = grid->cells;

	for (size_t i = 0; i < grid->cell_count; i++, cell += strlen(cell) + 1) {
		size_t column = i % grid->column_count, width = text_width(cell);

		if (i == column) {
			heading_widths[column] = width ?: 1;
		} else if (*cell) {
			if (width < heading_widths[column] || width > ALIGNED_WIDTH_MAX)
				width = heading_widths[column];
			if (width > grid->columns[column].width)
				grid->columns[column].width = width;
		}
	}
}

static void fit_columns(struct grid *grid)
{
	size_t start = 0;

	for (size_t i = 0; i < grid->column_count; i++) {
		struct grid_column *column = &grid->columns[i];

		if (column->optional && start + column->width > PAGE_WIDTH)
			column->width = 0;
		start += column->width ? column->width + COLUMN_GAP : 0;
	}
}

/* Gives the next line's first cell. Spaces are put only before text, so no line ends in one. */
static const char *print_line(const struct grid *grid, const char *cell)
{
	const char *margin = grid->margin ?: "";
	size_t position = 0, start = 0;

	for (size_t i = 0; i < grid->column_count; i++, cell += strlen(cell) + 1) {
		const struct grid_column *column = &grid->columns[i];
		size_t width = text_width(cell), wanted = start;

		if (!column->width)
			continue;
		start += column->width + COLUMN_GAP;
		if (!*cell)
			continue;
		if (!column->left_aligned && width < column->width)
			wanted += column->width - width;
		if (position && position >= wanted) {
			putc_unlocked('\n', grid->out);
			position = 0;
		}
		if (!position)
			fputs_unlocked(margin, grid->out);
		for (; position < wanted; position++)
			putc_unlocked(' ', grid->out);
		fputs_unlocked(cell, grid->out);
		position += width;
	}
	if (position)
		putc_unlocked('\n', grid->out);
	return cell;
}

void grid_end(struct grid *grid)
{
	if (grid->out_of_memory || grid->cell_count == grid->column_count)
		return;
	grid_skip(grid, (grid->column_count - grid->cell_count % grid->column_count) %
				grid->column_count);
	if (grid->out_of_memory)
		return;
	measure_columns(grid);
	if (grid->render) {
		grid->render(grid);
		return;
	}
	fit_columns(grid);
	flockfile(grid->out);
	for (const char *cell = grid->cells; cell < grid->cells + grid->size;)
		cell = print_line(grid, cell);
	if (grid->margin)
		fputs_unlocked(grid->margin, grid->out);
	putc_unlocked('\n', grid->out);
	funlockfile(grid->out);
}

int stream_finish(FILE *out)
{
	if (fflush(out) || ferror(out))
		return -(errno ?: EIO);
	return 0;
}

int grid_finish(struct grid *grid)
{
	free(grid->cells);
	grid->cells = NULL;
	grid->size = grid->room = 0;
	return grid->out_of_memory ? -ENOMEM : stream_finish(grid->out);
}
