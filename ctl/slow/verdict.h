/* Says in a line what the culprit did. The caller frees it; NULL when out of memory. */
#pragma once

#include "common/report/format.h"
#include "ctl/slow/explain.h"

char *verdict_on_count(const struct explanation *explanation);
char *verdict_on_time(const struct explanation *explanation);

/* A mean number of calls, with no more digits than are of use. */
struct formatted format_usual_count(double count);
