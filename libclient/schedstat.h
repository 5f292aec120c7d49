/* The kernel's own count of the calling thread's waits, for a thread that has no slot yet. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* False if it cannot be had now. It costs microseconds, and may change errno. */
bool schedstat_read(uint64_t *wait_ns, uint64_t *switches);
