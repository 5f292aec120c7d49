/* Prometheus's text format. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/report/format.h"
#include "ctl/prometheus/exposition.h"

static struct formatted number(double value, bool in_seconds)
{
	if (isnan(value))
		return (struct formatted){ "NaN" };
	if (!in_seconds)
		return format_decimal(value, 0);

	struct formatted seconds = format_decimal(value / (double)NS_PER_SECOND, 9);
	char *last = seconds.text + strlen(seconds.text) - 1;

	while (*last == '0')
		last--;
	last[*last != '.'] = '\0';
	return seconds;
}

/* As they stand between the braces. The caller frees it; NULL if out of memory. */
static char *quote_labels(const char *labels)
{
	char *quoted = malloc(2 * strlen(labels) + 1);
	char *end = quoted;

	if (!quoted)
		return NULL;
	for (const char *next = labels; *next; next++) {
		size_t name_size = strcspn(next, "=") + 1;

		if (next != labels)
			*end++ = ',';
		end = mempcpy(end, next, name_size);
		*end++ = '"';
		for (next += name_size; *next != '\n'; *end++ = *next++)
			if (*next == '"' || *next == '\\')
				*end++ = '\\';
		*end++ = '"';
	}
	*end = '\0';
	return quoted;
}

/* `bound` is NULL except for a bucket. This is most of a scrape's work, so it avoids fprintf(). */
static void write_sample(FILE *out, const struct family *family, const char *labels,
			 const char *suffix, const char *bound, struct formatted value)
{
	const char *series[] = { family->name, suffix, *labels ? "{" : "", labels };
	char rest[2 * sizeof(value.text) + sizeof(",le=\"\"} \n")];
	char *end = rest;

	for (size_t i = 0; i < ARRAY_SIZE(series); i++)
		fputs_unlocked(series[i], out);
	if (bound)
		end = stpcpy(stpcpy(stpcpy(end, ",le=\""), bound), "\"");
	end = stpcpy(stpcpy(stpcpy(end, *labels ? "} " : " "), value.text), "\n");
	fwrite_unlocked(rest, 1, (size_t)(end - rest), out);
}

static void write_histogram(FILE *out, const struct section *section, const struct group *group,
			    const char *labels, const struct formatted *bounds)
{
	const struct family *family = &section->family;
	struct buckets buckets = { 0 };
	struct formatted shown = { "0" };
	double count = 0;

	for (size_t i = 0; i < group->count; i++)
		buckets_add(&buckets, &section->bounds, group->metrics[i].row);
	for (size_t bucket = 0; bucket <= section->bounds.count; bucket++) {
		count += buckets.counts[bucket];
		if (buckets.counts[bucket] > 0)
			shown = number(count, false);
		write_sample(out, family, labels, "_bucket", bounds[bucket].text, shown);
	}
	write_sample(out, family, labels, "_sum", NULL, number(buckets.sum, family->in_seconds));
	write_sample(out, family, labels, "_count", NULL, shown);
}

int section_write_text(FILE *out, const struct section *section)
{
	static const char *const type_names[] = {
		[TYPE_COUNTER] = "counter",
		[TYPE_GAUGE] = "gauge",
		[TYPE_PEAK] = "gauge",
		[TYPE_HISTOGRAM] = "histogram",
	};
	const struct family *family = &section->family;
	struct formatted bounds[BOUNDS_MAX + 1];

	for (size_t i = 0; i < section->bounds.count; i++)
		bounds[i] = number((double)section->bounds.values[i], family->in_seconds);
	bounds[section->bounds.count] = (struct formatted){ "+Inf" };
	fprintf(out, "# HELP %s %s\n", family->name, family->help);
	fprintf(out, "# TYPE %s %s\n", family->name, type_names[family->type]);
	for (size_t i = 0; i < section->group_count; i++) {
		const struct group *group = &section->groups[i];
		char *labels = quote_labels(group->metrics->labels);

		if (!labels)
			return -ENOMEM;
		if (family->type == TYPE_HISTOGRAM)
			write_histogram(out, section, group, labels, bounds);
		else
			write_sample(out, family, labels, "", NULL,
				     number(group_value(group, family), family->in_seconds));
		free(labels);
	}
	return 0;
}
