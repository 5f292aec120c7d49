/* An entry's rows in the order of a report, with the figures that depend on other rows. */
#pragma once

#include "common/base/saturate.h"
#include "common/model/model.h"
#include "common/report/format.h"

/* Totals and shares are for times, and have the overhead taken off if that was asked for. */
struct ranked {
	const struct row *row;
	uint64_t overhead;   /* of an empty region: the program's own measure, or the clock's */
	uint64_t subtracted; /* from each sample */
	uint64_t total, self;
	uint64_t time_open; /* the total, with the time of a recursive call counted once */
	uint64_t whole;	    /* of which its clock's shares are parts; 0 if there are none */
	bool among_scopes;
	double share;	   /* of self time for a scope; negative if there is none */
	double cumulative; /* negative for a span among scopes, which overlaps them */

	/* The last row of each clock also holds the time that was in no scope. */
	bool ends_clock;
	uint64_t unscoped;
	double unscoped_share;
};

/* Rows are by kind, then by clock, then greatest first. */
struct ranking {
	const struct entry *entry;
	struct ranked *rows;
	size_t count;
	size_t clock_count;		/* of clocks with samples */
	struct percentiles percentiles; /* for the summary; none for its usual ones */
};

/* 0 or a negative errno. The caller frees ranking->rows. */
int ranking_make(struct ranking *ranking, const struct entry *entry, bool subtract_overhead);

/* A scope's self time is known only once it ends. */
static inline const char *unscoped_label(const struct entry *entry)
{
	return entry->open.count ? "(in open scopes, or none)" : "(in no scope)";
}

/* The sum of the samples, each less `overhead` but never below 0. */
uint64_t total_less_overhead(const struct histogram *histogram, uint64_t overhead);

/* The program's own measure of an empty region on each clock; NULL where it has none. */
void find_overhead_rows(const struct entry *entry, const struct row *rows[CLK_COUNT]);

static inline uint64_t ranked_less_overhead(const struct ranked *ranked, uint64_t raw_value)
{
	return saturating_sub(raw_value, ranked->subtracted);
}

/* Negative if its clock has no shares. */
static inline double ranked_share_of(const struct ranked *ranked, uint64_t time)
{
	return ranked->whole ? (double)time / (double)ranked->whole : -1;
}

/* These have the overhead taken off. The row must have samples. */
double ranked_mean(const struct ranked *ranked);
struct moments ranked_trimmed(const struct ranked *ranked);

/* The same as text, with ~ for what the clock cannot resolve, and > for a lower bound. */
struct formatted ranked_format(const struct ranked *ranked, double value);
struct formatted ranked_sample(const struct ranked *ranked, uint64_t raw_value);
struct formatted ranked_percentile(const struct ranked *ranked, uint32_t rank);
struct formatted ranked_total(const struct ranked *ranked);
struct formatted ranked_cost_of_work(const struct ranked *ranked); /* of a unit of it */

/* Only for choosing what to show: it guesses at the length of a cycle. */
double row_rough_ns(const struct row *row, double time);

/* Negative unless both were counted. */
double row_instructions_per_cycle(const struct row *row);

static inline bool row_has_histogram(const struct row *row)
{
	return row->kind == KIND_TIME || row->kind == KIND_VALUES;
}
