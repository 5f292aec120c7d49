#pragma once

#include "libclient/base.h"

/* Under `cyclestatctl run`, restores the settings that were lost with the environment. */
void run_mark_load(void);
