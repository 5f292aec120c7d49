/* cyclestatctl slow: the slowest calls, from the daemon, its history or a saved snapshot. */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/abi/message.h"
#include "ctl/past.h"
#include "ctl/slow/choice.h"
#include "ctl/snapshot/snapshot.h"
#include "ctl/verbs.h"

static const char usage[] =
	"Usage: cyclestatctl slow [OPTION...] [PID|NAME...]\n"
	"Shows the slowest calls, each beside a usual one, and what made them slow.\n\n"
	"      --stat GLOB          only calls of the stats whose names match\n" PAST_HELP
	"      --file SNAPSHOT      read a saved snapshot (- is standard input)\n"
	"      --details            every call as a tree, with every scope and tag\n"
	"      --format FORMAT      table, json, or trace for Perfetto and speedscope\n";

enum slow_format {
	SLOW_TABLE,
	SLOW_JSON,
	SLOW_TRACE,
};

struct slow_request {
	struct query query; /* it leaves all stats in, since a usual call is made from them */
	const char *stat_glob;
	const char *file;
	struct past past;
	enum slow_format format;
	struct report_options options;
};

static bool choose_format(struct slow_request *request, const char *name)
{
	static const char *const names[] = { "table", "json", "trace" };

	for (request->format = 0; request->format < ARRAY_SIZE(names); request->format++)
		if (!strcasecmp(name, names[request->format]))
			return true;
	warnx("unknown format '%s': choose from table, json, trace", name);
	return false;
}

static bool take_option(struct slow_request *request, int option)
{
	switch (option) {
	case 's':
		request->stat_glob = optarg;
		return true;
	case 'f':
		request->file = optarg;
		return true;
	case 'd':
		request->options.details = true;
		return true;
	case 'F':
		return choose_format(request, optarg);
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	default:
		if (past_option(&request->past, option, optarg))
			return true;
		warnx("--help lists the options");
		return false;
	}
}

static bool parse_arguments(struct slow_request *request, int argc, char **argv)
{
	static const struct option options[] = {
		{ "stat", required_argument, NULL, 's' },
		{ "file", required_argument, NULL, 'f' },
		{ "details", no_argument, NULL, 'd' },
		{ "format", required_argument, NULL, 'F' },
		{ "help", no_argument, NULL, 'h' },
		PAST_LONG_OPTIONS,
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, "h" PAST_SHORT_OPTIONS, options, NULL)) != -1)
		if (!take_option(request, option))
			return false;
	request->query.targets = argv + optind;
	request->query.target_count = (size_t)(argc - optind);
	if (request->file && past_is_asked_for(&request->past)) {
		warnx("--since and --until ask the daemon's history, so they cannot go with "
		      "--file");
		return false;
	}
	return past_parse(&request->past);
}

static bool load(const struct slow_request *request, struct snapshot *snapshot)
{
	struct snapshot_error cause;
	int error = snapshot_load(request->file, snapshot, &cause);

	if (error)
		warnx("%s: %s", request->file, cause.text);
	else if ((error = query_apply(&request->query, snapshot)))
		warnx("%s: %s", request->file, strerror(-error));
	return !error;
}

static bool fetch(const struct slow_request *request, struct snapshot *snapshot)
{
	if (past_is_asked_for(&request->past)) {
		if (!past_fetch(&request->past, &request->query, HISTORY_SUM, snapshot))
			return false;
		if (!snapshot->entry_count)
			return past_explain_emptiness(&request->query, snapshot);
		past_state_window(snapshot);
		return true;
	}

	int error = client_fetch(runtime_dir(), &request->query, snapshot);

	if (error)
		client_explain(runtime_dir(), error);
	return !error;
}

static bool has_stat(const struct snapshot *snapshot, const char *glob)
{
	for (size_t e = 0; e < snapshot->entry_count; e++)
		for (size_t i = 0; i < snapshot->entries[e].row_count; i++)
			if (query_matches_stat(glob, snapshot->entries[e].rows[i].name))
				return true;
	return false;
}

static bool check_names(const struct slow_request *request, const struct snapshot *snapshot)
{
	const struct query *query = &request->query;

	if (query->target_count && !snapshot->entry_count)
		warnx("no process matches '%s'%s", query->targets[0],
		      query->target_count > 1 ? " or the rest" : "");
	else if (request->stat_glob && !has_stat(snapshot, request->stat_glob))
		warnx("no stat matches '%s'", request->stat_glob);
	else
		return true;
	return false;
}

static int write_report(const struct slow_request *request, struct snapshot *snapshot)
{
	struct choice choice = { 0 };

	if (request->format == SLOW_JSON)
		return query_apply(&(struct query){ .stat_glob = request->stat_glob }, snapshot)
			       ?: report_json(stdout, snapshot, &request->options);

	int error = choose_calls(&choice, snapshot, request->stat_glob);

	if (!error && !choice.count)
		warnx("no slow call was kept: that takes a scope that ends far beyond its usual "
		      "time");
	if (!error)
		error = request->format == SLOW_TRACE
				? slow_report_trace(stdout, &choice)
				: slow_report_table(stdout, &choice, &request->options);
	free(choice.calls);
	return error;
}

int verb_slow(int argc, char **argv)
{
	struct slow_request request = { .query.slow_calls = true };
	struct snapshot snapshot = { 0 };

	if (!parse_arguments(&request, argc, argv))
		return EXIT_USAGE;

	bool done = (request.file ? load(&request, &snapshot) : fetch(&request, &snapshot)) &&
		    check_names(&request, &snapshot);
	int error = done ? write_report(&request, &snapshot) : 0;

	if (error)
		warnx("cannot write the report: %s", strerror(-error));
	snapshot_clear(&snapshot);
	return done && !error ? EXIT_SUCCESS : EXIT_FAILURE;
}
