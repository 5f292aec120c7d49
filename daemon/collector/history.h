/*
 * Each program's slices, kept within the limits of age and size. A series is a record that names
 * the program as a total does, and has slices in place of figures. They are in order and never
 * overlap, and each begins and ends on a multiple of the `history-slice` setting.
 */
#pragma once

#include "daemon/collector/store.h"

static inline bool history_is_on(const struct settings *settings)
{
	return settings->history_seconds && !settings->is_private;
}

/* The series of that record's program, which is made if need be. NULL when out of memory. */
struct record *history_series(struct store *store, const struct record *like);

/* Adds to the history of that record's program, joining what it overlaps. 0 or -ENOMEM. */
int history_add(struct store *store, const struct record *like, struct slice *slice);

/* Joins the slices that have aged, and drops those that are too old. */
void history_age(struct store *store, uint64_t now_ns);

/* Thins, and if that is not enough drops, the oldest slices until all are within the limits. */
void history_trim(struct store *store, struct usage *user, uint64_t now_ns);

/* The least length, of those that slices have as they age, that is no less than this. */
uint64_t history_length_above(const struct settings *settings, uint64_t length_ns);

/*
 * The period that the slices of those series really cover, nearest to the one asked for: it cuts
 * through none, and leaves out any time of which some were dropped, and all before `earliest_ns`.
 */
struct period history_cover(const struct store *store, const struct record_list *series,
			    struct period asked, uint64_t earliest_ns);
