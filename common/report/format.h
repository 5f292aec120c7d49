/* Numbers as people read them, the same in every locale: printf("%s", format_ns(12e3).text). */
#pragma once

#include <stdint.h>

#include "common/model/fields.h"

struct formatted {
	char text[48];
};

#define UINT64_DIGITS 20

/* A percentile is held in millionths of the samples, so that p99.9 is exact. */
#define PERCENTILE(percent) ((uint32_t)((percent)*10000.0 + 0.5))
#define PERCENTILES_MAX 8

struct percentiles {
	uint32_t ranks[PERCENTILES_MAX];
	size_t count;
};

/* Writes a number's digits, with no NUL, and gives their end. Far faster than printf(). */
char *put_digits(char *text, uint64_t value);

struct formatted format_integer(uint64_t value);	   /* 1234567 */
struct formatted format_count(uint64_t value);		   /* 1,234,567 */
struct formatted format_decimal(double value, int places); /* -1.50, with up to 9 places */
struct formatted format_percent(double fraction);	   /* 12.3% */
struct formatted format_percentile(uint32_t rank);	   /* p99.9 */
struct formatted format_scaled(double value);		   /* 1.25, 12345, 123k, 1.23M */
struct formatted format_ns(double ns);			   /* 12.3ns, 1.23ms, 123s, 1.50h */
struct formatted format_bytes(double bytes);		   /* 123B, -1.23MiB */
struct formatted format_time_of_day(uint64_t epoch_ns);	   /* 2025-01-31 23:59:59.123 CET */
struct formatted format_sample(const struct row *row, double value); /* time if the rate is known */

/* Such as "run 2 was ended by signal 6". */
struct formatted format_failure(const struct failure *failure);

/* In full: true or false for a flag, and else its digits. */
struct formatted format_field(const struct field *field, const struct row *row);

/* Cut short if they do not fit. */
struct formatted format_join(const char *first, const char *second);

/* Whether the row's samples can be given as time. Cycles never can. */
static inline bool row_has_rate(const struct row *row)
{
	return row->kind == KIND_TIME && row->hz && !clock_counts_cycles(row->clock);
}

static inline double row_ns(const struct row *row, double ticks)
{
	return ticks * 1e9 / (double)row->hz;
}

/* What the row's raw figures count; NULL if that is unknown. */
const char *row_sample_unit(const struct row *row);

/* NULL for a row that has none. */
static inline const char *row_clock_name(const struct row *row)
{
	return row->clock == CLK_NONE ? NULL : clock_names[row->clock];
}

/* The clock of a time, or the unit of values; NULL if there is none. */
static inline const char *row_measure(const struct row *row)
{
	return row->kind == KIND_TIME ? row_clock_name(row) : row->unit;
}
