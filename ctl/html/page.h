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

/*
 * For table.render: a table that sorts by a click, or paragraphs if there is only one column.
 * A title begins a <section>, which the caller ends. A <nav> gets an index of those, and a filter.
 */
void html_render_table(const struct table *table);

/* The same, with the class that `classify` gives each row for its last cell, unless NULL. */
typedef const char *html_row_classifier(const char *last_cell);
void html_render_classified(const struct table *table, html_row_classifier *classify);

/* The same for rows that make sense only together and in their order: it never sorts or folds. */
void html_render_fixed(const struct table *table, html_row_classifier *classify);
