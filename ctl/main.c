/* cyclestatctl: finds the verb, and sees that its output arrived. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/abi/names.h"
#include "ctl/verbs.h"

#ifndef WITH_ATTACH
#define verb_attach NULL
#endif
#ifndef WITH_SERVE
#define verb_serve NULL
#endif

static const struct verb {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} verbs[] = {
	{ "dump", verb_dump, "report the figures of running and exited processes" },
	{ "top", verb_top, "watch them change" },
	{ "history", verb_history, "show how they went, slice by slice of time" },
	{ "slow", verb_slow, "show the slowest calls, and what made each one slow" },
	{ "run", verb_run, "run a command, and report on it and its children" },
	{ "attach", verb_attach, "time functions of a program without recompiling it" },
	{ "diff", verb_diff, "compare two commands or snapshots, and fail on a regression" },
	{ "reset", verb_reset, "start the figures afresh" },
	{ "serve", verb_serve, "answer Prometheus" },
	{ "status", verb_status, "say which clocks work here, and why others do not" },
};

static void print_usage(FILE *out)
{
	fputs("Usage: cyclestatctl VERB [ARGUMENT...]\n\n", out);
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		if (verbs[i].run)
			fprintf(out, "  %-8s%s\n", verbs[i].name, verbs[i].summary);
	fputs("\nEach verb takes --help, and has a manual page such as cyclestatctl-dump(1).\n",
	      out);
}

static int run_verb(int argc, char **argv)
{
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
		if (strcmp(argv[0], verbs[i].name) != 0)
			continue;
		if (!verbs[i].run)
			errx(EXIT_FAILURE, "this build was configured with --disable-%s", argv[0]);
		argv[0] = program_invocation_short_name; /* for getopt_long()'s messages */
		return verbs[i].run(argc, argv);
	}
	warnx("unknown verb '%s'; `cyclestatctl --help` lists them", argv[0]);
	return EXIT_USAGE;
}

static int dispatch(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[0], "help"))
		return run_verb(2, (char *[]){ argv[1], "--help", NULL });
	if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help")) {
		print_usage(stdout);
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[0], "--version") || !strcmp(argv[0], "-V")) {
		puts("cyclestatctl " PACKAGE_VERSION);
		return EXIT_SUCCESS;
	}
	return run_verb(argc, argv);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}

	int status = dispatch(argc - 1, argv + 1);

	if (!status && (fflush(stdout) || ferror(stdout)))
		err(EXIT_FAILURE, "cannot write to standard output");
	return status;
}
