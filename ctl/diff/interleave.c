#include "ctl/diff/interleave.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/base/saturate.h"
#include "common/clock/timer.h"
#include "ctl/command.h"
#include "ctl/recorder.h"

/* Every run stays in memory. */
#define PAIRS_MAX 2000
/* A look goes over all runs, so the next comes once there are this part more of them. */
#define LOOK_PART 16
#define LOG_SHOWN_MAX 4096
#define PROGRESS_INTERVAL_NS (10 * NS_PER_SECOND)

struct experiment {
	const struct interleaving *interleaving;
	const struct gate *gate;
	struct snapshot *snapshots;
	struct recorder recorder;
	uint32_t pairs;
	uint64_t start_ns, longest_pair_ns, progress_ns;

	/* As of the last look. */
	bool is_settled, lacks_runs;
	size_t unsure, gated;
};

/* The end of what the last command wrote on stderr. */
static void show_log(FILE *log)
{
	char text[LOG_SHOWN_MAX];
	off_t size = lseek(fileno(log), 0, SEEK_END);
	ssize_t length = pread(fileno(log), text, sizeof(text),
			       size > LOG_SHOWN_MAX ? size - LOG_SHOWN_MAX : 0);

	if (length > 0)
		fwrite(text, 1, (size_t)length, stderr);
}

/* "attach ..." is short for this program's own. Gives 0 or the status of a failure. */
static int run_side(struct experiment *experiment, enum side_id id)
{
	const char *command = experiment->interleaving->commands[id];
	bool is_attach = !strncmp(command, "attach ", strlen("attach "));
	char *self = is_attach ? realpath("/proc/self/exe", NULL) : NULL, *script;
	FILE *log = experiment->recorder.log;

	if (asprintf(&script, "%s%s", self ? "\"$0\" " : "", command) < 0)
		err(EXIT_OWN_FAILURE, "cannot run the %s command", side_names[id]);
	if (ftruncate(fileno(log), 0) < 0)
		warn("cannot empty the commands' log");

	int status = recorder_run(&experiment->recorder,
				  (char *[]){ "/bin/sh", "-c", script, self ?: "sh", NULL },
				  experiment->pairs + 1, &experiment->snapshots[id]);

	free(script);
	free(self);
	if (!experiment->recorder.wait_status && command_interruption())
		experiment->snapshots[id].failure =
			(struct failure){ .run = experiment->pairs + 1,
					  .signal = (uint32_t)command_interruption() };
	return status;
}

static bool has_failed(const struct experiment *experiment)
{
	return is_failure(&experiment->snapshots[OLD].failure) ||
	       is_failure(&experiment->snapshots[NEW].failure);
}

/* The coin is what makes it fair: whatever the machine does, it favours neither side. */
static bool run_pair(struct experiment *experiment)
{
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
	uint8_t coin = 0;

	while (getrandom(&coin, sizeof(coin), 0) < 0 && errno == EINTR)
		continue;
	for (unsigned i = 0; i < SIDE_COUNT && !has_failed(experiment); i++)
		if (run_side(experiment, (coin + i) % 2 ? NEW : OLD))
			return false;
	experiment->pairs++;
	experiment->longest_pair_ns =
		max_u64(experiment->longest_pair_ns, clock_ns(CLOCK_MONOTONIC) - began_ns);
	return true;
}

static bool look(struct experiment *experiment)
{
	struct comparison comparison;
	int error = comparison_make(&comparison, experiment->snapshots, experiment->gate);

	experiment->gated = comparison.gated;
	experiment->unsure = comparison.verdicts[VERDICT_UNSURE];
	experiment->lacks_runs = comparison_lacks_runs(&comparison);
	/* A stat that one side lacks may yet turn up, so that too waits for enough runs. */
	experiment->is_settled = !comparison.gated ||
				 (!experiment->lacks_runs &&
				  (!experiment->unsure || comparison.verdicts[VERDICT_REGRESSED] ||
				   comparison_is_flawed(&comparison)));
	comparison_clear(&comparison);
	if (error)
		warnx("cannot compare: %s", strerror(-error));
	return !error;
}

/* A terminal's line is rewritten, and a log gets one now and then. */
static void show_progress(struct experiment *experiment)
{
	uint64_t elapsed_ns = clock_ns(CLOCK_MONOTONIC) - experiment->start_ns;
	bool is_terminal = isatty(STDERR_FILENO);

	if (!is_terminal && elapsed_ns < experiment->progress_ns + PROGRESS_INTERVAL_NS)
		return;
	experiment->progress_ns = elapsed_ns;
	fprintf(stderr, "pair %" PRIu32 ", %s: unsure of %zu of %zu%s", experiment->pairs,
		format_ns((double)elapsed_ns).text, experiment->unsure, experiment->gated,
		is_terminal ? "\033[K\r" : "\n");
}

static bool has_time_for_a_pair(const struct experiment *experiment)
{
	uint64_t limit_ns = experiment->interleaving->limit_ns;
	uint64_t elapsed_ns = clock_ns(CLOCK_MONOTONIC) - experiment->start_ns;

	if (!limit_ns && experiment->lacks_runs)
		return true;
	return elapsed_ns + experiment->longest_pair_ns <=
	       (limit_ns ?: TIME_LIMIT_DEFAULT_S * NS_PER_SECOND);
}

static bool run_pairs(struct experiment *experiment)
{
	uint32_t next_look = 1;

	do {
		if (!run_pair(experiment))
			return false;
		if (has_failed(experiment))
			break;
		if (experiment->pairs >= next_look) {
			if (!look(experiment))
				return false;
			next_look = experiment->pairs + experiment->pairs / LOOK_PART + 1;
		}
		show_progress(experiment);
	} while (!experiment->is_settled && experiment->pairs < PAIRS_MAX &&
		 has_time_for_a_pair(experiment));
	return true;
}

bool interleave(const struct interleaving *interleaving, const struct gate *gate,
		struct snapshot snapshots[SIDE_COUNT])
{
	FILE *log = tmpfile();
	struct experiment experiment = {
		.interleaving = interleaving,
		.gate = gate,
		.snapshots = snapshots,
		.recorder = { .clock = interleaving->clock,
			      .by_program = true,
			      .repeats = true,
			      .log = log },
		.start_ns = clock_ns(CLOCK_MONOTONIC),
	};

	if (!log) {
		warn("cannot make a file for the commands' messages");
		return false;
	}
	fcntl(fileno(log), F_SETFD, FD_CLOEXEC);
	fcntl(fileno(log), F_SETFL, O_APPEND);

	bool done = !recorder_open(&experiment.recorder) && run_pairs(&experiment);

	if (isatty(STDERR_FILENO))
		fputs("\033[K", stderr);
	if (has_failed(&experiment) || !experiment.gated)
		show_log(log);
	for (enum side_id id = OLD; done && !has_failed(&experiment) && id < SIDE_COUNT; id++)
		if (!snapshots[id].entry_count)
			warnx("the %s command recorded nothing: link it with -lcyclestat, or put"
			      " `attach FUNCTION... --` before it",
			      side_names[id]);
	recorder_close(&experiment.recorder);
	fclose(log);
	return done;
}
