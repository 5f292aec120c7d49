/* SPDX-License-Identifier: MIT */
/* The CACAO VM's CYCLES_STATS_* macros, on cyclestat: see cyclestat_cacao(3). */
#ifndef CYCLESTAT_CACAO_H
#define CYCLESTAT_CACAO_H

#if !defined(ENABLE_CYCLES_STATS)

#define CYCLES_STATS_DECLARE(name, nbins, divisor)
#define CYCLES_STATS_GET(var)
#define CYCLES_STATS_COUNT(name, expr)
#define CYCLES_STATS_COUNT_OVER(name, ovname, expr)
#define CYCLES_STATS_DECLARE_AND_START
#define CYCLES_STATS_DECLARE_AND_START_WITH_OVERHEAD
#define CYCLES_STATS_END(name)
#define CYCLES_STATS_END_WITH_OVERHEAD(name, ovname)
#define CYCLES_STATS_PRINT(name, file)
#define CYCLES_STATS_PRINT_OVERHEAD(name, file)

#else

#include <cyclestat.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What CYCLES_STATS_DECLARE() defines. The library fills in the rest at first use. */
struct cyclestat_cacao {
	const char *name;
	uint32_t nbins;
	uint64_t divisor;
	struct cyclestat *stat;
};

enum cyclestat_cacao_role {
	CYCLESTAT_CACAO_PLAIN,
	CYCLESTAT_CACAO_OVERHEAD
};

#ifdef CYCLESTAT_DISABLE
#define cyclestat_cacao_count(declared, role, value) ((void)(value))
#define cyclestat_cacao_print(declared, role, out) ((void)(out))
#else
CYCLESTAT_API void cyclestat_cacao_count(struct cyclestat_cacao *declared,
					 enum cyclestat_cacao_role role, uint64_t value);
CYCLESTAT_API int cyclestat_cacao_print(struct cyclestat_cacao *declared,
					enum cyclestat_cacao_role role, FILE *out);
#endif

#ifdef __cplusplus
}
#endif

#define CYCLES_STATS_DECLARE(name, nbins, divisor)        \
	static struct cyclestat_cacao cycles_stats_##name \
		__attribute__((unused)) = { #name, (nbins), (divisor), CYCLESTAT_NULL };

#define CYCLES_STATS_GET(var) ((var) = cyclestat_now())

#define CYCLES_STATS_COUNT(name, expr) \
	cyclestat_cacao_count(&cycles_stats_##name, CYCLESTAT_CACAO_PLAIN, CYCLESTAT_AS_U64(expr))

#define CYCLES_STATS_COUNT_OVER(name, ovname, expr)                                                \
	do {                                                                                       \
		uint64_t cycles_stats_value = CYCLESTAT_AS_U64(expr);                              \
                                                                                                   \
		if (cycles_stats_value >= cycles_stats_##name.nbins * cycles_stats_##name.divisor) \
			cyclestat_cacao_count(&cycles_stats_##ovname, CYCLESTAT_CACAO_PLAIN,       \
					      cycles_stats_value);                                 \
	} while (0)

/* Call sites write the next four with or without a semicolon. */
#define CYCLES_STATS_DECLARE_AND_START                                   \
	uint64_t cycles_start __attribute__((unused)) = cyclestat_now(); \
	uint64_t cycles_end __attribute__((unused));

#define CYCLES_STATS_DECLARE_AND_START_WITH_OVERHEAD \
	CYCLES_STATS_DECLARE_AND_START               \
	uint64_t cycles_overhead __attribute__((unused)) = cyclestat_now();

#define CYCLES_STATS_END(name)                                             \
	cyclestat_cacao_count(&cycles_stats_##name, CYCLESTAT_CACAO_PLAIN, \
			      CYCLES_STATS_GET(cycles_end) - cycles_start);

#define CYCLES_STATS_END_WITH_OVERHEAD(name, ovname)                             \
	(cyclestat_cacao_count(&cycles_stats_##name, CYCLESTAT_CACAO_PLAIN,      \
			       CYCLES_STATS_GET(cycles_end) - cycles_overhead),  \
	 cyclestat_cacao_count(&cycles_stats_##ovname, CYCLESTAT_CACAO_OVERHEAD, \
			       cycles_overhead - cycles_start));

#define CYCLES_STATS_PRINT(name, file) \
	((void)cyclestat_cacao_print(&cycles_stats_##name, CYCLESTAT_CACAO_PLAIN, (file)))

#define CYCLES_STATS_PRINT_OVERHEAD(name, file) \
	((void)cyclestat_cacao_print(&cycles_stats_##name, CYCLESTAT_CACAO_OVERHEAD, (file)))

#endif /* ENABLE_CYCLES_STATS */

#endif
