/* A page carries its figures as numbers, which its script draws when they come into view. */
#pragma once

#include <stdio.h>

#include "common/report/tree.h"

/* A row with samples. The first is drawn in the colour of class s0, the second in that of s1. */
struct html_series {
	const struct row *row;
	uint64_t subtracted; /* from each sample */
};

/*
 * Begins a stat's figure, of class "plot" or "slow", and its caption, to which the caller may add.
 * `program` is "" unless the section has several. These give false if out of memory.
 */
bool html_begin_figure(FILE *out, const char *class, const char *program, const struct row *row);

/* Ends the caption, and adds the rows' histograms over each other and their percentile curves. */
bool html_charts(FILE *out, const struct html_series *series, size_t count);
void html_end_figure(FILE *out);

struct html_flames {
	const char *program; /* as for a plot */
	const struct ranking *rankings;
	size_t count;	  /* one, or the old and the new side of a diff */
	double threshold; /* the least change that a diff colours */
};

/* A flame graph for each clock on which the last ranking's entry has paths. */
bool html_flames(FILE *out, const struct html_flames *flames);

/* What figures share: a number in a list, and attributes and markup that say what is drawn. */
void html_number(FILE *out, uint64_t number);
void html_rate(FILE *out, const struct row *row);
bool html_begin_caption(FILE *out, const char *program);

/* A figure's names, which its lists give by number. Zeroed, it has none. */
struct html_names {
	struct paths set;
	bool out_of_memory;
};

void html_name_number(FILE *out, struct html_names *names, const char *name);

/* Writes the names themselves, and frees them. False if any was lost for lack of memory. */
bool html_finish_names(FILE *out, struct html_names *names);
