/* What is kept of how a process ended: where its threads were, and the signal. */
#pragma once

#include "daemon/collector/collector.h"

/* Takes the open scopes out of a reading, to show while the process has no segment. */
void ending_keep_open(struct record *process, struct entry *reading);

/* Completes those as the process ends, while it has its segment. The signal may come later. */
void ending_settle(struct collector *collector, struct record *process);

/* For a process that turns out to be running. */
void ending_forget(struct record *process);

/* Adds what is kept to a reading. 0 or -ENOMEM. */
int ending_show(const struct record *process, struct entry *reading);
