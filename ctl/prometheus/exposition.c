#include "ctl/prometheus/exposition.h"

#include <errno.h>
#include <stdlib.h>

#include "common/report/report.h"
#include "common/report/table.h"

static void describe(struct section *section, const struct exposition *exposition,
		     const struct metric *metric)
{
	section->family = family_describe(metric->family, metric->field);
	bounds_fill(&section->bounds, &section->family, exposition->bounds_per_decade);
}

/* Gives how many groups there are. */
static size_t make_groups(struct group *groups, const struct exposition *exposition,
			  const struct metrics *metrics)
{
	struct section section;
	size_t count = 0, series = 0;

	for (size_t i = 0; i < metrics->count; i++) {
		const struct metric *metric = &metrics->items[i];

		if (!i || metric_compare_family(metric - 1, metric)) {
			describe(&section, exposition, metric);
			/* A histogram has +Inf, _sum and _count besides its bounds. */
			series = section.bounds.count ? section.bounds.count + 3 : 1;
		}
		if (!i || metric_compare(metric - 1, metric))
			groups[count++] = (struct group){ .metrics = metric, .series = series };
		groups[count - 1].count++;
	}
	return count;
}

static int write_groups(const struct exposition *exposition, FILE *out, section_writer *writer,
			const struct group *groups, size_t count)
{
	struct section section;
	int error = 0;

	for (size_t start = 0, end = 0; !error && start < count; start = end) {
		const struct metric *first = groups[start].metrics;

		while (end < count && !metric_compare_family(first, groups[end].metrics))
			end++;
		describe(&section, exposition, first);
		section.groups = &groups[start];
		section.group_count = end - start;
		error = writer(out, &section);
	}
	return error;
}

static int write_cap(const struct exposition *exposition, FILE *out, section_writer *writer)
{
	const struct series_cap *cap = &exposition->cap;
	const struct metric limit = { FAMILY_SERIES_LIMIT, .labels = "",
				      .value = (double)cap->max };
	const struct metric omitted = { FAMILY_SERIES_OMITTED, .labels = "",
					.value = (double)cap->omitted };
	const struct group groups[SERIES_MAX_LEAST] = { { &limit, 1, 1 }, { &omitted, 1, 1 } };

	return write_groups(exposition, out, writer, groups, SERIES_MAX_LEAST);
}

static int write_metrics(struct exposition *exposition, FILE *out, section_writer *writer,
			 const struct metrics *metrics)
{
	struct group *groups = calloc(metrics->count + 1, sizeof(*groups));

	if (!groups)
		return -ENOMEM;

	size_t count = make_groups(groups, exposition, metrics);
	int error = cap_admit(&exposition->cap, groups, &count, clock_ns(CLOCK_MONOTONIC));

	error = error ?: write_cap(exposition, out, writer);
	error = error ?: write_groups(exposition, out, writer, groups, count);
	free(groups);
	return error;
}

int exposition_write(struct exposition *exposition, FILE *out, section_writer *writer,
		     const struct snapshot *services, const struct snapshot *one_offs)
{
	struct metrics metrics = { 0 };
	int error = metrics_collect(&metrics, services, one_offs)
			    ?: write_metrics(exposition, out, writer, &metrics);

	metrics_clear(&metrics);
	return error ?: stream_finish(out);
}

int report_prometheus(FILE *out, const struct snapshot *snapshot,
		      const struct report_options *options)
{
	struct exposition exposition = EXPOSITION_DEFAULT;
	int error = exposition_write(&exposition, out, section_write_text, snapshot, NULL);

	(void)options;
	cap_clear(&exposition.cap);
	return error;
}
