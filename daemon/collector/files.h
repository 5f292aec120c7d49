/* <pid>.txt and <pid>.json, and their like in exited/. */
#pragma once

#include "daemon/collector/collector.h"

/* Replaces a process's files. Gives 0, or a negative errno if it is worth another try. */
int files_publish(struct collector *collector, struct record *process);

/* Removes them. Call it before the record's state changes. */
void files_withdraw(struct collector *collector, struct record *process);

/* Removes those that an earlier daemon left, of processes that the store does not have. */
void files_remove_strays(const struct collector *collector);
