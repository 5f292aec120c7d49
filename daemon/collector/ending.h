/* What is kept of how a process ended: where its threads were, and the signal. */
#pragma once

#include "daemon/collector/collector.h"

/* Takes the open scopes out of a reading, to show while the process has no segment. */
void ending_keep_open(struct record *process, struct entry *reading);

/* Completes those as the process ends, while it has its segment. The signal may come later. */
void ending_settle(struct collector *collector, struct record *process);

/* Says that its segment is in use, so that whatever was kept is out of date. */
void ending_note_life(struct record *process);

/* Adds what is kept to a reading. 0 or -ENOMEM. */
int ending_show(const struct record *process, struct entry *reading);
