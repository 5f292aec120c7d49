/* Every metric family, as docs/prometheus.md lists them. */
#pragma once

#include "common/model/fields.h"

enum family_type {
	TYPE_COUNTER,
	TYPE_GAUGE,
	TYPE_PEAK, /* a gauge of which the highest stands for several */
	TYPE_HISTOGRAM,
};

struct family {
	const char *name;
	const char *help;
	enum family_type type;
	bool in_seconds; /* its figures are nanoseconds until they are written */
	uint64_t lowest_bound, highest_bound; /* of a histogram: powers of ten */
};

/*
 * In the order of the output. REGION and SELF stand for a family for each clock, and each _FIELDS
 * for a family for each field in that section of row_fields[].
 */
enum family_id {
	FAMILY_SERIES_LIMIT,
	FAMILY_SERIES_OMITTED,
	FAMILY_REGION,
	FAMILY_SELF = FAMILY_REGION + CLK_COUNT - CLK_CYCLES,
	FAMILY_OFF_CPU_FIELDS = FAMILY_SELF + CLK_COUNT - CLK_CYCLES,
	FAMILY_TIME_FIELDS,
	FAMILY_EVENTS,
	FAMILY_EVENT_SAMPLES,
	FAMILY_VALUES,
	FAMILY_AMOUNT_FIELDS,
	FAMILY_DROPPED,
	FAMILY_PROCESSES,
	FAMILY_COUNT,
};

#define FAMILY_FOR_CLOCK(first, clock) ((enum family_id)((first) + (int)(clock)-CLK_CYCLES))

/* `field` is NULL unless the id is one of the _FIELDS. */
struct family family_describe(enum family_id id, const struct field *field);
