/* Counts the values on the command line with CACAO's macros, and prints its report. */
#include <stdlib.h>

#define ENABLE_CYCLES_STATS
#include <cyclestat/cacao.h>

/* clang-format off */
CYCLES_STATS_DECLARE(overhead, 10, 4)
CYCLES_STATS_DECLARE(call, 5, 20)
CYCLES_STATS_DECLARE(slow_call, 4, 500)
/* clang-format on */

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		CYCLES_STATS_COUNT(overhead, 6);
		CYCLES_STATS_COUNT(call, strtoull(argv[i], NULL, 10));
		CYCLES_STATS_COUNT_OVER(call, slow_call, strtoull(argv[i], NULL, 10));
	}
	CYCLES_STATS_PRINT(call, stdout);
	CYCLES_STATS_PRINT_OVERHEAD(overhead, stdout);
	CYCLES_STATS_PRINT(call, stdout);
	CYCLES_STATS_PRINT(slow_call, stdout);
	return 0;
}
