#include "ctl/prometheus/cap.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"

/* A group's claim to a place. It is kept from one scrape to the next, even if it failed. */
struct claim {
	struct metric metric; /* the first, for bsearch(). It owns its labels, and has no row. */
	size_t series;
	uint64_t active_ns; /* when its activity last changed */
	bool is_idle;
	bool is_served;
};

static void free_claims(struct claim *claims, size_t count)
{
	for (size_t i = 0; i < count; i++)
		free(claims[i].metric.labels);
	free(claims);
}

/* False when out of memory. */
static bool renew(struct claim *claim, const struct series_cap *cap, const struct group *group,
		  uint64_t now_ns)
{
	const struct claim *last = cap->claim_count
					   ? bsearch(group->metrics, cap->claims, cap->claim_count,
						     sizeof(*last), metric_compare)
					   : NULL;

	*claim = (struct claim){ .metric = *group->metrics,
				 .series = group->series,
				 .active_ns = now_ns,
				 .is_served = last && last->is_served };
	for (size_t i = 1; i < group->count; i++)
		claim->metric.activity += group->metrics[i].activity;
	if (last && last->metric.activity == claim->metric.activity)
		claim->active_ns = last->active_ns;
	claim->is_idle = now_ns - claim->active_ns >= cap->idle_ns;
	claim->metric.row = NULL;
	claim->metric.labels = strdup(group->metrics->labels);
	return claim->metric.labels;
}

/* A newcomer never displaces a series of its own rank, for that would break the other's rates. */
static int compare_strongest_first(const void *left, const void *right)
{
	const struct claim *a = left;
	const struct claim *b = right;
	int order = compare_u64(a->metric.one_off, b->metric.one_off);

	order = order ?: compare_u64(a->is_idle, b->is_idle);
	order = order ?: compare_u64(b->is_served, a->is_served);
	order = order ?: a->is_idle ? compare_u64(b->active_ns, a->active_ns) : 0;
	order = order ?: compare_u64(a->metric.start_ns, b->metric.start_ns);
	return order ?: compare_u64(a->metric.sequence, b->metric.sequence);
}

static void settle(struct series_cap *cap)
{
	size_t room = cap->max - SERIES_MAX_LEAST;
	uint64_t wanted = 0;

	for (size_t i = 0; i < cap->claim_count; i++)
		wanted += cap->claims[i].series;

	bool contested = wanted > room;

	if (contested)
		qsort(cap->claims, cap->claim_count, sizeof(struct claim), compare_strongest_first);
	cap->omitted = 0;
	for (size_t i = 0; i < cap->claim_count; i++) {
		struct claim *claim = &cap->claims[i];

		claim->is_served = claim->series <= room;
		if (claim->is_served)
			room -= claim->series;
		else
			cap->omitted += claim->series;
	}
	if (contested)
		qsort(cap->claims, cap->claim_count, sizeof(struct claim), metric_compare);
}

int cap_admit(struct series_cap *cap, struct group *groups, size_t *count, uint64_t now_ns)
{
	struct claim *claims = calloc(*count + 1, sizeof(*claims));

	if (!claims)
		return -ENOMEM;
	for (size_t i = 0; i < *count; i++) {
		if (!renew(&claims[i], cap, &groups[i], now_ns)) {
			free_claims(claims, i);
			return -ENOMEM;
		}
	}
	cap_clear(cap);
	cap->claims = claims;
	cap->claim_count = *count;
	settle(cap);
	*count = 0;
	for (size_t i = 0; i < cap->claim_count; i++)
		if (claims[i].is_served)
			groups[(*count)++] = groups[i];
	return 0;
}

void cap_clear(struct series_cap *cap)
{
	free_claims(cap->claims, cap->claim_count);
	cap->claims = NULL;
	cap->claim_count = 0;
}
