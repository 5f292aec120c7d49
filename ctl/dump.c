/* cyclestatctl dump: one report, from the daemon or from a saved snapshot. */
#include <err.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "common/abi/message.h"
#include "common/clock/timer.h"
#include "common/model/slow_ration.h"
#include "ctl/client.h"
#include "ctl/output.h"
#include "ctl/past.h"
#include "ctl/snapshot/snapshot.h"
#include "ctl/verbs.h"
#include "ctl/window.h"

static const char usage[] =
	"Usage: cyclestatctl dump [OPTION...] [PID|NAME...]\n"
	"Reports the figures of running and exited processes.\n\n"
	"      --by GROUP           a part for each process (default), program or thread name\n"
	"      --stat GLOB          only the stats whose names match\n"
	"      --interval DURATION  wait that long, and report just that window\n" PAST_HELP
	"      --file SNAPSHOT      read a saved snapshot (- is standard input)\n" OUTPUT_HELP;

struct dump_request {
	struct query query;
	bool grouping_chosen;
	const char *file;
	uint64_t interval_ns;
	struct past past;
	struct output output;
};

static bool check_past(struct dump_request *request)
{
	if (request->file || request->interval_ns)
		warnx("--since and --until ask the daemon's history, so they cannot go with %s",
		      request->file ? "--file" : "--interval");
	else if (request->grouping_chosen && !request->query.by_program)
		warnx("history is kept by program, so processes and threads cannot be told apart");
	else
		return past_parse(&request->past);
	return false;
}

static bool take_option(struct dump_request *request, int option)
{
	switch (option) {
	case 'b':
		request->grouping_chosen = true;
		return parse_query_grouping(optarg, &request->query);
	case 's':
		request->query.stat_glob = optarg;
		return true;
	case 'i':
		return duration_option("--interval", optarg, &request->interval_ns);
	case 'f':
		request->file = optarg;
		return true;
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	default:
		return past_option(&request->past, option, optarg) ||
		       output_option(&request->output, option, optarg);
	}
}

static bool parse_arguments(struct dump_request *request, int argc, char **argv)
{
	static const struct option options[] = {
		{ "by", required_argument, NULL, 'b' },
		{ "stat", required_argument, NULL, 's' },
		{ "interval", required_argument, NULL, 'i' },
		{ "file", required_argument, NULL, 'f' },
		{ "help", no_argument, NULL, 'h' },
		PAST_LONG_OPTIONS,
		OUTPUT_LONG_OPTIONS,
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, "h" PAST_SHORT_OPTIONS OUTPUT_SHORT_OPTIONS,
				     options, NULL)) != -1)
		if (!take_option(request, option))
			return false;
	if (request->query.by_thread &&
	    (request->output.writer == report_prometheus || request->output.writer == report_hdr)) {
		warnx("that format has no place for a thread's name: choose another for --by "
		      "thread");
		return false;
	}
	if (request->file && request->interval_ns) {
		warnx("--interval watches the daemon, so it cannot go with --file");
		return false;
	}
	request->query.targets = argv + optind;
	request->query.target_count = (size_t)(argc - optind);
	return !past_is_asked_for(&request->past) || check_past(request);
}

static int fetch_window(const struct dump_request *request, struct snapshot *window)
{
	struct snapshot earlier = { 0 }, later = { 0 };
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC), end_ns = start_ns + request->interval_ns;
	struct timespec end = { (time_t)(end_ns / NS_PER_SECOND), (long)(end_ns % NS_PER_SECOND) };
	int error = window_fetch(&request->query, &earlier);

	while (!error && clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR)
		continue;
	end_ns = clock_ns(CLOCK_MONOTONIC);
	error = error ?: window_fetch(&request->query, &later);
	error = error ?: window_between(&earlier, &later, window);
	window->interval_ns = end_ns - start_ns;
	for (size_t i = 0; i < window->entry_count; i++)
		entry_keep_slow_calls_after(&window->entries[i], earlier.time_ns);
	snapshot_clear(&earlier);
	snapshot_clear(&later);
	return error ?: query_apply(&request->query, window);
}

static bool fetch_past(const struct dump_request *request, struct snapshot *snapshot)
{
	bool draws_slices = request->output.writer == report_html;

	if (!past_fetch(&request->past, &request->query,
			draws_slices ? HISTORY_SLICED_ROWS : HISTORY_SUM, snapshot))
		return false;
	if (!snapshot->entry_count)
		return past_explain_emptiness(&request->query, snapshot);
	past_state_window(snapshot);
	return true;
}

static bool fetch(const struct dump_request *request, struct snapshot *snapshot)
{
	const struct query *query = &request->query;
	int error;

	if (past_is_asked_for(&request->past))
		return fetch_past(request, snapshot);
	if (request->interval_ns)
		error = fetch_window(request, snapshot);
	else if (request->output.writer == report_prometheus && query->by_program &&
		 !query->target_count)
		error = client_fetch_lifetime(runtime_dir(), snapshot)
				?: query_apply(query, snapshot);
	else
		error = client_fetch(runtime_dir(), query, snapshot);
	if (error)
		client_explain(runtime_dir(), error);
	return !error;
}

static bool load(const struct dump_request *request, struct snapshot *snapshot)
{
	struct snapshot_error cause;

	if (snapshot_load(request->file, snapshot, &cause)) {
		warnx("%s: %s", request->file, cause.text);
		return false;
	}
	if (snapshot->by_program && request->grouping_chosen && !request->query.by_program) {
		warnx("%s: it was saved by program, so processes cannot be told apart",
		      request->file);
		return false;
	}

	int error = query_apply(&request->query, snapshot);

	if (error)
		warnx("%s: %s", request->file, strerror(-error));
	return !error;
}

/* Gives whether there being nothing to show is a failure. */
static bool explain_emptiness(const struct dump_request *request)
{
	const struct query *query = &request->query;

	if (query->stat_glob)
		warnx("no stat%s matches '%s'", query->target_count ? " of those processes" : "",
		      query->stat_glob);
	else if (query->target_count)
		warnx("no process matches '%s'%s; `cyclestatctl dump` shows all that you may see",
		      query->targets[0], query->target_count > 1 ? " or the rest" : "");
	else if (request->output.writer && request->output.writer != report_table)
		return false;
	else if (request->file || request->interval_ns)
		warnx("nothing was recorded");
	else
		warnx("nothing is recorded yet: run a program that is linked with -lcyclestat");
	return query->stat_glob || query->target_count;
}

static void explain_whole_entries(const struct snapshot *snapshot)
{
	size_t whole = 0;

	for (size_t i = 0; i < snapshot->entry_count; i++)
		whole += !snapshot->entries[i].thread && snapshot->entries[i].row_count;
	if (whole)
		warnx("%zu of these are shown whole: threads are not kept in a program's total, "
		      "nor in a snapshot that was saved without --by thread",
		      whole);
}

static void hint_at_file(const struct dump_request *request)
{
	const char *target = request->query.target_count ? request->query.targets[0] : "";

	if (!request->file && !fnmatch("*.json", target, FNM_CASEFOLD))
		warnx("to read a saved snapshot, use --file %s", target);
}

/* With a path and no writer, it saves a snapshot. */
static bool shows_slow_calls(const struct output *output)
{
	return output->writer == report_json || output->writer == report_html ||
	       output->options.details || (output->path && !output->writer);
}

int verb_dump(int argc, char **argv)
{
	struct dump_request request = { 0 };
	struct snapshot snapshot = { 0 };

	if (!parse_arguments(&request, argc, argv))
		return EXIT_USAGE;
	/* The same text as `serve` gives, with no series for each PID. */
	if (request.output.writer == report_prometheus && !request.grouping_chosen)
		request.query.by_program = true;
	request.query.slow_calls = shows_slow_calls(&request.output);

	bool done = !output_check(&request.output) &&
		    (request.file ? load(&request, &snapshot) : fetch(&request, &snapshot)) &&
		    (snapshot.entry_count || past_is_asked_for(&request.past) ||
		     !explain_emptiness(&request)) &&
		    !output_write(&request.output, request.output.path ? NULL : stdout, &snapshot);

	if (done && request.query.by_thread)
		explain_whole_entries(&snapshot);
	if (!done)
		hint_at_file(&request);
	snapshot_clear(&snapshot);
	return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
