/* The ways to make one number of a stat's rows. */
#pragma once

#include "common/report/format.h"

enum side_id {
	OLD,
	NEW,
	SIDE_COUNT,
};

/* A row, and where it was found. */
struct reading {
	const struct row *row;
	const char *program; /* "" if programs are not told apart */
	uint32_t run;
	enum side_id side;
};

struct statistic {
	/* Those before the mean are read from the bins. */
	enum statistic_kind {
		STATISTIC_PERCENTILE,
		STATISTIC_MIN,
		STATISTIC_MAX,
		STATISTIC_TRIMMED, /* the mean without high outliers */
		STATISTIC_MEAN,
		STATISTIC_TOTAL,
		STATISTIC_COUNT,
	} kind;
	uint32_t rank; /* of a percentile */
};

bool statistic_parse(const char *text, struct statistic *statistic);
struct formatted statistic_name(struct statistic statistic);

/* All but the first are means. */
enum aspect {
	ASPECT_COST, /* the samples themselves, less what attach's probes added */
	ASPECT_ASLEEP,
	ASPECT_WAITING,
	ASPECT_OFF_CPU, /* either of those, where they cannot be told apart */
	ASPECT_EVENT,
};

struct measure {
	enum aspect aspect;
	struct statistic statistic;
	uint32_t event;	   /* into event_types[] */
	bool per_unit;	   /* of work, and else per call */
	bool less_off_cpu; /* for a mean or total on a clock that runs on off the CPU */
};

/* Such as "p50", "asleep" or "instructions". */
struct formatted measure_name(const struct measure *measure);

/* Sums over some readings. */
struct sums {
	double calls, work;
	double total, probes; /* scaled by row_scale() */
	/* Over all calls, on the assumption that those that were not watched are like the rest. */
	double switches, off_ns, wait_ns, sleep_ns;
	bool all_have_work, is_watched, is_split;
};

struct sums sum_readings(const struct reading *readings, size_t count);

/* Scaled by row_scale(). */
struct level {
	double value;  /* NAN if it was not measured */
	double step;   /* the least that it can change by, given the bins and the clock */
	double probes; /* what was taken off for them */
};

/* These give 0 or a negative errno. The readings are of one stat on one clock. */
int measure_readings(const struct measure *measure, const struct reading *readings, size_t count,
		     struct level *level);

/* Pools the samples. Call row_clear() either way. */
int merge_readings(struct row *merged, const struct reading *readings, size_t count);

/* What turns the row's figures into those that are compared: nanoseconds, given a rate. */
static inline double row_scale(const struct row *row)
{
	return row_has_rate(row) ? row_ns(row, 1) : 1;
}
