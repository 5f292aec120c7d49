#include "ctl/recorder.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/abi/message.h"
#include "common/abi/run_mark.h"
#include "common/base/parse.h"
#include "common/model/slow_ration.h"
#include "ctl/client.h"
#include "ctl/command.h"

/* For redirect(), in the child. */
static int input_fd;
static FILE *log_file;

bool clock_option(const char *text, enum clock_id *clock)
{
	if (parse_clock(text, clock))
		return true;
	warnx("--clock takes " CLOCK_CHOICES ", not '%s'", text);
	return false;
}

static bool reach_daemon(struct recorder *recorder)
{
	/* The command may change its working directory. */
	char *absolute = realpath(runtime_dir(), NULL);

	if (absolute && *runtime_dir() != '/')
		setenv("CYCLESTAT_DIR", absolute, true);
	free(absolute);

	int error = client_status(runtime_dir(), &recorder->before);

	if (client_found_no_daemon(error))
		return private_daemon_start(&recorder->daemon) &&
		       setenv("CYCLESTAT_DIR", recorder->daemon.directory, true) == 0;
	if (error)
		client_explain(runtime_dir(), error);
	return !error;
}

static int refuse_clock(enum clock_id clock, uint32_t cause)
{
	warnx("the clock %s is not available: %s; `cyclestatctl status` has the remedy",
	      clock_names[clock], cause < CAUSE_COUNT ? cause_texts[cause] : "cause unknown");
	return EXIT_OWN_FAILURE;
}

/* Where the machine lacks the clock, the command need not run for that to show. */
static int check_machine_has(enum clock_id clock)
{
	struct message_features features;

	if (clock == CLK_NONE || client_features(runtime_dir(), &features))
		return 0;

	struct support support = features.clocks[clock].support;

	return support.usable ? 0 : refuse_clock(clock, support.cause);
}

static int check_threads_had(enum clock_id clock, const struct entry *entry)
{
	for (size_t i = 0; clock != CLK_NONE && i < entry->note_count; i++)
		if (entry->notes[i].type == NOTE_NO_CLOCK && entry->notes[i].subject == clock)
			return refuse_clock(clock, entry->notes[i].cause);
	return 0;
}

static int refuse_input(int error)
{
	warnx("cannot give each run the same input: %s", strerror(-error));
	return EXIT_OWN_FAILURE;
}

bool recorder_await(struct recorder *recorder)
{
	return !*recorder->daemon.directory || private_daemon_await(&recorder->daemon);
}

int recorder_open(struct recorder *recorder)
{
	int error = recorder->repeats ? replay_open(&recorder->input) : 0;

	if (error)
		return refuse_input(error);
	if (!reach_daemon(recorder))
		return EXIT_OWN_FAILURE;
	if (recorder->attend && recorder->clock == CLK_NONE)
		return 0;
	return recorder_await(recorder) ? check_machine_has(recorder->clock) : EXIT_OWN_FAILURE;
}

static uint64_t set_environment(enum clock_id clock)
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
	if (clock != CLK_NONE)
		setenv("CYCLESTAT_CLOCK", clock_names[clock], true);
	return tag;
}

/* Gives the descriptor to hold while the command runs, or -1. The environment serves without it. */
static int set_mark(uint64_t tag, enum clock_id clock)
{
	struct rlimit limit;
	char name[256];

	snprintf(name, sizeof(name), RUN_MARK_NAME "%" PRIx64 " %x %s", tag, clock, runtime_dir());

	int fd = memfd_create(name, MFD_CLOEXEC);

	if (fd >= 0 && fd < 1 << RUN_MARK_FD_BITS && !getrlimit(RLIMIT_LOCKS, &limit)) {
		limit.rlim_cur = run_mark_make((uint32_t)getpid(), (uint32_t)fd);
		setrlimit(RLIMIT_LOCKS, &limit);
	}
	return fd;
}

static void redirect(void)
{
	dup2(input_fd, STDIN_FILENO);
	if (!log_file)
		return;

	int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (isatty(STDIN_FILENO))
		dup2(null_fd, STDIN_FILENO);
	dup2(null_fd, STDOUT_FILENO);
	dup2(fileno(log_file), STDERR_FILENO);
}

static int execute(struct recorder *recorder, char *const command[])
{
	log_file = recorder->log;
	input_fd = replay_rewind(&recorder->input);
	if (input_fd < 0)
		return refuse_input(input_fd);

	pid_t pid = command_start(command, redirect);
	int error = replay_feed(&recorder->input, pid);

	if (pid < 0)
		return -pid;
	recorder->pid = pid;
	if (recorder->attend)
		recorder->attend(pid, recorder->context);
	recorder->wait_status = command_wait(pid);
	if (error)
		return refuse_input(error);
	return recorder_await(recorder) ? 0 : EXIT_OWN_FAILURE;
}

/* Before Linux 6.15, only a parent is sure to learn it. */
static void add_signal(const struct recorder *recorder, struct entry *entry)
{
	if (!WIFSIGNALED(recorder->wait_status) || entry->pid != (uint32_t)recorder->pid)
		return;
	for (size_t i = 0; i < entry->open.count; i++) {
		struct open_thread *thread = &entry->open.items[i].thread;

		if (thread->fate == FATE_CUT_OFF)
			entry->signal = thread->signal = (uint32_t)WTERMSIG(recorder->wait_status);
	}
}

static int fetch(const struct recorder *recorder, uint64_t tag, struct snapshot *snapshot)
{
	int error = client_fetch_run(runtime_dir(), tag, snapshot);

	/* The daemon may be in the middle of a restart. */
	for (int attempt = 0; attempt < 50 && !recorder->daemon.pid &&
			      (error == -ECONNRESET || client_found_no_daemon(error));
	     attempt++) {
		usleep(100000);
		error = client_fetch_run(runtime_dir(), tag, snapshot);
	}
	for (size_t i = 0; i < snapshot->entry_count; i++)
		add_signal(recorder, &snapshot->entries[i]);
	if (!error && recorder->by_program)
		error = snapshot_fold_by_program(snapshot);
	if (error)
		client_explain(runtime_dir(), error);
	return error ? EXIT_OWN_FAILURE : 0;
}

int recorder_run(struct recorder *recorder, char *const command[], uint32_t number,
		 struct snapshot *snapshot)
{
	struct snapshot fetched = { 0 };
	uint64_t tag = set_environment(recorder->clock);
	int mark_fd = set_mark(tag, recorder->clock);
	int status = execute(recorder, command) ?: fetch(recorder, tag, &fetched);

	if (mark_fd >= 0)
		close(mark_fd);
	for (size_t i = 0; !status && i < fetched.entry_count; i++) {
		struct entry *entry = snapshot_add_entry(snapshot);

		if (!entry)
			err(EXIT_OWN_FAILURE, "cannot keep the figures");
		*entry = fetched.entries[i];
		entry->run = number;
		/* There may be thousands of runs. */
		if (recorder->repeats)
			entry_ration_slow_calls(entry, SLOW_BYTES_OF_SLICE, NULL, NULL);
		fetched.entries[i] = (struct entry){ 0 };
		status = check_threads_had(recorder->clock, entry);
	}
	snapshot_clear(&fetched);
	snapshot->failure = command_failure(recorder->wait_status, number);
	return status;
}

static void warn_of_refusals(const struct daemon_status *before)
{
	struct daemon_status after;

	if (client_status(runtime_dir(), &after))
		return;
	for (size_t i = 0; i <= REFUSED_TOTALS; i++)
		if (after.refused[i] > before->refused[i])
			warnx("the report may be incomplete: %" PRIu64 " %s",
			      after.refused[i] - before->refused[i], refusal_texts[i]);
}

void recorder_close(struct recorder *recorder)
{
	/* A private daemon logs them itself. */
	if (!recorder->daemon.pid)
		warn_of_refusals(&recorder->before);
	private_daemon_stop(&recorder->daemon);
	replay_close(&recorder->input);
}
