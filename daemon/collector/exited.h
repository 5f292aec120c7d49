/* Exited processes are listed by themselves for a while, and then join their programs' totals. */
#pragma once

#include "daemon/collector/collector.h"

/* Unless `recent`, it counts only among the figures from before the last reset. */
void exited_fold(struct collector *collector, struct record *process, bool recent);

/* Folds them until they are within their bounds of number, size and age. */
void exited_trim(struct collector *collector);

/* How long until the oldest is too old. There must be one. */
uint64_t exited_ns_to_expiry(const struct collector *collector);
