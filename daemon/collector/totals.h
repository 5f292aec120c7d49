/* What totals.c, which adds up, shares with totals_limits.c, which decides what gives way. */
#pragma once

#include "daemon/collector/store.h"

/* What is added to a total. An entry without a name adds nothing. */
struct addition {
	struct entry lifetime;
	struct entry recent;
};

void addition_clear(struct addition *addition);

/* How far past the limits a total may go. */
enum allowance {
	ALLOW_NOTHING,
	ALLOW_ANOTHER_TOTAL,
	ALLOW_TWICE_THE_BYTES, /* and another total */
	ALLOW_ANYTHING,
};

/* Fills `total` with the listed total's figures plus the addition, and lists it instead. */
int total_replace(struct store *store, struct record *total, const struct addition *addition,
		  enum allowance allowance);

/* Unlists a total, and gives its figures. The caller gets a reference, even after an error. */
int total_take_out(struct store *store, struct record *total, struct addition *figures);

/* Whether `total` may take the place of `old`, which may be NULL. */
bool total_fits(struct store *store, const struct record *total, const struct record *old,
		enum allowance allowance);

/* Adds the figures of a process that is still listed, making room or dropping as it must. */
int total_add(struct store *store, struct record *total, struct addition *addition);

/* Lists the totals of the programs that are full. */
int totals_list_full(const struct store *store, struct record_list *full);

/* If the process's program is full, the stats that its totals in that list lack become drops. */
int totals_restrict(const struct record_list *totals, const struct record *process,
		    struct entry *entry);
