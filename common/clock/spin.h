/* Work of a known size, against which clocks are tried. */
#pragma once

#include <stddef.h>

/* Far beyond any real core, since each round depends on the last. */
#define ROUNDS_PER_CYCLE_MAX 16

void spin(size_t rounds);
