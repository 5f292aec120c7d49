/* --since and --until, by which dump and history ask for a past window. */
#pragma once

#include <getopt.h>

#include "ctl/client.h"

/* Zeroed, it asks for all that is kept. */
struct past {
	const char *since, *until; /* as they were given */
	struct period period;
};

enum {
	OPTION_SINCE = 'S',
	OPTION_UNTIL = 'U',
};

#define PAST_SHORT_OPTIONS "S:U:"
/* clang-format off */
#define PAST_LONG_OPTIONS                                     \
	{ "since", required_argument, NULL, OPTION_SINCE }, \
	{ "until", required_argument, NULL, OPTION_UNTIL }
/* clang-format on */
#define PAST_HELP                                                                            \
	"  -S, --since TIME         from history: -5min, 03:00, yesterday, 2027-01-31 ...\n" \
	"  -U, --until TIME         up to then, rather than now\n"

/* Takes what getopt_long() gave, and says whether it was one of these. */
bool past_option(struct past *past, int option, const char *argument);

static inline bool past_is_asked_for(const struct past *past)
{
	return past->since || past->until;
}

/* Works out the period. False, with the mistake printed, if the times make none. */
bool past_parse(struct past *past);

/* As client_fetch_history(). False, with the cause printed, if history covers none of it. */
bool past_fetch(const struct past *past, const struct query *query, enum history_parts parts,
		struct snapshot *snapshot);

/* Says that the window is empty. False if that is a failure, since something was named. */
bool past_explain_emptiness(const struct query *query, const struct snapshot *snapshot);

/* Says on stderr what the window really covers, since not every format has a place for that. */
void past_state_window(const struct snapshot *snapshot);
