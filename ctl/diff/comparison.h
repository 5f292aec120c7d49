/* What became of each stat between two snapshots. */
#pragma once

#include "common/report/format.h"

enum side_id {
	OLD,
	NEW,
	SIDE_COUNT,
};

/* Those before the mean are read from the bins. */
enum statistic {
	STATISTIC_P50,
	STATISTIC_P90,
	STATISTIC_P99,
	STATISTIC_P999,
	STATISTIC_MIN,
	STATISTIC_MAX,
	STATISTIC_TRIMMED, /* the mean without high outliers */
	STATISTIC_MEAN,
	STATISTIC_TOTAL,
	STATISTIC_COUNT,
};

/* In the order in which reports list them. */
enum verdict {
	VERDICT_INCOMPARABLE,
	VERDICT_DROPS,
	VERDICT_GONE,
	VERDICT_REGRESSED,
	VERDICT_UNSURE, /* past the threshold, but within the noise */
	VERDICT_IMPROVED,
	VERDICT_CHANGED, /* and nobody said which way is better */
	VERDICT_NEW,
	VERDICT_OK,
	VERDICT_RARE,	 /* gone, but it was missing from most of the old runs too */
	VERDICT_IGNORED, /* a few samples on a clock that the other side lacks */
	VERDICT_COUNT,
};

/* Also the exit status. */
enum outcome {
	OUTCOME_PASS,
	OUTCOME_REGRESSION,
	OUTCOME_TROUBLE,
	OUTCOME_COUNT,
};

extern const char *const side_names[SIDE_COUNT];
extern const char *const statistic_names[STATISTIC_COUNT];
extern const char *const verdict_names[VERDICT_COUNT];
extern const char *const outcome_names[OUTCOME_COUNT];

/* How often noise alone may put a true change outside its interval, over all gated stats. */
#define RISK 0.05
/* With more of its samples dropped, what is left may not stand for a stat. */
#define DROPS_MAX 0.05

struct gate {
	enum statistic statistic;
	double threshold;	  /* 0.05 for 5% */
	bool all_kinds;		  /* a rise in values, counters and pools is a regression too */
	const char *stat_glob;	  /* NULL for all */
	const char *exclude_glob; /* NULL for none */
};

/* A row, and where it was found. */
struct reading {
	const struct row *row;
	const char *program; /* "" if programs are not told apart */
	uint32_t run;
	enum side_id side;
};

/* One stat on one clock in one snapshot. */
struct side {
	const struct reading *readings; /* ordered by run */
	size_t reading_count;		/* 0 if the stat is absent */
	size_t runs;
	uint64_t samples;
	double dropped; /* the share of the stat's samples, on any clock */
	double value;	/* scaled by row_scale() */
};

struct change {
	const char *program;
	const struct row *row; /* for the stat's name, kind and unit */
	struct side sides[SIDE_COUNT];
	enum statistic statistic; /* the one asked for, or a mean if that is too coarse */
	enum verdict verdict;
	/* Fractions of the old value: infinite from zero, and NAN if unknown. */
	double ratio, low, high;
};

/* It points into the snapshots, which must outlive it. */
struct comparison {
	struct gate gate;
	struct change *changes; /* the gravest first */
	size_t change_count;
	size_t verdicts[VERDICT_COUNT];
	size_t gated; /* changes that could have been regressions */
	size_t runs[SIDE_COUNT];
	double lost[SIDE_COUNT]; /* the share of all samples that reached no stat */
	bool by_program;	 /* one side or the other has several */
	struct reading *readings;
};

/* 0 or a negative errno. Clear the comparison either way. */
int comparison_make(struct comparison *comparison, const struct snapshot snapshots[SIDE_COUNT],
		    const struct gate *gate);
void comparison_clear(struct comparison *comparison);
enum outcome comparison_outcome(const struct comparison *comparison);

/* Whether both snapshots hold several runs. */
static inline bool comparison_knows_noise(const struct comparison *comparison)
{
	return comparison->runs[OLD] > 1 && comparison->runs[NEW] > 1;
}

static inline bool gate_covers(const struct gate *gate, const struct row *row)
{
	return row->kind == KIND_TIME || gate->all_kinds;
}

static inline bool change_has_both_sides(const struct change *change)
{
	return change->sides[OLD].reading_count && change->sides[NEW].reading_count;
}

/* What turns the row's figures into those that are compared: nanoseconds, given a rate. */
static inline double row_scale(const struct row *row)
{
	return row_has_rate(row) ? row_ns(row, 1) : 1;
}
