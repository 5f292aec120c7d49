/* status --check: has cyclestat-check test each clock, in a process of its own. */
#pragma once

#include "common/abi/protocol.h"

/* Prints a table and a verdict, and says whether every clock passed. */
bool check_clocks(const struct message_features *features);
