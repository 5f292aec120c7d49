#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * A time as journalctl's --since takes it, in ns since the epoch: see cyclestatctl-history(1).
 * On false, the result is left as it was.
 */
bool parse_timestamp(const char *text, uint64_t now_ns, uint64_t *ns);
