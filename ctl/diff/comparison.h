/* What became of each stat between two snapshots. */
#pragma once

#include "ctl/diff/measure.h"

/* In the order in which reports list them. */
enum verdict {
	VERDICT_INCOMPARABLE,
	VERDICT_DROPS,
	VERDICT_GONE,
	VERDICT_REGRESSED,
	VERDICT_UNSURE, /* a regression is neither shown nor ruled out */
	VERDICT_IMPROVED,
	VERDICT_CHANGED, /* and nobody said which way is better */
	VERDICT_NEW,
	VERDICT_NOISY, /* what cannot regress moved past the threshold, but within the noise */
	VERDICT_OK,
	VERDICT_RARE,	 /* gone, but it was missing from most of the old runs too */
	VERDICT_IGNORED, /* a few samples on a clock that the other side lacks */
	VERDICT_COUNT,
};

enum outcome {
	OUTCOME_PASS,
	OUTCOME_UNSURE, /* nothing points to a regression, but the noise could hide one */
	OUTCOME_REGRESSION,
	OUTCOME_TROUBLE,
	OUTCOME_COUNT,
};

extern const char *const side_names[SIDE_COUNT];
extern const char *const verdict_names[VERDICT_COUNT];
extern const char *const outcome_names[OUTCOME_COUNT];

/* How often noise alone may put a true change outside its interval, over all gated stats. */
#define RISK 0.05
/* With more of its samples dropped, what is left may not stand for a stat. */
#define DROPS_MAX 0.05

struct globs {
	const char **items;
	size_t count;
};

struct gate {
	struct statistic statistic;
	bool statistic_chosen; /* and so it holds for stats with work too */
	double threshold;      /* 0.05 for 5% */
	bool all_kinds;	       /* a rise in values, counters and pools is a regression too */
	bool paired;	       /* runs of the same number ran together, in random order */
	struct globs included; /* none for all */
	struct globs excluded;
};

/* One stat on one clock in one snapshot. */
struct side {
	const struct reading *readings; /* ordered by run */
	size_t reading_count;		/* 0 if the stat is absent */
	size_t runs;
	uint64_t samples;
	bool is_partial; /* attach stopped timing it, to keep within its budget */
	double calls;	 /* in a run, or in a second of a window; NAN if partial */
	double dropped;	 /* the share of the stat's samples, on any clock */
};

/* One measure of a stat, on both sides. */
struct figure {
	struct measure measure;
	double values[SIDE_COUNT]; /* NAN if unknown */
	/*
	 * Fractions of the old value: infinite from zero, and NAN if unknown. For time off the CPU,
	 * of that and the old time on it together.
	 */
	double ratio, low, high;
	enum verdict verdict;
	bool is_suspect; /* unsure, but by the best estimate a regression */
};

#define FIGURES_MAX (3 + EVENTS_MAX)

struct change {
	const char *program;
	const struct row *row; /* for the stat's name, kind and unit */
	struct side sides[SIDE_COUNT];
	struct figure figures[FIGURES_MAX]; /* the cost, and then the others worth showing */
	size_t figure_count;
	enum verdict verdict; /* that of the cost, unless time asleep has a graver one */
	/* The path under which a regression sits, outermost first and up to a NULL; or NULL. */
	const char **path;
};

/* It points into the snapshots, which must outlive it. */
struct comparison {
	struct gate gate;
	const struct snapshot *snapshots;
	const char *names[SIDE_COUNT]; /* the files or commands, which the caller fills in */
	struct change *changes;	       /* the gravest first */
	size_t change_count;
	size_t verdicts[VERDICT_COUNT];
	size_t gated;	  /* changes that could have been regressions */
	size_t intervals; /* that share the risk */
	size_t suspects;
	size_t partial; /* of those gated */
	size_t runs[SIDE_COUNT];
	double lost[SIDE_COUNT];    /* the share of all samples that reached no stat */
	bool by_program;	    /* one side or the other has several */
	const char *unmatched_glob; /* of those included; or NULL */
	struct reading *readings;
	struct paths paths; /* of both sides, if anything regressed */
};

/* 0 or a negative errno. Clear the comparison either way. */
int comparison_make(struct comparison *comparison, const struct snapshot snapshots[SIDE_COUNT],
		    const struct gate *gate);
void comparison_clear(struct comparison *comparison);
enum outcome comparison_outcome(const struct comparison *comparison);

/* Whether there is trouble that more runs would not mend. */
bool comparison_is_flawed(const struct comparison *comparison);

/* Whether there are so few runs that an interval says next to nothing. */
bool comparison_lacks_runs(const struct comparison *comparison);

/* Whether verdicts go by intervals, and not by the threshold alone. */
static inline bool comparison_knows_noise(const struct comparison *comparison)
{
	return comparison->gate.paired || (comparison->runs[OLD] > 1 && comparison->runs[NEW] > 1);
}

static inline bool comparison_is_of_windows(const struct comparison *comparison)
{
	return comparison->snapshots[OLD].interval_ns && comparison->snapshots[NEW].interval_ns;
}

static inline bool comparison_lacks_totals(const struct comparison *comparison)
{
	return comparison->partial && comparison->gate.statistic.kind == STATISTIC_TOTAL;
}

/* Each interval is another chance of a false alarm, so they share the risk. */
static inline double comparison_risk(const struct comparison *comparison)
{
	return RISK / (double)(comparison->intervals ?: 1);
}

static inline bool gate_covers(const struct gate *gate, const struct row *row)
{
	return row->kind == KIND_TIME || gate->all_kinds;
}

static inline bool change_has_both_sides(const struct change *change)
{
	return change->sides[OLD].reading_count && change->sides[NEW].reading_count;
}

static inline bool change_is_partial(const struct change *change)
{
	return change->sides[OLD].is_partial || change->sides[NEW].is_partial;
}

static inline struct sums side_sums(const struct side *side)
{
	return sum_readings(side->readings, side->reading_count);
}
