/*
 * Every report format, from a daemon and from a file, at 100 and at 1,000 live processes of 20
 * stats with about 300 bins each. Times include the daemon's work, but memory does not.
 */
#include <cyclestat.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/abi/names.h"
#include "common/clock/timer.h"

#define STATS 20
#define SAMPLES 1000
#define TABLE_RUNS 5

struct cost {
	double ms, mib;
	size_t lines;
};

static char directory[] = "/tmp/cyclestat-bench-XXXXXX";

/* Ends with this process, however that ends. */
static pid_t fork_child(void)
{
	pid_t pid = fork();

	if (pid < 0)
		err(1, "fork");
	if (!pid)
		prctl(PR_SET_PDEATHSIG, SIGTERM);
	return pid;
}

static void work(int ready_fd)
{
	srandom((unsigned)getpid());
	for (int i = 0; i < STATS; i++) {
		char name[32];

		snprintf(name, sizeof(name), "stage %d", i);

		struct cyclestat *stat = cyclestat_get(name);

		for (int sample = 0; sample < SAMPLES; sample++)
			cyclestat_record(stat, (uint64_t)(1024 + random() % 1024) << random() % 5);
	}
	if (write(ready_fd, "", 1) == 1)
		pause();
	_exit(0);
}

static void add_workers(int count)
{
	int ready[2];
	char byte;

	if (pipe(ready))
		err(1, "pipe");
	while (count--) {
		if (!fork_child())
			work(ready[1]);
		if (read(ready[0], &byte, 1) != 1)
			err(1, "a worker did not start");
	}
	close(ready[0]);
	close(ready[1]);
}

static size_t count_lines(int fd)
{
	static char buffer[1 << 16];
	size_t lines = 0;
	ssize_t size;

	while ((size = read(fd, buffer, sizeof(buffer))) > 0)
		for (char *at = buffer; (at = memchr(at, '\n', (size_t)(buffer + size - at))); at++)
			lines += at > buffer && at[-1] != '\n';
	return lines;
}

static struct cost run_once(const char *const *argv)
{
	posix_spawn_file_actions_t actions;
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	struct rusage usage;
	int output[2], status;
	pid_t pid;

	if (pipe2(output, O_CLOEXEC))
		err(1, "pipe");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
	if (posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv, environ))
		errx(1, "cannot run %s", argv[0]);
	posix_spawn_file_actions_destroy(&actions);
	close(output[1]);

	size_t lines = count_lines(output[0]);

	close(output[0]);
	if (wait4(pid, &status, 0, &usage) != pid || status)
		errx(1, "%s failed", argv[0]);
	return (struct cost){ (double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / 1e6,
			      (double)usage.ru_maxrss / 1024, lines };
}

static struct cost run_best(int runs, const char *const *argv)
{
	struct cost best = run_once(argv);

	for (int i = 1; i < runs; i++) {
		struct cost cost = run_once(argv);

		best = cost.ms < best.ms ? cost : best;
	}
	return best;
}

#define COMMAND(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const char *const formats[] = { "table", "histogram",  "cacao", "json",
				       "csv",	"prometheus", "hdr",   "html" };

/* A cost for each format, and then that of the table from a saved snapshot. */
static void measure(struct cost *costs, int runs)
{
	char path[sizeof(directory) + sizeof("/saved.json")];

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		costs[i] = run_best(runs, COMMAND("ctl/cyclestatctl", "dump", "--by=process",
						  "--format", formats[i]));
	snprintf(path, sizeof(path), "%s/saved.json", directory);
	run_once(COMMAND("ctl/cyclestatctl", "dump", "-o", path));
	costs[ARRAY_SIZE(formats)] =
		run_best(runs, COMMAND("ctl/cyclestatctl", "dump", "--file", path));
}

static pid_t start_daemon(void)
{
	char socket_path[sizeof(directory) + sizeof("/ipc/socket")];
	pid_t pid = fork_child();

	if (!pid) {
		execl("daemon/cyclestatd", "cyclestatd", NULL);
		err(1, "daemon/cyclestatd");
	}
	snprintf(socket_path, sizeof(socket_path), "%s/ipc/socket", directory);
	for (int tries = 0; access(socket_path, F_OK) && tries < 1000; tries++)
		usleep(10000);
	return pid;
}

static void print_results(const struct cost *small, const struct cost *large, struct cost ps)
{
	double table_us = large->ms * 1000 / (double)large->lines;
	double ps_us = ps.ms * 1000 / (double)ps.lines;

	printf("%-12s %18s %18s   growth (linear is 10)\n", "", "100 processes", "1,000 processes");
	for (size_t i = 0; i <= ARRAY_SIZE(formats); i++)
		printf("%-12s %6.0f ms %4.0f MiB %6.0f ms %4.0f MiB   time %4.1f  memory %4.1f\n",
		       i < ARRAY_SIZE(formats) ? formats[i] : "table --file", small[i].ms,
		       small[i].mib, large[i].ms, large[i].mib, large[i].ms / small[i].ms,
		       large[i].mib / small[i].mib);
	printf("a line of the table %.1f us, of ps aux %.1f us: %.2f (target: at most 0.5)\n",
	       table_us, ps_us, table_us / ps_us);
	printf("counting only each stat's first line: %.2f\n", large->ms / STATS / ps_us);
}

int main(void)
{
	struct cost small[ARRAY_SIZE(formats) + 1], large[ARRAY_SIZE(formats) + 1];

	if (chdir(getenv("BUILD_DIR") ?: "."))
		err(1, "$BUILD_DIR");
	if (!mkdtemp(directory) || setenv("CYCLESTAT_DIR", directory, 1))
		err(1, "%s", directory);

	pid_t daemon = start_daemon();

	add_workers(100);
	measure(small, 3);
	add_workers(900);
	measure(large, 1);
	print_results(small, large, run_best(TABLE_RUNS, COMMAND("ps", "aux")));
	kill(daemon, SIGTERM);
	waitpid(daemon, NULL, 0);
	run_once(COMMAND("rm", "-r", directory));
	return 0;
}
