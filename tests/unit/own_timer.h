/* Compiled into the library, this gives each thread a timer that only the test moves. */
#pragma once

#include "common/clock/timer.h"

extern __thread uint64_t own_ticks;

#define timer_read() own_ticks
