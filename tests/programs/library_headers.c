/* Uses every call and macro. The tests compile it as C and as C++, in every mode. */
#include <inttypes.h>

#include <cyclestat.h>
#include <cyclestat/cacao.h>
#include <cyclestat/usearch.h>

typedef unsigned long long u8; /* CACAO's name for 8 bytes */

/* clang-format off */
CYCLES_STATS_DECLARE(lookup, 10, 100)
CYCLES_STATS_DECLARE(slow_lookup, 10, 1000)
CYCLES_STATS_DECLARE(overhead, 10, 10)
CYCLES_STATS_DECLARE(never_used, 10, 10)

static int without_semicolons(int early)
{
	CYCLES_STATS_DECLARE_AND_START
	if (early)
		return 1;
	CYCLES_STATS_END(lookup)
	return 0;
}
/* clang-format on */

static void cacao(int early)
{
#ifdef ENABLE_CYCLES_STATS
	u8 before, after;
#endif
	CYCLES_STATS_DECLARE_AND_START_WITH_OVERHEAD;

	CYCLES_STATS_GET(before);
	without_semicolons(early);
	CYCLES_STATS_GET(after);
	CYCLES_STATS_COUNT(lookup, after - before);
	CYCLES_STATS_COUNT_OVER(lookup, slow_lookup, after - before);
	CYCLES_STATS_END_WITH_OVERHEAD(lookup, overhead);
	CYCLES_STATS_PRINT_OVERHEAD(overhead, stdout);
	CYCLES_STATS_PRINT(lookup, stdout);
}

/* In C it is no static function, so it may use none. */
inline int in_a_header(void)
{
	CYCLESTAT_SCOPE("inline");
	return 0;
}

static void usearch(int amount)
{
	SetBackgroundTimer(Rest);
	StartTimer(Timer);
	PauseTimer(Timer);
	EndTimer(Timer);
	StartTimer2(Nested);
	EndTimer2(Nested);
	IncCounter(Counter);
	AddCounter(Counter, amount);
	AddBytes(Pool, amount);
	SubBytes(Pool, amount);
}

static void regions(void)
{
	CYCLESTAT_FUNCTION();
	CYCLESTAT_SCOPE("scope");
	CYCLESTAT_SCOPE_ELAPSED("elapsed");
	struct cyclestat_span span = cyclestat_begin(cyclestat_get_elapsed("span"));

	cyclestat_pause(&span);
	cyclestat_resume(&span);
	cyclestat_end(&span);
	span = cyclestat_begin(cyclestat_get_work("work", "byte"));
	cyclestat_end_work(&span, 10);
	cyclestat_enter(&span, cyclestat_get_linear("linear", 10, 10));
	cyclestat_leave(&span);
}

int main(int argc, char **argv)
{
	static const char *const names[] = { "lap", "phase" };
	struct cyclestat *table[2], *pool = cyclestat_get_pool("pool");
	struct cyclestat_figures figures;

	(void)argv;
	cyclestat_get_table(table, "table.", names, 2);
	cyclestat_background(table[1]);
	cyclestat_lap(table[0]);
	cyclestat_lap(CYCLESTAT_NULL);
	usearch(argc);
	regions();
	cacao(argc > 1);
	cyclestat_record(cyclestat_get_values("values", "bytes"), cyclestat_now());
	cyclestat_count(cyclestat_get_counter("counter"), 1);
	cyclestat_allocated(pool, 2);
	cyclestat_freed(pool, 1);
	if (cyclestat_read(cyclestat_get("scope"), &figures) || cyclestat_restart(pool))
		return 1;
	printf("scopes: %" PRIu64 "\n", figures.count);
	return cyclestat_print(stdout);
}
