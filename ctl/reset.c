/* cyclestatctl reset: starts the figures afresh. */
#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/abi/message.h"
#include "ctl/client.h"
#include "ctl/verbs.h"

static const char help[] =
	"Usage: cyclestatctl reset [PID|NAME]...\n"
	"Starts the figures afresh: of those processes or programs, or of all that you can see.\n"
	"The totals that `serve` gives to Prometheus go on rising.\n";

static int reset(char *const *target)
{
	const struct query query = { .targets = target, .target_count = target != NULL };
	uint64_t matched = 0;
	int error = client_reset(runtime_dir(), &query, &matched);

	if (error)
		client_explain(runtime_dir(), error);
	else if (target && !matched)
		warnx("no process or program that you can see is called '%s'", *target);
	return error ?: target && !matched;
}

int verb_reset(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, { 0 } };
	int option = getopt_long(argc, argv, "h", options, NULL);
	int status = EXIT_SUCCESS;

	if (option >= 0) {
		fputs(help, option == 'h' ? stdout : stderr);
		return option == 'h' ? EXIT_SUCCESS : EXIT_USAGE;
	}
	if (optind == argc)
		return reset(NULL) ? EXIT_FAILURE : EXIT_SUCCESS;
	for (int i = optind, result = 0; i < argc && result >= 0; i++) {
		result = reset(&argv[i]);
		status = result ? EXIT_FAILURE : status;
	}
	return status;
}
