/* cyclestatctl run: runs a command, and reports on it and its children. */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/abi/message.h"
#include "common/base/parse.h"
#include "common/clock/timer.h"
#include "ctl/client.h"
#include "ctl/command.h"
#include "ctl/output.h"
#include "ctl/private_daemon.h"
#include "ctl/verbs.h"

/* As env and timeout have it, so that it can be told from the command's own failure. */
#define EXIT_OWN_FAILURE 125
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
	enum clock_id clock;
	uint32_t repeat; /* 0 without --repeat */
	struct query query;
	struct output output;

	struct private_daemon daemon;
	struct daemon_status before;
	struct snapshot snapshot;
	int wait_status;
};

static bool clock_option(const char *text, enum clock_id *clock)
{
	if (parse_clock(text, clock))
		return true;
	warnx("--clock takes " CLOCK_CHOICES ", not '%s'", text);
	return false;
}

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
			valid = clock_option(optarg, &run->clock);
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

static bool reach_daemon(struct run *run)
{
	/* The command may change its working directory. */
	char *absolute = realpath(runtime_dir(), NULL);

	if (absolute && *runtime_dir() != '/')
		setenv("CYCLESTAT_DIR", absolute, true);
	free(absolute);

	int error = client_status(runtime_dir(), &run->before);

	if (client_found_no_daemon(error))
		return private_daemon_start(&run->daemon) &&
		       setenv("CYCLESTAT_DIR", run->daemon.directory, true) == 0;
	if (error)
		client_explain(runtime_dir(), error);
	return !error;
}

static int refuse_clock(const struct run *run, uint32_t cause)
{
	warnx("the clock %s is not available: %s; `cyclestatctl status` has the remedy",
	      clock_names[run->clock], cause < CAUSE_COUNT ? cause_texts[cause] : "cause unknown");
	return EXIT_OWN_FAILURE;
}

/* Where the machine lacks the clock, the command need not run for that to show. */
static int check_clock(const struct run *run)
{
	struct message_features features;

	if (run->clock == CLK_NONE || client_features(runtime_dir(), &features))
		return 0;

	struct support support = features.clocks[run->clock].support;

	return support.usable ? 0 : refuse_clock(run, support.cause);
}

static uint64_t set_environment(const struct run *run)
{
	uint64_t tag = 0;
	char text[sizeof(tag) * 2 + 1];

	while (!tag)
		if (getrandom(&tag, sizeof(tag), 0) < 0 && errno != EINTR)
			err(EXIT_OWN_FAILURE, "cannot get a random number");
	snprintf(text, sizeof(text), "%" PRIx64, tag);
	setenv("CYCLESTAT_RUN", text, true);
	/* Here, the right clock matters more than a prompt start. */
	setenv("CYCLESTAT_TIMEOUT_MS", "2000", false);
	if (run->clock != CLK_NONE)
		setenv("CYCLESTAT_CLOCK", clock_names[run->clock], true);
	return tag;
}

/* The daemon may be in the middle of a restart. */
static int fetch(struct run *run, uint64_t tag)
{
	int error = client_fetch_run(runtime_dir(), tag, &run->snapshot);

	for (int attempt = 0; attempt < 50 && !run->daemon.pid &&
			      (error == -ECONNRESET || client_found_no_daemon(error));
	     attempt++) {
		usleep(100000);
		error = client_fetch_run(runtime_dir(), tag, &run->snapshot);
	}
	if (error)
		client_explain(runtime_dir(), error);
	return error;
}

/* Gives 0, or the status to exit with at once. */
static int run_once(struct run *run, uint32_t number)
{
	struct snapshot earlier = run->snapshot;
	uint64_t tag = set_environment(run);
	pid_t pid = command_start(run->command, NULL);

	if (pid < 0)
		return -pid;
	run->wait_status = command_wait(pid);
	run->snapshot = (struct snapshot){ 0 };

	int error = fetch(run, tag);

	if (!error && run->query.by_program)
		error = snapshot_fold_by_program(&run->snapshot);
	for (size_t i = 0; !error && i < run->snapshot.entry_count; i++) {
		struct entry *entry = snapshot_add_entry(&earlier);

		if (!entry)
			err(EXIT_OWN_FAILURE, "cannot keep the figures");
		*entry = run->snapshot.entries[i];
		entry->run = number;
		run->snapshot.entries[i] = (struct entry){ 0 };
	}
	snapshot_clear(&run->snapshot);
	run->snapshot = earlier;
	run->snapshot.failure = command_failure(run->wait_status, number);
	return error ? EXIT_OWN_FAILURE : 0;
}

/* Gives the note that says so, if any thread had to do without the clock that was asked for. */
static const struct note *missing_clock(const struct run *run)
{
	for (size_t i = 0; run->clock != CLK_NONE && i < run->snapshot.entry_count; i++) {
		const struct entry *entry = &run->snapshot.entries[i];

		for (size_t n = 0; n < entry->note_count; n++)
			if (entry->notes[n].type == NOTE_NO_CLOCK &&
			    entry->notes[n].subject == run->clock)
				return &entry->notes[n];
	}
	return NULL;
}

static int run_all(struct run *run)
{
	bool shows_progress = run->repeat > 1 && isatty(STDERR_FILENO);
	uint32_t done = 0;
	int status = 0;

	do {
		if (shows_progress)
			fprintf(stderr, "run %" PRIu32 " of %" PRIu32 "\r", done + 1, run->repeat);
		status = run_once(run, run->repeat ? ++done : 0);
	} while (done < run->repeat && !status && !run->wait_status && !command_interruption() &&
		 !missing_clock(run));
	if (shows_progress)
		fputs("\033[K", stderr);
	if (!status && done < run->repeat)
		warnx("stopped after run %" PRIu32 " of %" PRIu32, done, run->repeat);
	return status;
}

static void warn_of_refusals(const struct run *run)
{
	struct daemon_status after;

	if (run->daemon.pid || client_status(runtime_dir(), &after))
		return; /* a private daemon logs them itself */
	for (size_t i = 0; i <= REFUSED_TOTALS; i++)
		if (after.refused[i] > run->before.refused[i])
			warnx("the report may be incomplete: %" PRIu64 " %s",
			      after.refused[i] - run->before.refused[i], refusal_texts[i]);
}

/* The file keeps the runs apart, but a table for each would bury the reader. */
static int write_pooled(struct run *run)
{
	const struct output table = { .options = run->output.options };
	int error = output_write(&run->output, NULL, &run->snapshot);

	for (size_t i = 0; i < run->snapshot.entry_count; i++)
		run->snapshot.entries[i].run = 0;
	return (snapshot_fold_by_program(&run->snapshot)
			?: output_write(&table, stderr, &run->snapshot))
		       ?: error;
}

static int report(struct run *run)
{
	if (missing_clock(run))
		return refuse_clock(run, missing_clock(run)->cause);
	if (!run->snapshot.entry_count)
		warnx("nothing was recorded; is %s linked with -lcyclestat?", run->command[0]);
	run->snapshot.time_ns = clock_ns(CLOCK_REALTIME);

	int error = query_apply(&run->query, &run->snapshot);

	if (!error && run->repeat > 1 && run->query.by_program &&
	    (run->output.path || !run->output.writer))
		error = write_pooled(run);
	else
		error = error ?: output_write(&run->output, stderr, &run->snapshot);
	return error ? EXIT_OWN_FAILURE : 0;
}

int verb_run(int argc, char **argv)
{
	struct run run = { .query.by_program = true };
	int status = parse(&run, argc, argv);

	if (status >= 0)
		return status;
	if (output_check(&run.output) || !reach_daemon(&run))
		return EXIT_OWN_FAILURE;
	status = check_clock(&run) ?: run_all(&run);
	warn_of_refusals(&run);
	private_daemon_stop(&run.daemon);
	status = status ?: report(&run);
	snapshot_clear(&run.snapshot);
	/* Runs that were cut short must not pass for complete. */
	if (!run.wait_status && run.repeat)
		run.wait_status = W_EXITCODE(0, command_interruption());
	return status ?: command_exit_status(run.wait_status);
}
