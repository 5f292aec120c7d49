/* What lua.sh puts into Lua's dispatch loop: a lap, or else the least that a profiler could do. */
#pragma once

#include <stdint.h>

#include "lopcodes.h"
#include "lopnames.h"

#ifdef WITHOUT_HOOKS
#define ON_DISPATCH(opcode)
#elif defined(WITH_LAPS)
#include <cyclestat.h>

static struct cyclestat *opcode_stats[NUM_OPCODES];

__attribute__((constructor)) static void name_opcodes(void)
{
	cyclestat_get_table(opcode_stats, "op.", opnames, NUM_OPCODES);
}

#define ON_DISPATCH(opcode) cyclestat_lap(opcode_stats[opcode])
#else
#include "common/clock/timer.h"

struct {
	uint64_t ticks[NUM_OPCODES], counts[NUM_OPCODES];
	uint64_t last_stamp;
	unsigned last_opcode;
} profile;

static inline void on_dispatch(unsigned opcode)
{
	uint64_t now = timer_read();

	profile.ticks[profile.last_opcode] += now - profile.last_stamp;
	profile.counts[opcode]++;
	profile.last_stamp = now;
	profile.last_opcode = opcode;
}

#define ON_DISPATCH(opcode) on_dispatch(opcode)
#endif
