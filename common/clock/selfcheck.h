/* Trying each clock on the calling thread. It takes a few milliseconds. */
#pragma once

#include "common/clock/counters.h"

void self_check(const struct counter_recipe *cycles, struct clock_info clocks[CLK_COUNT]);

/* Tries the cycle counters again if others had the PMU, and says whether it did. */
bool self_check_again(const struct counter_recipe *cycles, struct clock_info clocks[CLK_COUNT]);
