#include "ctl/output.h"

#include <err.h>
#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/base/parse.h"
#include "common/report/open.h"
#include "ctl/format/stacks.h"
#include "ctl/snapshot/snapshot.h"

static const struct {
	const char *name;
	report_writer *writer;
} formats[] = {
	{ "table", report_table }, { "histogram", report_histogram },
	{ "cacao", report_cacao }, { "json", report_json },
	{ "csv", report_csv },	   { "prometheus", report_prometheus },
	{ "hdr", report_hdr },	   { "html", report_html },
	{ "tree", report_tree },   { "folded", report_folded },
	{ "pprof", report_pprof },
};

/* NULL for any other suffix, which means a snapshot. */
static report_writer *writer_for_suffix(const char *path)
{
	static const struct {
		const char *suffix;
		report_writer *writer;
	} suffixes[] = {
		{ ".html", report_html },	{ ".htm", report_html },
		{ ".csv", report_csv },		{ ".txt", report_table },
		{ ".prom", report_prometheus }, { ".hdr", report_hdr },
		{ ".hlog", report_hdr },	{ ".folded", report_folded },
		{ ".pprof", report_pprof },
	};
	const char *suffix = strrchr(path, '.');

	for (size_t i = 0; suffix && i < ARRAY_SIZE(suffixes); i++)
		if (!strcasecmp(suffix, suffixes[i].suffix))
			return suffixes[i].writer;
	return NULL;
}

static bool choose_format(struct output *output, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (!strcasecmp(name, formats[i].name)) {
			output->writer = formats[i].writer;
			output->format_chosen = true;
			return true;
		}
	}
	warnx("unknown format '%s': choose from " FORMATS_FOR_PEOPLE ", " FORMATS_FOR_TOOLS, name);
	return false;
}

static bool add_percentile(struct percentiles *percentiles, const char *text)
{
	uint32_t rank;

	if (!parse_percentile(text, &rank)) {
		warnx("--percentiles takes numbers from 0 to 100, as in 50,95,99.9, not '%s'",
		      text);
		return false;
	}
	for (size_t i = 0; i < percentiles->count; i++)
		if (percentiles->ranks[i] == rank)
			return true;
	if (percentiles->count == PERCENTILES_MAX) {
		warnx("--percentiles takes %d at most", PERCENTILES_MAX);
		return false;
	}
	percentiles->ranks[percentiles->count++] = rank;
	return true;
}

static bool add_percentiles(struct percentiles *percentiles, const char *list)
{
	do {
		list += strspn(list, " ");

		size_t length = strcspn(list, ",");

		if (!add_percentile(percentiles, strndupa(list, length)))
			return false;
		list += length;
	} while (*list++);
	return true;
}

bool output_option(struct output *output, int option, const char *argument)
{
	switch (option) {
	case OPTION_FORMAT:
		return choose_format(output, argument);
	case OPTION_DETAILS:
		output->options.details = true;
		return true;
	case OPTION_PERCENTILES:
		return add_percentiles(&output->options.percentiles, argument);
	case OPTION_SUBTRACT_OVERHEAD:
		output->options.subtract_overhead = true;
		return true;
	case 'o':
		output->path = argument;
		if (!output->format_chosen)
			output->writer = writer_for_suffix(argument);
		return true;
	default:
		warnx("--help lists the options"); /* getopt_long() has named the mistake */
		return false;
	}
}

static bool is_stdout(const char *path)
{
	return !strcmp(path, "-");
}

static int explain(const char *path, int error)
{
	if (error)
		warnx("cannot write %s: %s", path, strerror(-error));
	return error;
}

int output_check(const struct output *output)
{
	if (output->writer == report_prometheus && output->options.percentiles.count) {
		warnx("Prometheus works out percentiles itself: ask it for histogram_quantile()");
		return -EINVAL;
	}
	if (output->writer == report_pprof && !output->path && isatty(STDOUT_FILENO)) {
		warnx("a pprof profile is binary: save it with -o FILE");
		return -EINVAL;
	}
	if (!output->path || is_stdout(output->path))
		return 0;
	return explain(output->path, report_check_path(output->path));
}

/* A file for tools keeps the runs apart, but a part for each would bury a reader. */
static bool pools_runs(report_writer *writer, const struct snapshot *snapshot)
{
	if (writer != report_table && writer != report_details && writer != report_tree &&
	    writer != report_histogram && writer != report_html)
		return false;
	for (size_t i = 0; snapshot->by_program && i < snapshot->entry_count; i++)
		if (snapshot->entries[i].run)
			return true;
	return false;
}

/* Overwrites `pooled`, which must be cleared even after a failure. */
static int pool_runs(struct snapshot *pooled, const struct snapshot *snapshot)
{
	int error = 0;

	*pooled = *snapshot;
	pooled->entries = NULL;
	pooled->slices = NULL;
	pooled->entry_count = pooled->entry_room = pooled->slice_count = pooled->slice_room = 0;
	for (size_t i = 0; !error && i < snapshot->entry_count; i++) {
		struct entry entry = snapshot->entries[i], *copy = snapshot_add_entry(pooled);

		entry.run = 0;
		error = copy ? entry_copy(copy, &entry) : -ENOMEM;
	}
	return error ?: snapshot_fold_by_program(pooled);
}

/* To the file at `path`, or else to the stream. */
static int write_report(const char *path, FILE *out, report_writer *writer,
			const struct snapshot *snapshot, const struct report_options *options)
{
	struct snapshot pooled = { 0 };
	int error = 0;

	if (writer == report_table && options->details)
		writer = report_details;
	if (pools_runs(writer, snapshot)) {
		error = pool_runs(&pooled, snapshot);
		snapshot = &pooled;
	}
	if (!error)
		error = path ? report_save(path, writer, snapshot, options)
			     : writer(out, snapshot, options);
	snapshot_clear(&pooled);
	return error;
}

int output_write(const struct output *output, FILE *out, const struct snapshot *snapshot)
{
	struct report_options options = output->options;
	report_writer *writer = output->writer ?: output->path ? report_json : report_table;
	int error = 0;

	options.unicode = terminal_takes_unicode();
	options.epilogue = section_open;
	if ((writer == report_folded || writer == report_pprof) && !stack_clocks(snapshot))
		warnx("no scope was recorded, so there are no stacks");
	if (output->path) {
		error = write_report(is_stdout(output->path) ? NULL : output->path, stdout, writer,
				     snapshot, &options);
		explain(output->path, error);
		writer = report_table;
	}
	if (!out)
		return error;
	return explain("the report", write_report(NULL, out, writer, snapshot, &options)) ?: error;
}

bool duration_option(const char *option_name, const char *text, uint64_t *ns)
{
	if (parse_duration(text, ns) && *ns)
		return true;
	warnx("%s takes a duration above 0, such as 10s, 250ms, 1.5m or 2h, not '%s'", option_name,
	      text);
	return false;
}

bool terminal_takes_unicode(void)
{
	locale_t locale = newlocale(LC_CTYPE_MASK, "", NULL);

	if (!locale)
		return false;

	bool is_utf8 = !strcmp(nl_langinfo_l(CODESET, locale), "UTF-8");

	freelocale(locale);
	return is_utf8;
}

bool parse_grouping(const char *text, bool *by_program)
{
	*by_program = !strcasecmp(text, "program");
	if (*by_program || !strcasecmp(text, "process"))
		return true;
	warnx("--by takes process or program, not '%s'", text);
	return false;
}

bool parse_query_grouping(const char *text, struct query *query)
{
	query->by_program = !strcasecmp(text, "program");
	query->by_thread = !strcasecmp(text, "thread");
	if (query->by_program || query->by_thread || !strcasecmp(text, "process"))
		return true;
	warnx("--by takes process, program or thread, not '%s'", text);
	return false;
}
