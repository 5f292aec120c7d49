#include "daemon/settings.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <strings.h>

#include "common/abi/message.h"
#include "common/base/parse.h"
#include "common/clock/timer.h"
#include "daemon/config_file.h"
#include "daemon/log.h"

#define CONFIG_DEFAULT SYSCONFDIR "/cyclestatd.conf"
#define ACCOUNT_DEFAULT "cyclestat"
#define MIB (UINT64_C(1) << 20)
#define EXIT_USAGE 2

/* Gives NULL, or what is wrong with the text. */
typedef const char *parser(const char *text, void *field);

struct suffix {
	const char *name;
	uint64_t factor;
};

static bool parse_scaled(const char *text, const struct suffix *suffixes, uint64_t *value)
{
	char *end = NULL;

	errno = 0;
	uint64_t number = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || errno)
		return false;
	end += strspn(end, " ");
	for (; suffixes->name; suffixes++)
		if (!strcasecmp(end, suffixes->name))
			return !__builtin_mul_overflow(number, suffixes->factor, value);
	return false;
}

static bool parse_number(const char *text, uint64_t *number)
{
	return parse_scaled(text, (const struct suffix[]){ { "", 1 }, { 0 } }, number);
}

static const char *parse_count(const char *text, void *field)
{
	uint64_t *count = field;

	if (parse_number(text, count) && *count && *count <= PROCESSES_MAX)
		return NULL;
	return "is not a number from 1 to 16384";
}

static const char *parse_size(const char *text, void *field)
{
	static const struct suffix units[] = {
		{ "", 1 },	{ "K", 1024 },	    { "KiB", 1024 },	  { "M", MIB },
		{ "MiB", MIB }, { "G", MIB << 10 }, { "GiB", MIB << 10 }, { 0 },
	};

	return parse_scaled(text, units, field) ? NULL : "is not a size, such as 512K, 16M or 1G";
}

static const char *parse_age(const char *text, void *field)
{
	uint64_t ns;

	if (!parse_duration(text, &ns) || ns % NS_PER_SECOND || ns / NS_PER_SECOND > UINT32_MAX)
		return "is not a time, such as 90s, 15min, 1h or 7d";
	*(uint64_t *)field = ns / NS_PER_SECOND;
	return NULL;
}

static const char *parse_slice(const char *text, void *field)
{
	uint64_t *ns = field;

	if (parse_duration(text, ns) && *ns >= 10 * NS_PER_MS && *ns <= 3600 * NS_PER_SECOND)
		return NULL;
	return "is not a time from 10ms to 1h";
}

static const char *parse_switch(const char *text, void *field)
{
	static const char *const words[] = { "no", "yes", "off", "on", "false", "true", "0", "1" };
	int word = name_find(words, ARRAY_SIZE(words), text);

	*(bool *)field = word % 2;
	return word < 0 ? "is neither yes nor no" : NULL;
}

static const char *parse_clock_name(const char *text, void *field)
{
	return parse_clock(text, field) ? NULL : "is not " CLOCK_CHOICES;
}

static const char *parse_path(const char *text, void *field)
{
	if (!*text)
		return "is not a path";
	return snprintf(field, PATH_MAX, "%s", text) < PATH_MAX ? NULL : "is too long";
}

static const char *parse_user(const char *text, void *field)
{
	const struct passwd *user = getpwnam(text);
	uint64_t id = 0;

	if (user)
		*(struct user_ids *)field = (struct user_ids){ user->pw_uid, user->pw_gid };
	else if (parse_number(text, &id) && id < NO_USER)
		*(struct user_ids *)field = (struct user_ids){ (uid_t)id, (gid_t)id };
	else
		return "is not a user here";
	return NULL;
}

static const char *parse_group(const char *text, void *field)
{
	const struct group *group = getgrnam(text);
	uint64_t id = NO_GROUP;

	if (group)
		id = group->gr_gid;
	else if (*text && !(parse_number(text, &id) && id < NO_GROUP))
		return "is not a group here";
	*(gid_t *)field = (gid_t)id;
	return NULL;
}

#define FIELD(member) offsetof(struct settings, member)

/* Each is both a flag and a key of the file. */
static const struct key {
	const char *name;
	const char *operand;
	parser *parse;
	size_t offset;
	const char *help;
} keys[] = {
	{ "directory", "PATH", parse_path, FIELD(directory), "the runtime directory" },
	{ "user", "USER", parse_user, FIELD(user), "whom to become, if started as root" },
	{ "group", "GROUP", parse_group, FIELD(group), "who sees every process" },
	{ "clock", "CLOCK", parse_clock_name, FIELD(broker.clock),
	  "for programs that choose none" },
	{ "counter-group", "GROUP", parse_group, FIELD(broker.counter_group),
	  "grant counters to this group alone" },
	{ "bpf", "yes|no", parse_switch, FIELD(broker.use_bpf), "tell waiting from sleeping" },
	{ "user-processes", "N", parse_count, FIELD(user_processes), "running processes per user" },
	{ "user-segment-bytes", "SIZE", parse_size, FIELD(user_segment_bytes),
	  "their shared memory" },
	{ "user-programs", "N", parse_count, FIELD(user_programs), "programs' totals per user" },
	{ "user-total-bytes", "SIZE", parse_size, FIELD(user_total_bytes), "their size" },
	{ "file-bytes", "SIZE", parse_size, FIELD(file_bytes), "all published files together" },
	{ "exited-count", "N", parse_count, FIELD(exited_count), "exited processes kept apart" },
	{ "exited-bytes", "SIZE", parse_size, FIELD(exited_bytes), "their size" },
	{ "exited-age", "TIME", parse_age, FIELD(exited_seconds), "how long they are kept apart" },
	{ "history-slice", "TIME", parse_slice, FIELD(history_slice_ns),
	  "the finest slice of history" },
	{ "history-age", "TIME", parse_age, FIELD(history_seconds),
	  "how long it is kept; 0 for none" },
	{ "user-history-bytes", "SIZE", parse_size, FIELD(user_history_bytes),
	  "its size per user" },
	{ "history-bytes", "SIZE", parse_size, FIELD(history_bytes), "its size in all" },
};

#define KEY_COUNT ARRAY_SIZE(keys)

struct file_reading {
	struct settings *settings;
	bool seen[KEY_COUNT];
};

static const char *take_line(void *context, const char *name, const char *value)
{
	struct file_reading *reading = context;

	for (size_t i = 0; i < KEY_COUNT; i++) {
		if (strcmp(keys[i].name, name) != 0)
			continue;
		if (reading->seen[i])
			return "sets it a second time";
		reading->seen[i] = true;
		return keys[i].parse(value, (char *)reading->settings + keys[i].offset);
	}
	return "is not a setting; see cyclestatd.conf(5)";
}

static void set_defaults(struct settings *settings)
{
	*settings = (struct settings){
		.directory = RUNTIME_DIR_DEFAULT,
		.user = { NO_USER, NO_GROUP },
		.group = NO_GROUP,
		.broker = { .counter_group = NO_GROUP, .use_bpf = true },
		.user_processes = PROCESSES_MAX / 2,
		.user_segment_bytes = 8192 * MIB,
		.user_programs = 1024,
		.user_total_bytes = 64 * MIB,
		.file_bytes = 256 * MIB,
		.exited_count = 256,
		.exited_bytes = 16 * MIB,
		.exited_seconds = 3600,
		.history_slice_ns = 10 * NS_PER_SECOND,
		.history_seconds = UINT64_C(48) * 3600,
		.user_history_bytes = 32 * MIB,
		.history_bytes = 64 * MIB,
	};
	/* Where the account has not been made, these change nothing. */
	parse_user(ACCOUNT_DEFAULT, &settings->user);
	parse_group(ACCOUNT_DEFAULT, &settings->group);
}

static void print_help(void)
{
	puts("Usage: cyclestatd [OPTION]...\n"
	     "Grants cycle counters to programs, and collects their histograms.\n\n"
	     "  --config FILE               read this, not " CONFIG_DEFAULT);
	for (size_t i = 0; i < KEY_COUNT; i++)
		printf("  --%s %-*s %s\n", keys[i].name, 24 - (int)strlen(keys[i].name),
		       keys[i].operand, keys[i].help);
	puts("  --help, --version\n\nSee cyclestatd(8) and cyclestatd.conf(5).");
}

struct flags {
	const char *values[KEY_COUNT];
	const char *config;
	bool is_private;
};

static void read_flags(struct flags *flags, int argc, char **argv)
{
	struct option options[KEY_COUNT + 5] = {
		[KEY_COUNT] = { "config", required_argument, NULL, 'c' },
		{ "private", no_argument, NULL, 'p' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
	};

	for (size_t i = 0; i < KEY_COUNT; i++)
		options[i] = (struct option){ keys[i].name, required_argument, NULL, (int)i };
	for (int option; (option = getopt_long(argc, argv, "c:hV", options, NULL)) >= 0;) {
		if (option < (int)KEY_COUNT) {
			flags->values[option] = optarg;
		} else if (option == 'c') {
			flags->config = optarg;
		} else if (option == 'p') {
			flags->is_private = true;
		} else if (option == 'h') {
			print_help();
			exit(EXIT_SUCCESS);
		} else if (option == 'V') {
			puts("cyclestatd " PACKAGE_VERSION);
			exit(EXIT_SUCCESS);
		} else {
			log_line("see cyclestatd --help");
			exit(EXIT_USAGE);
		}
	}
	if (optind < argc) {
		log_line("unexpected argument '%s'; see cyclestatd --help", argv[optind]);
		exit(EXIT_USAGE);
	}
}

static void apply(struct settings *settings, const struct key *key, const char *value)
{
	const char *fault = key->parse(value, (char *)settings + key->offset);

	if (fault) {
		log_line("--%s: '%s' %s", key->name, value, fault);
		exit(EXIT_USAGE);
	}
}

void settings_load(struct settings *settings, int argc, char **argv)
{
	struct file_reading reading = { .settings = settings };
	struct flags flags = { 0 };
	const char *directory = secure_getenv("CYCLESTAT_DIR");

	read_flags(&flags, argc, argv);
	set_defaults(settings);
	if (!config_file_read(flags.config ?: CONFIG_DEFAULT, !flags.config, take_line, &reading))
		exit(EXIT_USAGE);
	if (directory && *directory)
		apply(settings, &keys[0], directory);
	for (size_t i = 0; i < KEY_COUNT; i++)
		if (flags.values[i])
			apply(settings, &keys[i], flags.values[i]);
	settings->is_private = flags.is_private;
	settings->broker.restrict_counters = settings->broker.counter_group != NO_GROUP;
}
