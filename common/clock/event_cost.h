/* What having a perf event costs a thread, apart from reading it. */
#pragma once

#include "common/clock/counters.h"

/* The kernel stops and starts a thread's events at each switch. These are the caller's own. */
uint32_t stop_and_start_ns(const int *fds, size_t count);

/* Opening, mapping and closing, as for each new thread. 0 if that fails. */
uint32_t counter_setup_ns(const struct counter_recipe *recipe, bool user_only);
uint32_t switch_log_setup_ns(void);
