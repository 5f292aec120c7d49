/* cyclestatctl diff: compares two snapshots, and says by its exit status whether to ship. */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/command.h"
#include "ctl/diff/interleave.h"
#include "ctl/diff/writers.h"
#include "ctl/output.h"
#include "ctl/recorder.h"
#include "ctl/snapshot/snapshot.h"
#include "ctl/verbs.h"

#define THRESHOLD_DEFAULT 0.05

static const char *const format_names[] = { "table", "markdown", "json", "html" };
static comparison_writer *const writers[ARRAY_SIZE(format_names)] = {
	comparison_table,
	comparison_markdown,
	comparison_json,
	comparison_html,
};

static const char *const extensions[ARRAY_SIZE(format_names)] = { ".txt", ".md", ".json", ".html" };

#define EXIT_REGRESSION 1
#define EXIT_TROUBLE 2

struct diff_request {
	struct gate gate;
	struct interleaving interleaving;
	comparison_writer *writer;
	const char *output_path;
	bool is_strict;
	bool help;
};

static const char help[] =
	"Usage: cyclestatctl diff [OPTION...] --run 'OLD COMMAND' 'NEW COMMAND'\n"
	"       cyclestatctl diff [OPTION...] OLD NEW\n"
	"Compare two commands, or two snapshots such as `run --repeat 10 -o FILE` makes.\n"
	"Exit 1 for a regression, 2 for trouble or a rise that may be one, and else 0.\n\n"
	"      --run                run the two in turn, until it is clear\n"
	"      --time-limit TIME    stop those runs after this long (60s)\n"
	"      --clock CLOCK        insist on this clock in them\n"
	"      --statistic NAME     a percentile such as p50 (the default) or p99.9; min,\n"
	"                           max, mean, total, trimmed (the mean without outliers)\n"
	"      --threshold PERCENT  the largest rise that is no regression (5%)\n"
	"      --stat GLOB          compare only these stats; may be repeated\n"
	"      --exclude GLOB       leave these stats out; may be repeated\n"
	"      --all-kinds          fail on a rise in values, counters and pools too\n"
	"      --strict             exit 2 whenever a regression is not ruled out\n"
	"      --format FORMAT      table (the default), markdown, json, html\n"
	"  -o, --output FILE        save that format in FILE, and print the table\n";

static bool parse_threshold(const char *text, double *threshold)
{
	char *end;
	double percent = strtod(text, &end);

	if (end == text || !isfinite(percent) || percent < 0 || (*end && strcmp(end, "%") != 0)) {
		warnx("--threshold takes a percentage such as 5 or 2.5%%, not '%s'", text);
		return false;
	}
	*threshold = percent / 100;
	return true;
}

static bool refuse_choice(const char *what, const char *text)
{
	warnx("unknown %s '%s'; `cyclestatctl diff --help` lists them", what, text);
	return false;
}

static bool add_glob(struct globs *globs, const char *text)
{
	const char **items = reallocarray(globs->items, globs->count + 1, sizeof(*items));

	if (!items)
		err(EXIT_TROUBLE, "cannot keep the options");
	items[globs->count++] = text;
	globs->items = items;
	return true;
}

static bool take_option(struct diff_request *request, int option, const char *argument)
{
	int found;

	switch (option) {
	case 'r':
		request->gate.paired = true;
		return true;
	case 'l':
		return duration_option("--time-limit", argument, &request->interleaving.limit_ns);
	case 'c':
		return clock_option(argument, &request->interleaving.clock);
	case 'S':
		request->gate.statistic_chosen = true;
		return statistic_parse(argument, &request->gate.statistic) ||
		       refuse_choice("statistic", argument);
	case 'f':
		found = name_find(format_names, ARRAY_SIZE(format_names), argument);
		request->writer = found < 0 ? NULL : writers[found];
		return found >= 0 || refuse_choice("format", argument);
	case 't':
		return parse_threshold(argument, &request->gate.threshold);
	case 's':
		return add_glob(&request->gate.included, argument);
	case 'x':
		return add_glob(&request->gate.excluded, argument);
	case 'a':
		request->gate.all_kinds = true;
		return true;
	case 'u':
		request->is_strict = true;
		return true;
	case 'o':
		request->output_path = argument;
		return true;
	case 'h':
		request->help = true;
		return true;
	default:
		warnx("--help lists the options");
		return false;
	}
}

static comparison_writer *writer_for(const char *path)
{
	const char *extension = path ? strrchr(path, '.') : NULL;
	int found = extension ? name_find(extensions, ARRAY_SIZE(extensions), extension) : -1;

	return found < 0 ? comparison_table : writers[found];
}

static const char *find_mistake(const struct diff_request *request, int operands)
{
	if (request->gate.paired)
		return operands == SIDE_COUNT ? NULL : "--run takes two commands, each in quotes";
	if (request->interleaving.limit_ns || request->interleaving.clock)
		return "--time-limit and --clock go with --run";
	return operands == SIDE_COUNT ? NULL : "diff takes two snapshots: OLD NEW";
}

static bool parse_options(struct diff_request *request, int argc, char **argv)
{
	static const struct option options[] = {
		{ "run", no_argument, NULL, 'r' },
		{ "time-limit", required_argument, NULL, 'l' },
		{ "clock", required_argument, NULL, 'c' },
		{ "statistic", required_argument, NULL, 'S' },
		{ "threshold", required_argument, NULL, 't' },
		{ "stat", required_argument, NULL, 's' },
		{ "exclude", required_argument, NULL, 'x' },
		{ "all-kinds", no_argument, NULL, 'a' },
		{ "strict", no_argument, NULL, 'u' },
		{ "format", required_argument, NULL, 'f' },
		{ "output", required_argument, NULL, 'o' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "ho:", options, NULL)) != -1;)
		if (!take_option(request, option, optarg))
			return false;
	request->writer = request->writer ?: writer_for(request->output_path);
	request->interleaving.commands = argv + optind;

	const char *mistake = request->help ? NULL : find_mistake(request, argc - optind);

	if (mistake)
		warnx("%s", mistake);
	return !mistake;
}

static bool load(struct snapshot snapshots[SIDE_COUNT], char *const paths[SIDE_COUNT])
{
	for (enum side_id id = OLD; id < SIDE_COUNT; id++) {
		struct snapshot_error error;

		if (snapshot_load(paths[id], &snapshots[id], &error)) {
			warnx("%s: %s", paths[id], error.text);
			return false;
		}
	}
	return true;
}

static int save(const char *path, comparison_writer *writer, const struct comparison *comparison)
{
	FILE *file = fopen(path, "we");

	if (!file)
		return -errno;

	int error = writer(file, comparison);

	return fclose(file) && !error ? -errno : error;
}

static int refuse_glob(const char *glob)
{
	bool is_statistic = statistic_parse(glob, &(struct statistic){ 0 });

	warnx("--stat '%s' matches no stat%s", glob,
	      is_statistic ? "; did you mean --statistic?" : "");
	return EXIT_TROUBLE;
}

static int refuse_output(const char *path, int error)
{
	warnx("cannot write to %s: %s", path, strerror(-error));
	return EXIT_TROUBLE;
}

/*
 * Whatever rose past the threshold fails, sure or not. Noise alone leaves many an unchanged program
 * unsure, so to fail that too would raise far more than one false alarm in 20.
 */
static int exit_status(const struct comparison *comparison, bool is_strict)
{
	enum outcome outcome = comparison_outcome(comparison);
	bool is_ruled_out = outcome == OUTCOME_PASS && comparison_knows_noise(comparison);

	if (outcome == OUTCOME_REGRESSION)
		return EXIT_REGRESSION;
	return outcome == OUTCOME_TROUBLE || (is_strict && !is_ruled_out) ? EXIT_TROUBLE
									  : EXIT_SUCCESS;
}

/* Gives the status to exit with. */
static int report(const struct diff_request *request, const struct comparison *comparison)
{
	const char *path = request->output_path;
	comparison_writer *shown = path ? comparison_table : request->writer;
	enum outcome outcome = comparison_outcome(comparison);
	int error = shown(stdout, comparison);

	if (error)
		path = "standard output";
	else if (path)
		error = save(path, request->writer, comparison);
	if (error)
		return refuse_output(path, error);
	/* The other formats go to a file or a program, but the log must say why a job failed. */
	if (outcome != OUTCOME_PASS && shown != comparison_table) {
		describe_outcome(stderr, comparison);
		fputc('\n', stderr);
	}
	return exit_status(comparison, request->is_strict);
}

static int compare(const struct diff_request *request, const struct snapshot snapshots[SIDE_COUNT],
		   char *const names[SIDE_COUNT])
{
	struct comparison comparison;
	int error = comparison_make(&comparison, snapshots, &request->gate);
	int status = EXIT_TROUBLE;

	comparison.names[OLD] = names[OLD];
	comparison.names[NEW] = names[NEW];
	if (error)
		warnx("cannot compare: %s", strerror(-error));
	else if (comparison.unmatched_glob && snapshots[OLD].entry_count &&
		 snapshots[NEW].entry_count)
		status = refuse_glob(comparison.unmatched_glob);
	else
		status = report(request, &comparison);
	comparison_clear(&comparison);
	return status;
}

static int diff(const struct diff_request *request, char *const operands[SIDE_COUNT])
{
	struct snapshot snapshots[SIDE_COUNT] = { 0 };
	const char *path = request->output_path;
	int error = path && request->gate.paired ? report_check_path(path) : 0;
	int status = EXIT_TROUBLE;

	if (error)
		return refuse_output(path, error);
	if (request->gate.paired ? interleave(&request->interleaving, &request->gate, snapshots)
				 : load(snapshots, operands))
		status = compare(request, snapshots, operands);
	snapshot_clear(&snapshots[OLD]);
	snapshot_clear(&snapshots[NEW]);
	return command_interruption() == SIGINT ? command_exit_status(SIGINT) : status;
}

int verb_diff(int argc, char **argv)
{
	struct diff_request request = {
		.gate = { .statistic.rank = PERCENTILE(50), .threshold = THRESHOLD_DEFAULT },
	};
	int status = parse_options(&request, argc, argv) ? EXIT_SUCCESS : EXIT_USAGE;

	if (!status && request.help)
		fputs(help, stdout);
	else if (!status)
		status = diff(&request, argv + optind);
	free(request.gate.included.items);
	free(request.gate.excluded.items);
	return status;
}
