/* The options by which dump, run and attach say what to report, and where. */
#pragma once

#include <getopt.h>
#include <stdio.h>

#include "common/model/query.h"
#include "common/report/report.h"

/* Zeroed, it asks for the table and no file. */
struct output {
	report_writer *writer; /* --format */
	bool format_chosen;    /* by --format, rather than by the path's suffix */
	const char *path;      /* -o */
	struct report_options options;
};

enum {
	OPTION_FORMAT = 0x1000,
	OPTION_DETAILS,
	OPTION_PERCENTILES,
	OPTION_SUBTRACT_OVERHEAD,
};

/* For a verb's getopt_long() tables and its --help. */
#define OUTPUT_SHORT_OPTIONS "o:"
/* clang-format off */
#define OUTPUT_LONG_OPTIONS                                                 \
	{ "details", no_argument, NULL, OPTION_DETAILS },                   \
	{ "format", required_argument, NULL, OPTION_FORMAT },               \
	{ "output", required_argument, NULL, 'o' },                         \
	{ "percentiles", required_argument, NULL, OPTION_PERCENTILES },     \
	{ "subtract-overhead", no_argument, NULL, OPTION_SUBTRACT_OVERHEAD }
/* clang-format on */
#define FORMATS_FOR_PEOPLE "table, tree, histogram, cacao, html"
#define FORMATS_FOR_TOOLS "json, csv, folded, pprof, prometheus, hdr"
#define OUTPUT_HELP                                                                           \
	"      --details            every stat, and the tables that the default leaves out\n" \
	"      --format FORMAT      " FORMATS_FOR_PEOPLE ",\n"                                \
	"                           " FORMATS_FOR_TOOLS "\n"                                  \
	"  -o, --output FILE        save in FILE: a snapshot, or as its suffix says\n"        \
	"      --percentiles LIST   show these, as in 50,95,99.9\n"                           \
	"      --subtract-overhead  take the cost of an empty region off each sample\n"

/*
 * Takes what getopt_long() gave and the verb did not know. False, with the mistake printed, if
 * it is not a valid option from above: the verb then exits with EXIT_USAGE.
 */
bool output_option(struct output *output, int option, const char *argument);

/* These give 0 or a negative errno, and print the cause of a failure. */

/* Whether -o can be written. Ask before measuring, so that a long run is not lost. */
int output_check(const struct output *output);

/*
 * Without -o, writes the report to `out`. With it, saves a snapshot, or the --format given, in
 * that file, and writes the table to `out` unless that is NULL.
 */
int output_write(const struct output *output, FILE *out, const struct snapshot *snapshot);

/* "10s", "250ms", "1.5m", "2h", or seconds. False, with the mistake printed, unless above 0. */
bool duration_option(const char *option_name, const char *text, uint64_t *ns);

/* Whether the user's locale is a UTF-8 one. */
bool terminal_takes_unicode(void);

/* The argument of --by. False, with the mistake printed, if it is neither word. */
bool parse_grouping(const char *text, bool *by_program);

/* The same for the verbs that also take `thread`. */
bool parse_query_grouping(const char *text, struct query *query);
