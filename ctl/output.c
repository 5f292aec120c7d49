#include "ctl/output.h"

#include <err.h>
#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <string.h>
#include <strings.h>

#include "common/base/parse.h"
#include "ctl/snapshot/snapshot.h"

static const struct {
	const char *name;
	report_writer *writer;
} formats[] = {
	{ "table", report_table }, { "histogram", report_histogram },
	{ "cacao", report_cacao }, { "json", report_json },
	{ "csv", report_csv },	   { "prometheus", report_prometheus },
	{ "hdr", report_hdr },	   { "html", report_html },
};

/* NULL for any other suffix, which means a snapshot. */
static report_writer *writer_for_suffix(const char *path)
{
	static const struct {
		const char *suffix;
		report_writer *writer;
	} suffixes[] = {
		{ ".html", report_html }, { ".htm", report_html },	  { ".csv", report_csv },
		{ ".txt", report_table }, { ".prom", report_prometheus }, { ".hdr", report_hdr },
		{ ".hlog", report_hdr },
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
	warnx("unknown format '%s': choose from " OUTPUT_FORMATS, name);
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
	if (!output->path || is_stdout(output->path))
		return 0;
	return explain(output->path, report_check_path(output->path));
}

int output_write(const struct output *output, FILE *out, const struct snapshot *snapshot)
{
	struct report_options options = output->options;
	report_writer *writer = output->writer ?: output->path ? report_json : report_table;
	int error = 0;

	options.unicode = terminal_takes_unicode();
	if (output->path) {
		error = is_stdout(output->path)
				? writer(stdout, snapshot, &options)
				: report_save(output->path, writer, snapshot, &options);
		explain(output->path, error);
		writer = report_table;
	}
	if (!out)
		return error;
	return explain("the report", writer(out, snapshot, &options)) ?: error;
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
