/*
 * Keeps the store over a restart or a crash, in state/journal: a copy of it, then each change
 * since, in one write apiece. Log a change only after making it, since logging may copy the store.
 */
#pragma once

#include "daemon/collector/store.h"

struct journal {
	struct store *store;
	int directory;	   /* -1 to keep nothing */
	int fd;		   /* -1 while the file lags behind the store */
	uint64_t timer_hz; /* as first measured, so that totals in seconds never fall */
	uint64_t size;
	uint64_t size_when_rewritten;
	bool has_complained;
};

/* Fills the empty store from what the last daemon left. Logging starts at the first rewrite. */
void journal_replay(struct journal *journal);

/* Replaces the file by a copy of the store. After a failure, try again later. */
void journal_rewrite(struct journal *journal);

static inline bool journal_lags(const struct journal *journal)
{
	return journal->directory >= 0 && journal->fd < 0;
}

void journal_close(struct journal *journal);

/* Log that a record was added or changed, or that the like-named call of store.h was made. */
void journal_put(struct journal *journal, struct record *record);
void journal_fold(struct journal *journal, const struct record *process, bool recent);
void journal_forget_run(struct journal *journal, uint64_t run_tag, uid_t uid);

/* Log a cut: one that added that slice to history, if any, or one that only moved its time on. */
void journal_put_with_slice(struct journal *journal, struct record *process, struct slice *slice);
void journal_idle(struct journal *journal, const struct record *process);
