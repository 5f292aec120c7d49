/* What a call of one stat is usually like, inside and out. */
#pragma once

#include "common/codec/call_tree.h"

/* It borrows the entry and the row, and serves for all of that row's slow calls. */
struct usual_call {
	const struct entry *entry;
	const struct row *row;
	struct paths paths;  /* from the stat down, wherever it was called; the first is itself */
	struct paths slow;   /* the part of those that is due to its slow calls */
	uint64_t most_value; /* of those calls */
	double ns_per_unit;  /* of its clock, by that call: on cycles the longest errs least */
};

/* Overwrites `usual`, which must be cleared even after a failure. 0 or -ENOMEM. */
int usual_call_make(struct usual_call *usual, const struct entry *entry, const struct row *row);
void usual_call_clear(struct usual_call *usual);

/* Where one chain of scopes is in each of the two, or NO_PATH. */
struct usual_place {
	uint32_t path, slow;
};

/* The place of a child of `parent`; of the call itself if that is NULL. */
struct usual_place usual_place_of(const struct usual_call *usual, const struct usual_place *parent,
				  const struct path *child);

/* How many times it is entered for each call of its parent; negative if that is unknown. */
double usual_count(const struct usual_call *usual, struct usual_place parent,
		   struct usual_place child);

struct usual_times {
	bool known;
	double elapsed_ns, off_ns, wait_ns, sleep_ns;
};

/* Of one call: its median on its clock, and its mean time off the CPU if most calls leave it. */
struct usual_times usual_times(const struct usual_call *usual, struct usual_place place,
			       const struct path *scope, double ns_per_unit);
