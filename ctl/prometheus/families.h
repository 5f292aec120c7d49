/* Every metric family, as docs/prometheus.md lists them. */
#pragma once

#include "common/abi/names.h"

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
	bool in_seconds;		 /* its figures are nanoseconds until they are written */
	size_t first_bound, bound_count; /* of a histogram */
};

/* The first two stretches have a family for each clock, in the clocks' order. */
enum family_id {
	FAMILY_REGION,
	FAMILY_SELF = FAMILY_REGION + CLK_COUNT - CLK_CYCLES,
	FAMILY_SWITCHES = FAMILY_SELF + CLK_COUNT - CLK_CYCLES,
	FAMILY_OFF_CPU,
	FAMILY_WAIT,
	FAMILY_SLEEP,
	FAMILY_WORK,
	FAMILY_EVENTS,
	FAMILY_EVENT_SAMPLES,
	FAMILY_VALUES,
	FAMILY_COUNTED,
	FAMILY_ALLOCATIONS,
	FAMILY_FREES,
	FAMILY_ALLOCATED,
	FAMILY_FREED,
	FAMILY_NET,
	FAMILY_PEAK,
	FAMILY_DROPPED,
	FAMILY_PROCESSES,
	FAMILY_COUNT,
};

#define FAMILY_FOR_CLOCK(first, clock) ((enum family_id)((first) + (int)(clock)-CLK_CYCLES))

extern const struct family families[FAMILY_COUNT];
