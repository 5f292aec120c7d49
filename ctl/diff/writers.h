/* The forms that a comparison takes. Each writer returns 0 or a negative errno. */
#pragma once

#include <stdio.h>

#include "common/report/table.h"
#include "ctl/diff/comparison.h"

typedef int comparison_writer(FILE *out, const struct comparison *comparison);

comparison_writer comparison_table;
comparison_writer comparison_markdown;
comparison_writer comparison_json;
comparison_writer comparison_html;

/* What the writers share. The sentences hold no text of the user's, and no markup. */
void describe_outcome(FILE *out, const struct comparison *comparison);
void describe_method(FILE *out, const struct comparison *comparison);
void fill_table(struct table *table, const struct comparison *comparison);

/* One side of a figure, with its unit if that is time or bytes. */
struct formatted format_compared(const struct change *change, const struct figure *figure,
				 enum side_id id);
/* A signed percentage; empty for NAN. */
struct formatted format_change(double ratio);
