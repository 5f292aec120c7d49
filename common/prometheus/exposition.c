#include "common/prometheus/exposition.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "common/grid.h"
#include "common/prometheus/buckets.h"
#include "common/report.h"
#include "common/saturate.h"
#include "common/timer.h"

/* The metrics that have the same family and labels, and so are written as one. */
struct group {
	struct metric *metrics;
	size_t count;
	bool known; /* it was written last time */
};

/* A histogram has +Inf, _sum and _count besides its bounds. */
static size_t group_series(const struct group *group)
{
	const struct family *family = group->metrics->family;

	return family->type == TYPE_HISTOGRAM ? family->bound_count + 3 : 1;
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

static int compare_seniority(const void *left, const void *right)
{
	const struct group *a = left;
	const struct group *b = right;
	int order = compare_u64(b->known, a->known);

	order = order ?: compare_u64(a->metrics->start_ns, b->metrics->start_ns);
	return order ?: compare_u64(a->metrics->sequence, b->metrics->sequence);
}

static int compare_places(const void *left, const void *right)
{
	return metric_compare(((const struct group *)left)->metrics,
			      ((const struct group *)right)->metrics);
}

/*
 * Moves the groups that fit to the front, still in order, and gives their number. A newcomer never
 * displaces a series that Prometheus already has, for that would break its rates.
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

	qsort(groups, count, sizeof(*groups), compare_seniority);
	while (wanted - cap->omitted > room)
		cap->omitted += group_series(&groups[--count]);
	qsort(groups, count, sizeof(*groups), compare_places);
	return count;
}

/* With no conversion that the locale could give a comma, and no exponent. */
static void write_number(FILE *out, double value, bool in_seconds)
{
	uint64_t whole = saturating_round(value);
	uint64_t fraction = whole % NS_PER_SECOND;
	int digits = 9;

	if (isnan(value)) {
		fputs("NaN", out);
	} else if (value < 0 || whole == UINT64_MAX) {
		fprintf(out, "%.0f", in_seconds ? value / (double)NS_PER_SECOND : value);
	} else if (!in_seconds || !fraction) {
		fprintf(out, "%" PRIu64, in_seconds ? whole / NS_PER_SECOND : whole);
	} else {
		for (; fraction % 10 == 0; fraction /= 10)
			digits--;
		fprintf(out, "%" PRIu64 ".%0*" PRIu64, whole / NS_PER_SECOND, digits, fraction);
	}
}

static void write_sample(FILE *out, const struct metric *metric, const char *suffix, double value,
			 bool in_seconds)
{
	fprintf(out, "%s%s{%s} ", metric->family->name, suffix, metric->labels);
	write_number(out, value, in_seconds);
	fputc('\n', out);
}

static void write_bucket(FILE *out, const struct metric *metric, size_t bucket, double count)
{
	fprintf(out, "%s_bucket{%s,le=\"", metric->family->name, metric->labels);
	if (bucket < BOUND_COUNT)
		write_number(out, (double)bucket_bound(bucket), metric->family->in_seconds);
	else
		fputs("+Inf", out);
	fputs("\"} ", out);
	write_number(out, count, false);
	fputc('\n', out);
}

static void write_histogram(FILE *out, const struct group *group)
{
	const struct family *family = group->metrics->family;
	struct buckets buckets = { 0 };
	double count = 0;

	for (size_t i = 0; i < group->count; i++)
		buckets_add(&buckets, group->metrics[i].row);
	for (size_t bucket = 0; bucket <= BOUND_COUNT; bucket++) {
		count += buckets.counts[bucket];
		if (bucket == BOUND_COUNT || (bucket >= family->first_bound &&
					      bucket < family->first_bound + family->bound_count))
			write_bucket(out, group->metrics, bucket, count);
	}
	write_sample(out, group->metrics, "_sum", buckets.sum, family->in_seconds);
	write_sample(out, group->metrics, "_count", count, false);
}

static void write_scalar(FILE *out, const struct group *group)
{
	const struct family *family = group->metrics->family;
	double value = 0;

	for (size_t i = 0; i < group->count; i++) {
		double part = group->metrics[i].value;

		value = family->type == TYPE_PEAK ? fmax(value, part) : value + part;
	}
	write_sample(out, group->metrics, "", value, family->in_seconds);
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
	for (size_t i = 0; i < count; i++) {
		const struct family *family = groups[i].metrics->family;

		if (!i || family != groups[i - 1].metrics->family)
			write_heading(out, family->name, family->type, family->help);
		if (family->type == TYPE_HISTOGRAM)
			write_histogram(out, &groups[i]);
		else
			write_scalar(out, &groups[i]);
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

		items[i] = (struct metric){ .family = metric->family, .labels = metric->labels };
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
