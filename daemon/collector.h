/* The daemon's unprivileged half: it reads segments, keeps the books, publishes and answers. */
#pragma once

#include "daemon/directory.h"
#include "daemon/fd_store.h"

/*
 * The pulse is a socket to the broker. It first brings the clock facts, which the collector
 * answers with a byte when it is ready; then a byte whenever the watchdog is due. Each half ends
 * when the other's end closes. Gives 0, or a negative errno that has been logged.
 */
int collector_run(const struct settings *settings, const struct directory *directory,
		  const struct inheritance *inheritance, int pulse);
