#include "libclient/settings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/abi/message.h"
#include "libclient/run_mark.h"

/* With the work around it, a wait stays under the 50 ms that the manual promises. */
#define TIMEOUT_MS_DEFAULT 45
#define TIMEOUT_MS_MAX 60000

#define SEPARATORS ", \t\r\n"
#define WORD_SIZE 32

struct environment settings;

void text_append(char *text, size_t size, const char *more)
{
	size_t length = strlen(text);

	*(char *)mempcpy(text + length, more, strnlen(more, size - length - 1)) = '\0';
}

static const char *variable(const char *name)
{
	const char *value = secure_getenv(name);

	return value ? value : "";
}

/* Copies the next word of a list, and gives the rest. Values from files may end in CR. */
static const char *next_word(const char *list, char word[WORD_SIZE])
{
	*word = '\0';
	if (!*list) /* the usual case, in which four pages of libc need not be faulted in */
		return list;
	list += strspn(list, SEPARATORS);

	size_t length = strcspn(list, SEPARATORS);

	*(char *)mempcpy(word, list, (size_t)min_u64(length, WORD_SIZE - 1)) = '\0';
	return list + length;
}

static void list_append(char *list, size_t size, const char *word)
{
	text_append(list, size, *list ? ", " : "");
	text_append(list, size, word);
}

/* Whether the text is one word, and that is in the list. Letter case does not matter. */
static bool is_one_of(const char *text, const char *list)
{
	char word[WORD_SIZE], other[WORD_SIZE];

	next_word(next_word(text, word), other);
	if (!*word || *other)
		return false;
	while (list = next_word(list, other), *other)
		if (!strcasecmp(word, other))
			return true;
	return false;
}

static bool means_no(const char *text)
{
	return is_one_of(text, "off 0 no n false none disable disabled");
}

static void load_clock(void)
{
	char word[WORD_SIZE];

	next_word(variable("CYCLESTAT_CLOCK"), word);
	if (!*word)
		return;

	int clock = name_find(clock_names, CLK_COUNT, word);

	if (clock < 0)
		text_append(settings.bad_clock, sizeof(settings.bad_clock), word);
	else
		settings.clock = (enum clock_id)clock;
}

static void add_event(const char *name)
{
	int type = event_find(name);

	if (type < 0)
		list_append(settings.bad_events, sizeof(settings.bad_events), name);
	else if (memchr(settings.events, type, settings.event_count))
		return;
	else if (settings.event_count == EVENTS_MAX)
		list_append(settings.excess_events, sizeof(settings.excess_events), name);
	else
		settings.events[settings.event_count++] = (uint8_t)type;
}

static void load_events(void)
{
	const char *list = variable("CYCLESTAT_EVENTS");
	char word[WORD_SIZE];

	while (list = next_word(list, word), *word)
		add_event(word);
}

static uint64_t number(const char *name, int base, uint64_t otherwise)
{
	const char *text = variable(name);
	char *end = NULL;
	uint64_t value = *text ? strtoull(text, &end, base) : 0;

	return end && end != text ? value : otherwise;
}

/* The program may change its directory before the path is used. */
static void set_absolute(char *path, size_t size, const char *given)
{
	if (*given != '/' && getcwd(path, size))
		text_append(path, size, "/");
	else
		*path = '\0';
	text_append(path, size, given);
}

static void load_paths(void)
{
	const char *report = variable("CYCLESTAT_REPORT");

	set_absolute(settings.directory, sizeof(settings.directory), runtime_dir());
	if (!*report || means_no(report))
		return;
	if (is_one_of(report, "stdout - /dev/stdout"))
		settings.report_fd = STDOUT_FILENO;
	else if (is_one_of(report, "stderr /dev/stderr on 1 yes true"))
		settings.report_fd = STDERR_FILENO;
	else
		set_absolute(settings.report, sizeof(settings.report), report);
}

void settings_load(void)
{
	if (settings.is_loaded)
		return;
	settings.is_loaded = true;
	if (means_no(variable("CYCLESTAT"))) {
		STORE(settings.off, true);
		return;
	}

	const char *name = variable("CYCLESTAT_NAME");
	uint64_t timeout_ms = number("CYCLESTAT_TIMEOUT_MS", 10, TIMEOUT_MS_DEFAULT);

	text_append(settings.name, sizeof(settings.name),
		    *name ? name : program_invocation_short_name);
	settings.timeout_ns = min_u64(timeout_ms, TIMEOUT_MS_MAX) * NS_PER_MS;
	settings.run_tag = number("CYCLESTAT_RUN", 16, 0);
	settings.timer_is_usable = timer_is_usable();
	load_clock();
	load_events();
	load_paths();
	run_mark_load();
}
