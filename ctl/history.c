/* cyclestatctl history: how each program's figures went, slice by slice of time. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/history_table.h"
#include "ctl/output.h"
#include "ctl/past.h"
#include "ctl/verbs.h"

static const char usage[] =
	"Usage: cyclestatctl history [OPTION...] [PID|NAME...]\n"
	"Shows how each program's figures went, with a line for each slice of time.\n\n"
	"      --stat GLOB          only the stats whose names match\n" PAST_HELP
	"      --percentiles LIST   show these, as in 50,95,99.9\n"
	"      --format FORMAT      table, or json for a snapshot of each slice\n";

struct history_request {
	struct query query;
	struct past past;
	struct output output;
};

static bool take_option(struct history_request *request, int option)
{
	switch (option) {
	case 's':
		request->query.stat_glob = optarg;
		return true;
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	default:
		return past_option(&request->past, option, optarg) ||
		       output_option(&request->output, option, optarg);
	}
}

static bool parse_arguments(struct history_request *request, int argc, char **argv)
{
	static const struct option options[] = {
		{ "stat", required_argument, NULL, 's' },
		{ "format", required_argument, NULL, OPTION_FORMAT },
		{ "percentiles", required_argument, NULL, OPTION_PERCENTILES },
		{ "help", no_argument, NULL, 'h' },
		PAST_LONG_OPTIONS,
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, "h" PAST_SHORT_OPTIONS, options, NULL)) != -1)
		if (!take_option(request, option))
			return false;
	if (request->output.writer != report_table && request->output.writer != report_json) {
		warnx("history comes as table or json; `cyclestatctl dump --since` has every "
		      "format");
		return false;
	}
	request->query.targets = argv + optind;
	request->query.target_count = (size_t)(argc - optind);
	return past_parse(&request->past);
}

static int print(const struct snapshot *history, const struct output *output)
{
	int error = 0;

	if (output->writer == report_table)
		return history_print_tables(history, output->options.percentiles);
	for (size_t i = 0; !error && i < history->slice_count; i++)
		error = report_json(stdout, &history->slices[i], &output->options);
	return error;
}

int verb_history(int argc, char **argv)
{
	struct history_request request = { .query.slow_calls = true,
					   .output.writer = report_table };
	const struct query *query = &request.query;
	struct snapshot history = { 0 };

	if (!parse_arguments(&request, argc, argv))
		return EXIT_USAGE;

	enum history_parts parts =
		request.output.writer == report_json ? HISTORY_SLICES : HISTORY_SLICED_ROWS;
	bool done = past_fetch(&request.past, query, parts, &history);
	int error = done ? print(&history, &request.output) : 0;

	if (error)
		warnx("cannot write the report: %s", strerror(-error));
	if (done && !history.slice_count)
		done = past_explain_emptiness(query, &history);
	snapshot_clear(&history);
	return done && !error ? EXIT_SUCCESS : EXIT_FAILURE;
}
