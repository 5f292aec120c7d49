/* What HTML reports are made of. A page needs no network, and follows the reader's dark mode. */
#pragma once

#include <stdio.h>

#include "common/report/table.h"

/* The title is safe text: see text_escape(). */
void html_begin_page(FILE *out, const char *title);
void html_end_page(FILE *out);

/* Writes safe text so that it is not markup, in an element or in a quoted attribute. */
void html_text(FILE *out, const char *safe_text);

/* The same for a name, which is any bytes. False if out of memory. */
bool html_name(FILE *out, const char *name);

/* For table.render: a table that sorts by a click, or paragraphs if there is only one column. */
void html_render_table(const struct table *table);

/* The same, with the class that `classify` gives each row for its last cell, unless NULL. */
typedef const char *html_row_classifier(const char *last_cell);
void html_render_classified(const struct table *table, html_row_classifier *classify);

#define HTML_SERIES_MAX 2

/* A row with samples. The first is drawn in the colour of class s0, the second in that of s1. */
struct html_series {
	const struct row *row;
	uint64_t subtracted; /* from each sample */
};

/*
 * Draws the rows' histograms over each other, and beside them their percentile curves: as time if
 * all have a rate. It suits a <figure> with a <figcaption>, inside a <div class="plots">.
 */
void html_draw(FILE *out, const struct html_series *series, size_t count);
