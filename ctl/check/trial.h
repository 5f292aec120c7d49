/* One test of one clock: samples taken through the library, each judged as it comes. */
#pragma once

#include "ctl/check/witness.h"

struct trial {
	enum clock_id clock;
	const char *name;
	const char *against;
	unsigned samples, dropped, wrong;
	char first_fault[160];
};

/* Gives the calling thread its clock, and then a witness. */
void trial_join(const struct trial *trial, struct witness *witness);

/*
 * Times a region that spins, calls `midway` unless that is NULL, and spins again. Gives the sample,
 * in cycles or nanoseconds, or 0 if there is none.
 */
double trial_sample(struct trial *trial, const struct witness *witness, size_t rounds,
		    void (*midway)(void));

__attribute__((format(printf, 2, 3))) void trial_fault(struct trial *trial, const char *format,
						       ...);

/* Prints its row, and says whether it passed. */
bool trial_report(const struct trial *trial);
