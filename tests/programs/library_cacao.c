/* Counts the values on the command line with CACAO's macros, and prints its report. */
#include <stdlib.h>

#define ENABLE_CYCLES_STATS
#include <cyclestat/cacao.h>

/* clang-format off */
CYCLES_STATS_DECLARE(overhead, 10, 4)
CYCLES_STATS_DECLARE(call, 5, 20)
CYCLES_STATS_DECLARE(slow_call, 4, 500)
CYCLES_STATS_DECLARE(odd, 10, 5)
CYCLES_STATS_DECLARE(odd_overhead, 10, 3)
/* clang-format on */

static void print_odd_widths(void)
{
	CYCLES_STATS_COUNT(odd, 1);
	CYCLES_STATS_COUNT(odd, 21);
	CYCLES_STATS_COUNT(odd, 23);
	CYCLES_STATS_PRINT(odd, stdout);
	CYCLES_STATS_COUNT(odd_overhead, 1);
	CYCLES_STATS_PRINT_OVERHEAD(odd_overhead, stdout);
	CYCLES_STATS_PRINT(odd, stdout);
}

int main(int argc, char **argv)
{
	if (argc == 1) {
		print_odd_widths();
		return 0;
	}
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
