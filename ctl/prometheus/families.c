#include "ctl/prometheus/families.h"

#include "ctl/prometheus/buckets.h"

#define SECONDS .in_seconds = true
/* From 10 to 10^11 cycles, or from 10 ns to 100 s. */
#define REGION_BOUNDS .lowest_bound = 10, .highest_bound = BOUND_HIGHEST / 10

#define FAMILY(family_type, suffix, ...)                                                     \
	{                                                                                    \
		.type = TYPE_##family_type, .name = "cyclestat_" suffix, .help = __VA_ARGS__ \
	}

/* clang-format off */
static const struct family families[FAMILY_COUNT] = {
	[FAMILY_SERIES_LIMIT] = FAMILY(GAUGE, "series_limit",
		"The most series in one scrape."),
	[FAMILY_SERIES_OMITTED] = FAMILY(GAUGE, "series_omitted",
		"Series left out of this scrape because of the limit."),

	[FAMILY_FOR_CLOCK(FAMILY_REGION, CLK_CYCLES)] = FAMILY(HISTOGRAM, "region_cycles",
		"Core cycles in each region, user and kernel (clock cycles).", REGION_BOUNDS),
	[FAMILY_FOR_CLOCK(FAMILY_REGION, CLK_CYCLES_USER)] = FAMILY(HISTOGRAM, "region_user_cycles",
		"Core cycles in each region, user mode only (clock cycles:u).", REGION_BOUNDS),
	[FAMILY_FOR_CLOCK(FAMILY_REGION, CLK_CPUTICKS)] = FAMILY(HISTOGRAM, "region_cpu_seconds",
		"Time on a CPU in each region (clock cputicks).", REGION_BOUNDS, SECONDS),
	[FAMILY_FOR_CLOCK(FAMILY_REGION, CLK_TICKS)] = FAMILY(HISTOGRAM, "region_elapsed_seconds",
		"Time in each region, running or not (clock ticks).", REGION_BOUNDS, SECONDS),

	[FAMILY_FOR_CLOCK(FAMILY_SELF, CLK_CYCLES)] = FAMILY(COUNTER, "self_cycles_total",
		"Cycles in a scope but in none of its inner scopes."),
	[FAMILY_FOR_CLOCK(FAMILY_SELF, CLK_CYCLES_USER)] = FAMILY(COUNTER, "self_user_cycles_total",
		"User-mode cycles in a scope but in none of its inner scopes."),
	[FAMILY_FOR_CLOCK(FAMILY_SELF, CLK_CPUTICKS)] = FAMILY(COUNTER, "self_cpu_seconds_total",
		"Time on a CPU in a scope but in none of its inner scopes.", SECONDS),
	[FAMILY_FOR_CLOCK(FAMILY_SELF, CLK_TICKS)] = FAMILY(COUNTER, "self_elapsed_seconds_total",
		"Time in a scope but in none of its inner scopes.", SECONDS),

	[FAMILY_EVENTS] = FAMILY(COUNTER, "events_total",
		"Perf events counted inside regions."),
	[FAMILY_EVENT_SAMPLES] = FAMILY(COUNTER, "event_samples_total",
		"Regions in which a perf event was counted."),

	[FAMILY_VALUES] = FAMILY(HISTOGRAM, "values",
		"Values that a program recorded, in its own unit.",
		.lowest_bound = 1, .highest_bound = BOUND_HIGHEST),

	[FAMILY_DROPPED] = FAMILY(COUNTER, "dropped_samples_total",
		"Samples that could not be trusted, and so are in no histogram."),
	[FAMILY_PROCESSES] = FAMILY(COUNTER, "processes_total",
		"Processes that a program's figures cover."),
};
/* clang-format on */

struct family family_describe(enum family_id id, const struct field *field)
{
	if (!field)
		return families[id];

	struct family family = { field->metric, field->help, .in_seconds = field->in_seconds };

	if (field->merge == MERGE_MAX)
		family.type = TYPE_PEAK;
	else if (field->type == FIELD_I64)
		family.type = TYPE_GAUGE;
	return family;
}
