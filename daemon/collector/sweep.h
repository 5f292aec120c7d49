/* The round, once a second while there are clients, that finds what changed and publishes it. */
#pragma once

#include "daemon/collector/collector.h"

/* Gives 0 or a negative errno. */
int sweep_start(struct collector *collector);
void sweep_stop(struct collector *collector);

/* Says that there is something to do. */
void sweep_wake(struct collector *collector);

/*
 * Whether the daemon has run without a stall for that long, or for a second. If so, an exit that it
 * notices now has only just happened.
 */
bool sweep_has_kept_watch(const struct collector *collector, uint64_t span_ns);
