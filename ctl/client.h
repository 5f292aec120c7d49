/* Asking the daemon. Those that return int give 0 or a negative errno, and print nothing. */
#pragma once

#include "common/query.h"

/* Fresh figures that the caller may see, exited processes included, since the last `reset`. */
int client_fetch(const char *directory, const struct query *query, struct snapshot *snapshot);

/* Totals per program that never fall, whatever exits or is reset. */
int client_fetch_lifetime(const char *directory, struct snapshot *snapshot);

/*
 * For root: shows rows that were measured from outside under the process entry->pid. Each call
 * replaces what the last with the same entry->id gave, and one that is not running is the last.
 */
int client_submit(const char *directory, const struct entry *entry);

/* Prints the cause of a failure above, and its remedy, on stderr. */
void client_explain(const char *directory, int error);
