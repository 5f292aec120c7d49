/* A table of text, filled cell by cell. A column whose cells are all empty is left out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "common/figure.h"

#define GRID_COLUMNS_MAX 16

struct grid_column {
	size_t width; /* 0 if it is left out */
	bool left_aligned;
	bool optional;
};

/* Set `out`, and zero the rest. It serves for one table after another, until grid_finish(). */
struct grid {
	FILE *out;
	const char *margin;			 /* starts each line; may be NULL */
	void (*render)(const struct grid *grid); /* NULL for aligned text */

	bool is_title; /* set after grid_begin(), for a renderer that can show that */
	struct grid_column columns[GRID_COLUMNS_MAX];
	size_t column_count;
	size_t cell_count; /* headings included */
	char *cells;	   /* row by row from the headings on, each escaped and ended by NUL */
	size_t size, room;
	bool out_of_memory;
};

/*
 * The headings are as in "<stat|count|?<remark". < aligns a column to the left, and ? leaves it
 * out if it would end past column 100.
 */
void grid_begin(struct grid *grid, const char *headings);

/* Each fills the next cell. */
void grid_text(struct grid *grid, const char *safe_text);
void grid_name(struct grid *grid, const char *name); /* escapes it; NULL is empty */
void grid_figure(struct grid *grid, struct figure figure);
void grid_skip(struct grid *grid, size_t cells);

/* Adds to the cell that was filled last, escaping the text. */
void grid_append(struct grid *grid, const char *name);

/* Prints the table and a blank line, unless it has no rows. */
void grid_end(struct grid *grid);

/* Frees the grid. 0, or a negative errno if anything was lost. */
int grid_finish(struct grid *grid);

/* 0, or a negative errno if what was written to the stream did not all arrive. */
int stream_finish(FILE *out);
