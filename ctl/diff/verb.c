/* cyclestatctl diff: compares two snapshots, and says by its exit status whether to ship. */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/diff/writers.h"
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

struct diff_request {
	struct gate gate;
	comparison_writer *writer;
	const char *output_path;
	bool help;
};

static const char help[] =
	"Usage: cyclestatctl diff [OPTION...] OLD NEW\n"
	"Compare two snapshots, best made by `cyclestatctl run --repeat 10 -o FILE`.\n"
	"Exit 0 for no regression, 1 for a regression, 2 for trouble.\n\n"
	"      --statistic NAME     p50 (the default), p90, p99, p999, min, max, mean,\n"
	"                           trimmed (the mean without high outliers), total\n"
	"      --threshold PERCENT  the largest rise that is no regression (5%)\n"
	"      --stat GLOB          compare only these stats\n"
	"      --exclude GLOB       leave these stats out\n"
	"      --all-kinds          fail on a rise in values, counters and pools too\n"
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

static int parse_choice(const char *what, const char *const *names, size_t count, const char *text)
{
	int found = name_find(names, count, text);

	if (found < 0)
		warnx("unknown %s '%s'; `cyclestatctl diff --help` lists them", what, text);
	return found;
}

/* Taking the last of several would quietly gate other stats than were meant. */
static bool set_glob(const char **glob, const char *text)
{
	if (*glob)
		warnx("--stat and --exclude may each be given once");
	*glob = *glob ? NULL : text;
	return *glob;
}

static bool take_option(struct diff_request *request, int option, const char *argument)
{
	int found;

	switch (option) {
	case 'S':
		found = parse_choice("statistic", statistic_names, STATISTIC_COUNT, argument);
		request->gate.statistic = (enum statistic)found;
		return found >= 0;
	case 'f':
		found = parse_choice("format", format_names, ARRAY_SIZE(format_names), argument);
		request->writer = found < 0 ? NULL : writers[found];
		return found >= 0;
	case 't':
		return parse_threshold(argument, &request->gate.threshold);
	case 's':
		return set_glob(&request->gate.stat_glob, argument);
	case 'x':
		return set_glob(&request->gate.exclude_glob, argument);
	case 'a':
		request->gate.all_kinds = true;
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

static bool parse_options(struct diff_request *request, int argc, char **argv)
{
	static const struct option options[] = {
		{ "statistic", required_argument, NULL, 'S' },
		{ "threshold", required_argument, NULL, 't' },
		{ "stat", required_argument, NULL, 's' },
		{ "exclude", required_argument, NULL, 'x' },
		{ "all-kinds", no_argument, NULL, 'a' },
		{ "format", required_argument, NULL, 'f' },
		{ "output", required_argument, NULL, 'o' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "ho:", options, NULL)) != -1;)
		if (!take_option(request, option, optarg))
			return false;
	if (request->help || argc - optind == SIDE_COUNT)
		return true;
	warnx("diff takes two snapshots: OLD NEW");
	return false;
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

static enum outcome report(const struct diff_request *request, const struct comparison *comparison)
{
	const char *path = request->output_path;
	comparison_writer *shown = path ? comparison_table : request->writer;
	enum outcome outcome = comparison_outcome(comparison);
	int error = shown(stdout, comparison);

	if (error)
		path = "standard output";
	else if (path)
		error = save(path, request->writer, comparison);
	if (error) {
		warnx("cannot write to %s: %s", path, strerror(-error));
		return OUTCOME_TROUBLE;
	}
	/* The other formats go to a file or a program, but the log must say why a job failed. */
	if (outcome != OUTCOME_PASS && shown != comparison_table) {
		describe_outcome(stderr, comparison);
		fputc('\n', stderr);
	}
	return outcome;
}

int verb_diff(int argc, char **argv)
{
	struct diff_request request = { .gate.threshold = THRESHOLD_DEFAULT,
					.writer = comparison_table };
	struct snapshot snapshots[SIDE_COUNT] = { 0 };
	struct comparison comparison = { 0 };
	enum outcome outcome = OUTCOME_TROUBLE;

	if (!parse_options(&request, argc, argv))
		return EXIT_USAGE;
	if (request.help) {
		fputs(help, stdout);
		return EXIT_SUCCESS;
	}
	if (load(snapshots, argv + optind)) {
		int error = comparison_make(&comparison, snapshots, &request.gate);

		if (error)
			warnx("cannot compare: %s", strerror(-error));
		else
			outcome = report(&request, &comparison);
	}
	comparison_clear(&comparison);
	snapshot_clear(&snapshots[OLD]);
	snapshot_clear(&snapshots[NEW]);
	return (int)outcome;
}
