/* Other ways of timing a region. Each is NULL unless it is installed and could be set up. */
#pragma once

#include "tests/bench/loops.h"

struct peers {
	loop *static_counters, *orc, *mmv, *papi, *lttng;
};

struct peers peers_set_up(void);
