/* Turns what the daemon found into a cause and a remedy. */
#pragma once

#include "common/abi/protocol.h"

struct advice {
	const char *cause; /* NULL if all is well */
	const char *remedy;
};

struct advice advise_on_counter(struct support support);
struct advice advise_on_event(struct support support, bool has_pmu);
struct advice advise_on_bpf(struct support support);
struct advice advise_on_lockdown(bool is_locked_down);
