/* A table of text, filled cell by cell. A column whose cells are all empty is left out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "common/base/buffer.h"
#include "common/report/format.h"

#define TABLE_COLUMNS_MAX 24
#define PAGE_WIDTH 100

struct table_column {
	size_t width; /* 0 if it is left out */
	bool left_aligned;
	bool optional;
};

/* Set `out`, and zero the rest. It serves for one table after another, until table_finish(). */
struct table {
	FILE *out;
	const char *margin;			   /* starts each line; may be NULL */
	void (*render)(const struct table *table); /* NULL for aligned text */

	bool is_title; /* set after table_begin(), for a renderer that can show that */
	struct table_column columns[TABLE_COLUMNS_MAX];
	size_t column_count;
	size_t cell_count;   /* headings included */
	struct buffer cells; /* row by row from the headings on, each escaped and ended by NUL */
	bool out_of_memory;
};

static inline const char *table_cells(const struct table *table)
{
	return (const char *)table->cells.bytes;
}

static inline const char *table_cells_end(const struct table *table)
{
	return table_cells(table) + table->cells.size;
}

/*
 * The headings are as in "<stat|count|?<remark". < aligns a column to the left, and ? leaves it
 * out if it would end past PAGE_WIDTH.
 */
void table_begin(struct table *table, const char *headings);

/* Each fills the next cell. */
void table_text(struct table *table, const char *safe_text);
void table_name(struct table *table, const char *name); /* escapes it; NULL is empty */
void table_share(struct table *table, double share);	/* empty if it is negative */
void table_skip(struct table *table, size_t cells);

/* A macro, since a copy of the figure at each call would swell libcyclestat. */
#define table_number(table, formatted) table_text(table, (formatted).text)

/* Each adds to the cell that was filled last, escaping the text. No cell begins with a comma. */
void table_append(struct table *table, const char *name);
void table_fact(struct table *table, const char *before, const char *fact, const char *after);

/* Prints the table and a blank line, unless it has no rows. */
void table_end(struct table *table);

/* Frees the table. 0, or a negative errno if anything was lost. */
int table_finish(struct table *table);

/* 0, or a negative errno if what was written to the stream did not all arrive. */
int stream_finish(FILE *out);
