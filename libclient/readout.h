/* A program reading its own segment, with the same code as the daemon's. */
#pragma once

#include "libclient/registry.h"

/* Fills an empty entry with the whole process, or with the rows of one stat. 0 or -errno. */
int readout(const struct cyclestat *stat, struct entry *entry);

/* Cancelling a thread inside stdio would unwind through calls that are declared not to throw. */
struct printing {
	int cancel_state;
	int saved_errno;
};

struct printing printing_begin(void);
void printing_end(struct printing printing);

/* Of one stat's rows, that on the caller's clock if it has samples; else the fullest. */
struct row *readout_best_row(const struct entry *entry);
