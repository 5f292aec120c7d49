#include "common/abi/names.h"

#include <linux/perf_event.h>
#include <strings.h>

const char *const clock_names[CLK_COUNT] = {
	[CLK_NONE] = "auto",	     [CLK_CYCLES] = "cycles", [CLK_CYCLES_USER] = "cycles:u",
	[CLK_CPUTICKS] = "cputicks", [CLK_TICKS] = "ticks",
};

const char *const kind_names[KIND_COUNT] = {
	[KIND_TIME] = "time",
	[KIND_VALUES] = "values",
	[KIND_COUNTER] = "counter",
	[KIND_POOL] = "pool",
};

const char *const drop_names[DROP_COUNT] = {
	[DROP_OTHER_THREAD] = "other_thread",
	[DROP_FORKED] = "forked",
	[DROP_BACKWARDS] = "backwards",
	[DROP_NOT_COUNTING] = "not_counting",
	[DROP_REENTERED] = "reentered",
	[DROP_MISUSE] = "misuse",
	[DROP_LIMIT] = "limit",
	[DROP_UNMATCHED] = "unmatched",
	[DROP_UNKNOWN] = "unknown",
};

const char *const cause_texts[CAUSE_COUNT] = {
	[CAUSE_NONE] = "available",
	[CAUSE_NO_DAEMON] = "cyclestatd was not running",
	[CAUSE_TIMEOUT] = "cyclestatd did not answer in time",
	[CAUSE_NO_PMU] = "this machine has no such counter",
	[CAUSE_NOT_PERMITTED] = "the kernel does not permit it",
	[CAUSE_RESTRICTED] = "cyclestatd keeps counters to a group that this user is not in",
	[CAUSE_NO_USER_ACCESS] = "the kernel does not let programs read the counter",
	[CAUSE_IMPLAUSIBLE] = "the counter does not advance plausibly",
	[CAUSE_SLOW] = "each read traps or needs a system call",
	[CAUSE_LOCKED_MEMORY] = "the locked-memory allowance is used up (ulimit -l)",
	[CAUSE_LIMIT] = "a limit was reached",
	[CAUSE_UNKNOWN_NAME] = "the name is unknown",
	[CAUSE_FAILED] = "a system call failed",
	[CAUSE_TAKEN] = "other users of the PMU hold its counters",
	[CAUSE_SLOW_SWITCH] = "the counter makes each context switch cost microseconds",
	[CAUSE_SOCKET_DENIED] = "file modes or a security module deny cyclestatd's socket",
};

const struct event_type event_types[] = {
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	{ "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES },
	{ "ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES },
	{ "stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ "stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
	{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN },
	{ "major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ },
	{ "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "alignment-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS },
	{ "emulation-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS },
};

const size_t event_type_count = ARRAY_SIZE(event_types);

int name_find(const char *const *names, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (!strcasecmp(names[i], name))
			return (int)i;
	return -1;
}

int event_find(const char *name)
{
	/* perf lists these under two names. */
	static const char *const aliases[] = { "cpu-cycles", "branch-instructions", "faults", "cs",
					       "migrations" };
	static const char *const meanings[] = { "cycles", "branches", "page-faults",
						"context-switches", "cpu-migrations" };
	int alias = name_find(aliases, ARRAY_SIZE(aliases), name);

	for (size_t i = 0; i < event_type_count; i++)
		if (!strcasecmp(event_types[i].name, alias < 0 ? name : meanings[alias]))
			return (int)i;
	return -1;
}
