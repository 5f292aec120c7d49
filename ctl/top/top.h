/* What `top` shows: verb.c keeps it up to date and takes keys, and screen.c draws it. */
#pragma once

#include "common/model/query.h"
#include "common/report/sections.h"

enum top_column {
	TOP_PROCESS,
	TOP_STAT,
	TOP_RATE,
	TOP_SHARE,
	TOP_TOTAL,
	TOP_P50,
	TOP_P99,
	TOP_WAITING,
	TOP_ASLEEP,
	TOP_SPREAD, /* this and what follows do not sort */
	TOP_CLOCK,
	TOP_COLUMN_COUNT,
};

struct top_line {
	const struct entry *entry;
	struct ranked ranked;
	double key; /* of the sort, if that is by a figure */

	/* In the tree alone. The branch's own `ranked` is gone. */
	struct branch branch;
	uint64_t place; /* a hash of the names above it */
};

struct top_view;

/* Each writes a text of the screen, or nothing. */
typedef void top_writer(struct table *table, const struct top_view *view);

struct top_page {
	top_writer *write;
	const char *if_empty;
	const char *keys;
	bool holds_still; /* a new reading does not renew it */
};

extern const struct top_page top_stat_page, top_open_page, top_slow_page;

struct top_view {
	const struct query *query;
	const struct snapshot *latest; /* the reading that the window ends at */
	struct snapshot window;
	struct top_line *lines;
	size_t line_count;

	int error; /* why the daemon gave no reading */
	bool subtract_overhead;
	bool unicode;
	bool paused;
	bool as_tree;
	enum top_column sort;
	bool reversed;
	char filter[64];
	bool editing_filter;

	size_t cursor, first_shown;
	struct entry chosen; /* a copy with one row, by which the cursor finds its line again */
	uint64_t chosen_place;

	const struct top_page *page; /* that fills the screen; NULL for the list */
	char *text;
	size_t scroll;
	bool latest_first; /* of slow calls */
};

/* Filters and sorts the window's rows, or arranges its paths, into lines. 0 or a negative errno. */
int top_list(struct top_view *view);

bool top_passes_filter(const struct top_view *view, const struct entry *entry, const char *stat);

/* Moves the cursor, as far as there are lines. */
void top_move(struct top_view *view, long lines);

/* Whether the cursor's line is the chosen one, which may have gone. */
bool top_is_on_chosen(const struct top_view *view);

/* A column's figure in the row's own unit, or per second; negative if it is unknown. */
double top_value(const struct top_view *view, const struct top_line *line, enum top_column column);

/* The caller frees it; NULL if out of memory. */
char *top_compose(const struct top_view *view, top_writer *write);

/* Writes that page afresh. NULL is the list. */
void top_turn_to(struct top_view *view, const struct top_page *page);

top_writer top_write_slow_calls; /* of the chosen stat */
top_writer top_write_alerts;	 /* threads that hang, or whose process has just been cut off */
top_writer top_write_open;	 /* every thread that is in a scope */

/* False, with the cause printed, if there is no terminal to draw on. */
bool top_screen_open(void);
void top_screen_draw(struct top_view *view);
void top_screen_close(void);
