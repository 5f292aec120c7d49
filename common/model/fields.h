/*
 * A row's numbers, each declared once. Merging, subtracting, the wire, JSON, CSV and Prometheus
 * all work from this table. Names, histograms, drops and events have shapes of their own.
 */
#pragma once

#include "common/model/model.h"

enum field_type {
	FIELD_U64,
	FIELD_I64,
	FIELD_U32,
	FIELD_BOOL,
};

/* Only sums are subtracted. The others describe the whole life of a row. */
enum field_merge {
	MERGE_SUM,
	MERGE_MAX,
	MERGE_LEAST_KNOWN, /* the least that is not 0 */
	MERGE_SLOWEST,	   /* that of the row with the slower sample */
};

/* Formats write a section's fields together, in the table's order. */
enum field_section {
	SECTION_TIME,
	SECTION_OFF_CPU,
	SECTION_SLOWEST, /* its keys are within "slowest" */
	SECTION_AMOUNTS,
	SECTION_RECURSION,
};

enum field_zero {
	ZERO_IS_A_VALUE,
	ZERO_IS_NULL,
	ZERO_IS_LEFT_OUT, /* null, and JSON has no member for it */
};

struct field {
	const char *key; /* in JSON and CSV; NULL if it only says whether others are known */
	uint32_t tag;	 /* on the wire and in the journal: ascending, and never reused */
	uint32_t kinds;	 /* a bit for each enum stat_kind that has it */
	size_t offset;
	enum field_type type;
	enum field_merge merge;
	enum field_section section;
	enum field_zero zero;
	bool (*measured)(const struct row *row); /* NULL if it always is */

	/* For Prometheus, a gauge if it is signed or a maximum, and else a counter. */
	const char *metric; /* or NULL */
	const char *help;
	bool in_seconds; /* the field itself is in nanoseconds */
	bool has_unit;	 /* it is in the row's unit, which formats write beside it */
};

extern const struct field row_fields[];
extern const size_t row_field_count;

#define FOR_EACH_FIELD(field)                                                                  \
	for (const struct field *(field) = row_fields; (field) < row_fields + row_field_count; \
	     (field)++)

static inline bool field_applies(const struct field *field, const struct row *row)
{
	return field->kinds >> row->kind & 1;
}

/* A signed value is passed in two's complement. Setting gives whether the type can hold it. */
uint64_t field_get(const struct field *field, const struct row *row);
bool field_set(const struct field *field, struct row *row, uint64_t value);

/* Whether the row has a value for it, rather than null. */
bool field_is_known(const struct field *field, const struct row *row);
