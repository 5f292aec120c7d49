#include "ctl/prometheus/exposition.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"
#include "common/clock/timer.h"
#include "common/report/report.h"
#include "common/report/table.h"
#include "ctl/prometheus/buckets.h"

/* The metrics that have the same family and labels, and so are written as one. */
struct group {
	struct metric *metrics;
	size_t count;
	bool known; /* it was written last time */
};

/* A histogram has +Inf, _sum and _count besides its bounds. */
static size_t group_series(const struct group *group)
{
	struct family family = family_describe(group->metrics->family, group->metrics->field);

	return family.type == TYPE_HISTOGRAM ? family.bound_count + 3 : 1;
}

/* Gives how many groups there are. */
static size_t make_groups(struct group *groups, const struct metrics *metrics,
			  const struct metrics *known)
{
	size_t count = 0;

	for (size_t i = 0; i < metrics->count; i++) {
		struct metric *metric = &metrics->items[i];

		if (!i || metric_compare(metric - 1, metric))
			groups[count++] = (struct group){
				.metrics = metric,
				.known = known->count && bsearch(metric, known->items, known->count,
								 sizeof(*metric), metric_compare),
			};
		groups[count - 1].count++;
	}
	return count;
}

static int compare_oldest_first(const void *left, const void *right)
{
	const struct group *a = left;
	const struct group *b = right;
	int order = compare_u64(b->known, a->known);

	order = order ?: compare_u64(a->metrics->start_ns, b->metrics->start_ns);
	return order ?: compare_u64(a->metrics->sequence, b->metrics->sequence);
}

static int compare_series(const void *left, const void *right)
{
	return metric_compare(((const struct group *)left)->metrics,
			      ((const struct group *)right)->metrics);
}

/*
 * Moves the groups that fit to the front, still in order, and gives their number. A new series
 * never displaces one that Prometheus already has, for that would break its rates.
 */
static size_t admit(struct group *groups, size_t count, struct series_cap *cap)
{
	size_t room = cap->max - SERIES_MAX_LEAST;
	size_t wanted = 0;

	for (size_t i = 0; i < count; i++)
		wanted += group_series(&groups[i]);
	cap->omitted = 0;
	if (wanted <= room)
		return count;

	qsort(groups, count, sizeof(*groups), compare_oldest_first);
	while (wanted - cap->omitted > room)
		cap->omitted += group_series(&groups[--count]);
	qsort(groups, count, sizeof(*groups), compare_series);
	return count;
}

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

/* `bound` is NULL except for a bucket. This is most of a scrape's work, so it avoids fprintf(). */
static void write_sample(FILE *out, const struct family *family, const struct group *group,
			 const char *suffix, const char *bound, struct formatted value)
{
	const char *series[] = { family->name, suffix, "{", group->metrics->labels };
	char rest[2 * sizeof(value.text) + sizeof(",le=\"\"} \n")];
	char *end = rest;

	for (size_t i = 0; i < ARRAY_SIZE(series); i++)
		fputs_unlocked(series[i], out);
	if (bound)
		end = stpcpy(stpcpy(stpcpy(end, ",le=\""), bound), "\"");
	end = stpcpy(stpcpy(stpcpy(end, "} "), value.text), "\n");
	fwrite_unlocked(rest, 1, (size_t)(end - rest), out);
}

static void write_histogram(FILE *out, const struct family *family, const struct group *group,
			    const struct formatted bounds[BOUND_COUNT])
{
	struct buckets buckets = { 0 };
	struct formatted shown = { "0" };
	double count = 0;

	for (size_t i = 0; i < group->count; i++)
		buckets_add(&buckets, group->metrics[i].row);
	for (size_t bucket = 0; bucket <= BOUND_COUNT; bucket++) {
		count += buckets.counts[bucket];
		if (buckets.counts[bucket] > 0)
			shown = number(count, false);
		if (bucket >= family->first_bound &&
		    bucket < family->first_bound + family->bound_count)
			write_sample(out, family, group, "_bucket", bounds[bucket].text, shown);
	}
	write_sample(out, family, group, "_bucket", "+Inf", shown);
	write_sample(out, family, group, "_sum", NULL, number(buckets.sum, family->in_seconds));
	write_sample(out, family, group, "_count", NULL, shown);
}

static void write_scalar(FILE *out, const struct family *family, const struct group *group)
{
	double value = 0;

	for (size_t i = 0; i < group->count; i++) {
		double part = group->metrics[i].value;

		value = family->type == TYPE_PEAK ? fmax(value, part) : value + part;
	}
	write_sample(out, family, group, "", NULL, number(value, family->in_seconds));
}

static void write_heading(FILE *out, const char *name, enum family_type type, const char *help)
{
	static const char *const type_names[] = {
		[TYPE_COUNTER] = "counter",
		[TYPE_GAUGE] = "gauge",
		[TYPE_PEAK] = "gauge",
		[TYPE_HISTOGRAM] = "histogram",
	};

	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type_names[type]);
}

static void write_groups(FILE *out, const struct group *groups, size_t count)
{
	struct formatted bounds[BOUND_COUNT];

	for (size_t i = 0; i < count; i++) {
		const struct metric *metric = groups[i].metrics;
		struct family family = family_describe(metric->family, metric->field);

		if (!i || metric_compare_family(metric, groups[i - 1].metrics)) {
			write_heading(out, family.name, family.type, family.help);
			for (size_t bucket = 0; bucket < BOUND_COUNT; bucket++)
				bounds[bucket] =
					number((double)bucket_bound(bucket), family.in_seconds);
		}
		if (family.type == TYPE_HISTOGRAM)
			write_histogram(out, &family, &groups[i], bounds);
		else
			write_scalar(out, &family, &groups[i]);
	}
}

static void write_gauge(FILE *out, const char *name, size_t value, const char *help)
{
	write_heading(out, name, TYPE_GAUGE, help);
	fprintf(out, "%s %zu\n", name, value);
}

/* Takes the groups' labels, which is all that the next call needs of them. */
static int remember(struct metrics *admitted, struct group *groups, size_t count)
{
	struct metric *items = calloc(count + 1, sizeof(*items));

	if (!items)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		struct metric *metric = groups[i].metrics;

		items[i] = (struct metric){ .family = metric->family,
					    .field = metric->field,
					    .labels = metric->labels };
		metric->labels = NULL;
	}
	metrics_clear(admitted);
	*admitted = (struct metrics){ .items = items, .count = count, .room = count };
	return 0;
}

static int write_metrics(FILE *out, const struct metrics *metrics, struct series_cap *cap)
{
	struct group *groups = calloc(metrics->count + 1, sizeof(*groups));

	if (!groups)
		return -ENOMEM;

	size_t count = admit(groups, make_groups(groups, metrics, &cap->admitted), cap);

	write_gauge(out, "cyclestat_series_limit", cap->max, "The most series in one scrape.");
	write_gauge(out, "cyclestat_series_omitted", cap->omitted,
		    "Series left out of this scrape because of the limit.");
	write_groups(out, groups, count);

	int error = remember(&cap->admitted, groups, count);

	free(groups);
	return error;
}

int exposition_write(FILE *out, const struct snapshot *snapshot, struct series_cap *cap)
{
	struct metrics metrics = { 0 };
	int error = metrics_collect(&metrics, snapshot) ?: write_metrics(out, &metrics, cap);

	metrics_clear(&metrics);
	return error ?: stream_finish(out);
}

int report_prometheus(FILE *out, const struct snapshot *snapshot,
		      const struct report_options *options)
{
	struct series_cap cap = { .max = SERIES_MAX_DEFAULT };
	int error = exposition_write(out, snapshot, &cap);

	(void)options;
	metrics_clear(&cap.admitted);
	return error;
}
