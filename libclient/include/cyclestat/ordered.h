/* SPDX-License-Identifier: MIT */
/* With CYCLESTAT_ORDERED, no instruction crosses a stamp. Include <cyclestat.h>, not this. */
#ifndef CYCLESTAT_ORDERED_H
#define CYCLESTAT_ORDERED_H

#define CYCLESTAT_FENCED(call)     \
	__extension__({            \
		CYCLESTAT_FENCE(); \
		call;              \
		CYCLESTAT_FENCE(); \
	})

#define CYCLESTAT_FENCED_VALUE(type, call)    \
	__extension__({                       \
		CYCLESTAT_FENCE();            \
		type cyclestat_result = call; \
		CYCLESTAT_FENCE();            \
		cyclestat_result;             \
	})

#define cyclestat_begin(stat) CYCLESTAT_FENCED_VALUE(struct cyclestat_span, cyclestat_begin(stat))
#define cyclestat_pause(span) CYCLESTAT_FENCED(cyclestat_pause(span))
#define cyclestat_resume(span) CYCLESTAT_FENCED(cyclestat_resume(span))
#define cyclestat_end(span) CYCLESTAT_FENCED(cyclestat_end(span))
#define cyclestat_end_work(span, units) CYCLESTAT_FENCED(cyclestat_end_work(span, units))
#define cyclestat_enter(scope, stat) CYCLESTAT_FENCED(cyclestat_enter(scope, stat))
#define cyclestat_leave(scope) CYCLESTAT_FENCED(cyclestat_leave(scope))
#define cyclestat_lap(next) CYCLESTAT_FENCED_VALUE(struct cyclestat *, cyclestat_lap(next))
#define cyclestat_now() CYCLESTAT_FENCED_VALUE(uint64_t, cyclestat_now())

#endif
