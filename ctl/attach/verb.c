/* cyclestatctl attach: its command line. */
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/parse.h"
#include "ctl/attach/memory.h"
#include "ctl/attach/meter.h"
#include "ctl/attach/patch/arch.h"
#include "ctl/attach/session.h"
#include "ctl/verbs.h"

/* Each function takes 30 kB of the kernel's memory. */
#define FUNCTIONS_MAX 1000

#define DEFAULT_BUDGET_PPM 50000
#define BUDGET_MAX_PERCENT 10000

static const char usage[] =
	"Usage: cyclestatctl attach [OPTION...] [[FILE:]FUNCTION...] -- COMMAND [ARGUMENT...]\n"
	"       cyclestatctl attach [OPTION...] {-p PID | -u UNIT} [FILE:]FUNCTION...\n"
	"\n"
	"Times the functions of a program that was not built with cyclestat: all of them, or\n"
	"those named. FUNCTION is a symbol, a C++ or Rust name, or a glob. FILE is a loaded\n"
	"file, such as libz, or the path of one that is loaded later. A command is patched on\n"
	"x86-64 and arm64. All else takes kernel probes, which need root and named functions.\n"
	"\n"
	"  -p, --pid PID[,PID...]   running processes of one program, and their children\n"
	"  -u, --unit UNIT          all the processes of a systemd unit\n"
	"      --budget PERCENT     the most slowdown to allow: 5, another number, or none\n"
	"  -d, --duration TIME      stop after this long, such as 10s or 500ms\n"
	"      --clock CLOCK        " CLOCK_CHOICES "\n"
	"      --drop-tail-calls    touch nothing outside the functions named\n"
	"      --uprobes            use kernel probes on a command too\n"
	"  -l, --list               only show what would be timed\n" OUTPUT_HELP;

enum {
	OPTION_BUDGET = 256,
	OPTION_CLOCK,
	OPTION_DROP_TAIL_CALLS,
	OPTION_UPROBES
};

static const struct option long_options[] = {
	{ "pid", required_argument, NULL, 'p' },
	{ "unit", required_argument, NULL, 'u' },
	{ "budget", required_argument, NULL, OPTION_BUDGET },
	{ "duration", required_argument, NULL, 'd' },
	{ "clock", required_argument, NULL, OPTION_CLOCK },
	{ "drop-tail-calls", no_argument, NULL, OPTION_DROP_TAIL_CALLS },
	{ "uprobes", no_argument, NULL, OPTION_UPROBES },
	{ "list", no_argument, NULL, 'l' },
	{ "help", no_argument, NULL, 'h' },
	OUTPUT_LONG_OPTIONS,
	{ 0 },
};

/* As pgrep -d, and pidof print them. */
static bool parse_pids(char *list, struct attach_options *options)
{
	size_t number;

	for (const char *text; (text = strsep(&list, ", \n"));) {
		if (!parse_whole(text, 1, INT_MAX, &number)) {
			warnx("-p takes the numbers of processes, not '%s'", text);
			return false;
		}
		if ((pid_t)number == getpid()) {
			warnx("%s is this very process", text);
			return false;
		}
		APPEND(options->pids, options->pid_count, (pid_t)number);
	}
	return true;
}

static bool parse_budget(const char *text, uint32_t *ppm)
{
	char *end;
	double percent = strtod(text, &end);

	if (!strcasecmp(text, "none")) {
		*ppm = 0;
		return true;
	}
	if (percent >= 0.01 && percent <= BUDGET_MAX_PERCENT && !end[*end == '%']) {
		*ppm = (uint32_t)(percent * 10000);
		return true;
	}
	warnx("--budget takes a percentage from 0.01 to %d, or none; not '%s'", BUDGET_MAX_PERCENT,
	      text);
	return false;
}

static bool parse_option(int option, struct attach_options *options)
{
	switch (option) {
	case 'p':
		return parse_pids(optarg, options);
	case 'u':
		if (options->unit) {
			warnx("--unit takes one unit; a slice holds several");
			return false;
		}
		options->unit = optarg;
		return true;
	case 'd':
		return duration_option("--duration", optarg, &options->duration_ns);
	case OPTION_BUDGET:
		return parse_budget(optarg, &options->budget_ppm);
	case OPTION_UPROBES:
		options->wants_uprobes = true;
		return true;
	case OPTION_CLOCK:
		if (parse_clock(optarg, &options->clock))
			return true;
		warnx("unknown clock '%s'; choose " CLOCK_CHOICES, optarg);
		return false;
	case OPTION_DROP_TAIL_CALLS:
		options->request.follows_tail_calls = false;
		return true;
	case 'l':
		options->lists_only = true;
		options->request.function_limit = SIZE_MAX;
		return true;
	default:
		return output_option(&options->output, option, optarg);
	}
}

static bool patches(const struct attach_options *options)
{
	return patch_arch_of(native_isa) && options->command && !options->wants_uprobes;
}

static int count_targets(const struct attach_options *options)
{
	return (options->pid_count != 0) + (options->unit != NULL) + (options->command != NULL);
}

static const char *find_mistake(const struct attach_options *options)
{
	if (!options->request.pattern_count && !patches(options))
		return "for kernel probes, name at least one function";
	if (options->command && !*options->command)
		return "a command must follow --";
	if (count_targets(options) > 1)
		return "give only one of -p, --unit and a command";
	if (!count_targets(options) && !options->lists_only)
		return "give -p PID, --unit UNIT, or a command after --";
	return NULL;
}

int verb_attach(int argc, char **argv)
{
	static struct attach_options options = {
		.request = { .function_limit = FUNCTIONS_MAX, .follows_tail_calls = true },
		.budget_ppm = DEFAULT_BUDGET_PPM,
	};
	int own = 1, option;

	while (own < argc && strcmp(argv[own], "--") != 0)
		own++;
	options.command = own < argc ? &argv[own + 1] : NULL;
	while ((option = getopt_long(own, argv, "p:u:d:lh" OUTPUT_SHORT_OPTIONS, long_options,
				     NULL)) != -1) {
		if (option == 'h') {
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		}
		if (!parse_option(option, &options))
			return EXIT_USAGE;
	}
	options.request.patterns = &argv[optind];
	options.request.pattern_count = (size_t)(own - optind);
	if (find_mistake(&options)) {
		warnx("%s; see `cyclestatctl attach --help`", find_mistake(&options));
		return EXIT_USAGE;
	}
	if (geteuid() && count_targets(&options) && !patches(&options)) {
		warnx("this needs root, for kernel probes; use sudo");
		return EXIT_FAILURE;
	}
	if (output_check(&options.output))
		return EXIT_FAILURE;
	return patches(&options) ? patch_session(&options) : probe_session(&options);
}
