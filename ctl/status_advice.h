/* Turns what the daemon found into a cause and a remedy. */
#pragma once

#include "common/protocol.h"

struct advice {
	const char *cause; /* NULL if all is well */
	const char *remedy;
};

struct advice advise_on_counter(struct finding finding);
struct advice advise_on_event(struct finding finding, bool has_pmu);
struct advice advise_on_bpf(struct finding finding);
