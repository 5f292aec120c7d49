/* Says in a line what the culprit did. */
#pragma once

#include "common/report/format.h"
#include "ctl/slow/explain.h"

/* The caller frees it; NULL when out of memory. */
char *verdict_make(const struct explanation *explanation, bool was_called_too_often);

/* A mean number of calls, with no more digits than are of use. */
struct formatted format_usual_count(double count);
