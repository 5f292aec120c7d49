/* Trying each clock on the calling thread. It takes a few milliseconds. */
#pragma once

#include "common/counters.h"

void self_check(const struct counter_recipe *cycles, struct clock_finding clocks[CLK_COUNT]);
