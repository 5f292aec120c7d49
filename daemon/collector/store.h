/* Every record, each in the list for its state, and what they add up to against the limits. */
#pragma once

#include "daemon/collector/record.h"
#include "daemon/settings.h"

/* All users together may have this many times one user's totals. */
#define TOTALS_SHARES 8

/* Zeroed but for the settings, it is empty. */
struct store {
	const struct settings *settings;
	/* Running processes and totals are in their orders; exited ones, oldest first. */
	struct record_list lists[RECORD_STATE_COUNT];
	struct record_list series; /* of history, by program */
	uint64_t history_began_ns, history_aged_ns;
	struct usage all;
	struct usage *users[509]; /* chained by uid */
	uint64_t last_serial;
};

void store_clear(struct store *store);

/* NULL when out of memory. */
struct usage *store_user(struct store *store, uid_t uid);

/* Counts it, for `status`, and logs ever fewer of each kind. */
void store_refuse(struct store *store, uid_t uid, enum refusal refusal);

/* The listed record that stands for the same process as `like`, or the same total; or NULL. */
struct record *store_find(const struct store *store, const struct record *like);

/* Lists it under its state, which must not change until it is removed. 0 or -ENOMEM. */
int store_add(struct store *store, struct record *record);
void store_remove(struct store *store, struct record *record);

/* Call it when a record's mapping or buffers have changed size. */
void store_recount(struct store *store, struct record *record);

/* Removes an exited process, and adds it to its program's total, in its recent part if `recent`. */
int store_fold(struct store *store, struct record *process, bool recent);

/* Empties the recent part of the total that is like this one. */
int store_reset_total(struct store *store, const struct record *like);

/* Merges the totals of a finished run, of that user or else NO_USER for all, with the others. */
int store_forget_run(struct store *store, uint64_t run_tag, uid_t uid);
