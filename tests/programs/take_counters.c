/*
 * Competes for the PMU as another profiler would, and stops itself once it does.
 *
 *   take_counters COUNT       pins that many cycle counters to CPU 0
 *   take_counters COUNT any   counts CPU 0's cycles that many times, taking turns
 *   take_counters COUNT PID   counts that process's cycles that many times, taking turns
 */
#include <err.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: take_counters COUNT [any | PID]");

	long pid = argc > 2 && strcmp(argv[2], "any") != 0 ? strtol(argv[2], NULL, 10) : -1;
	struct perf_event_attr cycles = {
		.size = sizeof(cycles),
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.pinned = argc == 2,
	};

	for (long count = strtol(argv[1], NULL, 10); count > 0; count--)
		if (syscall(SYS_perf_event_open, &cycles, pid, pid < 0 ? 0 : -1, -1, 0) < 0)
			err(1, "perf_event_open");
	return raise(SIGSTOP);
}
