/* Says in a line what the culprit did. */
#pragma once

#include "common/report/format.h"
#include "ctl/slow/explain.h"

/* The caller frees it; NULL when out of memory. */
char *verdict_make(const struct explanation *explanation, bool was_called_too_often);

/* The time off the CPU that is known as neither waiting nor sleep. */
static inline uint64_t unexplained_ns(const struct off_cpu *off)
{
	return saturating_sub(off->off_ns, saturating_add(off->wait_ns, off->sleep_ns));
}

/* A mean number of calls, with no more digits than are of use. */
struct formatted format_usual_count(double count);
