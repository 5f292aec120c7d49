/* cyclestatctl run: runs a command, and reports on it and its children. */
#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/parse.h"
#include "common/clock/timer.h"
#include "common/model/query.h"
#include "ctl/command.h"
#include "ctl/output.h"
#include "ctl/recorder.h"
#include "ctl/verbs.h"

#define REPEAT_MAX 100000

static const char help[] =
	"Usage: cyclestatctl run [OPTION]... [--] COMMAND [ARGUMENT]...\n"
	"Runs the command, and reports on stderr what it and its children recorded.\n\n"
	"      --by program|process total each program, the default, or show processes\n"
	"      --clock CLOCK        cycles, cycles:u, cputicks or ticks; fail without it\n"
	"      --repeat N           run it N times, so that `diff` can judge the noise\n"
	"      --stat GLOB          report only these stats\n" OUTPUT_HELP;

struct run {
	char **command;
	uint32_t repeat; /* 0 without --repeat */
	struct query query;
	struct output output;
	struct recorder recorder;
	struct snapshot snapshot;
};

static bool parse_repeat(const char *text, uint32_t *repeat)
{
	size_t count = 0;
	bool valid = parse_whole(text, 1, REPEAT_MAX, &count);

	if (!valid)
		warnx("--repeat takes a number from 1 to %d, not '%s'", REPEAT_MAX, text);
	*repeat = (uint32_t)count;
	return valid;
}

/* Gives the status to exit with, or -1 to go on. */
static int parse(struct run *run, int argc, char **argv)
{
	static const struct option options[] = {
		{ "by", required_argument, NULL, 'b' },
		{ "clock", required_argument, NULL, 'c' },
		{ "repeat", required_argument, NULL, 'r' },
		{ "stat", required_argument, NULL, 's' },
		{ "help", no_argument, NULL, 'h' },
		OUTPUT_LONG_OPTIONS,
		{ 0 },
	};
	bool valid = true;

	for (int option; valid && (option = getopt_long(argc, argv, "+h" OUTPUT_SHORT_OPTIONS,
							options, NULL)) >= 0;) {
		if (option == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (option == 'c')
			valid = clock_option(optarg, &run->recorder.clock);
		else if (option == 'r')
			valid = parse_repeat(optarg, &run->repeat);
		else if (option == 's')
			run->query.stat_glob = optarg;
		else if (option == 'b')
			valid = parse_grouping(optarg, &run->query.by_program);
		else
			valid = output_option(&run->output, option, optarg);
	}
	run->command = &argv[optind];
	if (valid && optind == argc)
		warnx("run needs a command, as in `cyclestatctl run -- ./app`");
	return valid && optind < argc ? -1 : EXIT_USAGE;
}

static int run_all(struct run *run)
{
	bool shows_progress = run->repeat > 1 && isatty(STDERR_FILENO);
	int *wait_status = &run->recorder.wait_status;
	uint32_t done = 0;
	int status = 0;

	do {
		if (shows_progress)
			fprintf(stderr, "run %" PRIu32 " of %" PRIu32 "\r", done + 1, run->repeat);
		status = recorder_run(&run->recorder, run->command, run->repeat ? ++done : 0,
				      &run->snapshot);
	} while (done < run->repeat && !status && !*wait_status && !command_interruption());
	if (shows_progress)
		fputs("\033[K", stderr);
	if (!status && done < run->repeat)
		warnx("stopped after run %" PRIu32 " of %" PRIu32, done, run->repeat);
	/* Runs that were cut short must not pass for complete. */
	if (!*wait_status && run->repeat) {
		*wait_status = W_EXITCODE(0, command_interruption());
		run->snapshot.failure = command_failure(*wait_status, done);
	}
	return status;
}

static int report(struct run *run)
{
	if (!run->snapshot.entry_count)
		warnx("nothing was recorded; is %s linked with -lcyclestat?", run->command[0]);
	run->snapshot.time_ns = clock_ns(CLOCK_REALTIME);

	int error = query_apply(&run->query, &run->snapshot);

	error = error ?: output_write(&run->output, stderr, &run->snapshot);
	return error ? EXIT_OWN_FAILURE : 0;
}

int verb_run(int argc, char **argv)
{
	struct run run = { .query.by_program = true };
	int status = parse(&run, argc, argv);

	if (status >= 0)
		return status;
	if (output_check(&run.output))
		return EXIT_OWN_FAILURE;
	run.recorder.by_program = run.query.by_program;
	run.recorder.repeats = run.repeat > 1;
	status = recorder_open(&run.recorder) ?: run_all(&run);
	recorder_close(&run.recorder);
	status = status ?: report(&run);
	snapshot_clear(&run.snapshot);
	return status ?: command_exit_status(run.recorder.wait_status);
}
