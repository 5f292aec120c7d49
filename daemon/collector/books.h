/* Every record, each in the list for its state, and what they add up to against the limits. */
#pragma once

#include "daemon/collector/record.h"
#include "daemon/settings.h"

/* All users together may have this many times one user's totals. */
#define TOTALS_SHARES 8

/* Zeroed but for the settings, it is empty. */
struct books {
	const struct settings *settings;
	/* Running processes and totals are in their orders; exited ones, oldest first. */
	struct record_list lists[RECORD_STATE_COUNT];
	struct usage all;
	struct usage *users[509]; /* chained by uid */
	uint64_t last_serial;
};

void books_clear(struct books *books);

/* NULL when out of memory. */
struct usage *books_user(struct books *books, uid_t uid);

/* Counts it, for `status`, and logs ever fewer of each kind. */
void books_refuse(struct books *books, uid_t uid, enum refusal refusal);

/* The listed record that stands for the same process as `like`, or the same total; or NULL. */
struct record *books_find(const struct books *books, const struct record *like);

/* Lists it under its state, which must not change until it is removed. 0 or -ENOMEM. */
int books_add(struct books *books, struct record *record);
void books_remove(struct books *books, struct record *record);

/* Call it when a record's mapping or buffers have changed size. */
void books_recount(struct books *books, struct record *record);

/* Removes an exited process, and adds it to its program's total, in its recent part if `recent`. */
int books_fold(struct books *books, struct record *process, bool recent);

/* Empties the recent part of the total that is like this one. */
int books_reset_total(struct books *books, const struct record *like);

/* Merges the totals of a finished run, of that user or else NO_USER for all, with the others. */
int books_forget_run(struct books *books, uint64_t run_tag, uid_t uid);
