/*
 * Asking the daemon. Those that return int give 0 or a negative errno, and print nothing. They
 * give up on a daemon that is silent for a minute.
 */
#pragma once

#include "common/abi/protocol.h"
#include "common/codec/control.h"
#include "common/model/query.h"

/* Fresh figures that the caller may see, exited processes included, since the last `reset`. */
int client_fetch(const char *directory, const struct query *query, struct snapshot *snapshot);

/* The same since each process began. */
int client_fetch_ignoring_resets(const char *directory, const struct query *query,
				 struct snapshot *snapshot);

/* Totals per program that never fall, whatever exits or is reset. */
int client_fetch_lifetime(const char *directory, struct snapshot *snapshot);

/* The same for the jobs of `run` and `attach`, which that leaves out. */
int client_fetch_one_offs(const char *directory, struct snapshot *snapshot);

/* Appends the processes that ran with this CYCLESTAT_RUN, whatever was reset. Ask only once. */
int client_fetch_run(const char *directory, uint64_t run_tag, struct snapshot *snapshot);

enum history_parts {
	HISTORY_SUM,	     /* entries alone */
	HISTORY_SLICES,	     /* slices too */
	HISTORY_SLICED_ROWS, /* the same, but the slices have no paths, which can be large */
};

/* What each program recorded in the period that history has nearest to that one, reset or not. */
int client_fetch_history(const char *directory, const struct query *query, struct period period,
			 enum history_parts parts, struct snapshot *snapshot);

/* Starts the query's targets afresh, and says how many entries that was. */
int client_reset(const char *directory, const struct query *query, uint64_t *matched);

/* What the broker found when it checked the clocks. */
int client_features(const char *directory, struct message_features *features);

int client_status(const char *directory, struct daemon_status *status);

/*
 * For root: shows rows that were measured from outside under the process entry->pid. Each call
 * replaces what the last with the same entry->id gave, and one that is not running is the last.
 * They belong to the run that CYCLESTAT_RUN names, if any.
 */
int client_submit(const char *directory, const struct entry *entry);

bool client_found_no_daemon(int error);

/* Prints the cause of a failure above, and its remedy, on stderr. */
void client_explain(const char *directory, int error);
