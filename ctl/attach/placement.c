/*
 * Which probes are in which processes. The budget may take a routine's probes out, unless it was
 * named exactly. A bulk link cannot shrink, so the optional probes are then placed afresh under the
 * next generation's number, and the BPF program ignores any other generation's.
 */
#include "ctl/attach/meter.h"

#include "common/base/saturate.h"
#include "ctl/attach/memory.h"

/* So that a short run is timed whole. */
#define FIRST_CREDIT_NS (10 * NS_PER_MS)
/* Taking out a routine that has had fewer calls would gain little. */
#define CALLS_MIN 200
#define PPM 1e6

static bool is_optional(const struct plan *plan, const struct probe *probe)
{
	if (probe->routine == ANY_SITE)
		return false;

	uint32_t function = plan->probes[probe->routine].site.function;

	return function == NO_FUNCTION || !plan->functions[function].is_pinned;
}

static bool is_off(const struct meter *meter, const struct probe *probe)
{
	return probe->routine != ANY_SITE && meter->sites[probe->routine].is_off;
}

static bool place(struct meter *meter, const struct member *member, bool optional)
{
	const struct plan *plan = meter->plan;
	struct probe *chosen = NULL;
	size_t count = 0;

	for (const struct probe *probe = plan->probes; probe < plan->probes + plan->probe_count;
	     probe++) {
		if (is_optional(plan, probe) != optional || is_off(meter, probe))
			continue;
		APPEND(chosen, count, *probe);
		if (optional && meter->uprobes.in_bulk)
			chosen[count - 1].cookie |= meter->generation << SITE_INDEX_BITS;
	}

	bool placed = uprobes_place(&meter->uprobes, member->task, chosen, count);

	free(chosen);
	return placed;
}

static bool is_stale(const struct uprobe_link *link, const void *context)
{
	const struct meter *meter = context;
	uint32_t generation = link->cookie >> SITE_INDEX_BITS;

	if (link->cookie >= meter->plan->probe_count && !generation) /* a decoy's */
		return false;
	if (!family_has_task(&meter->family, link->task))
		return true;
	return generation ? generation != meter->generation
			  : is_off(meter, &meter->plan->probes[link->cookie]);
}

bool meter_follow_forks(struct meter *meter)
{
	struct family *family = &meter->family;
	bool all_placed = true;

	family_refresh(family);
	uprobes_remove_if(&meter->uprobes, is_stale, meter);
	for (struct member *member = family->members; member < family->members + family->count;
	     member++) {
		if (!member->is_probed)
			all_placed &= place(meter, member, false) && place(meter, member, true);
		member->is_probed = true;
	}
	return all_placed;
}

static void replace_optional(struct meter *meter)
{
	if (meter->uprobes.in_bulk) {
		meter->generation = meter->generation % (UINT32_MAX >> SITE_INDEX_BITS) + 1;
		for (size_t i = 0; i < meter->family.count; i++)
			place(meter, &meter->family.members[i], true);
		meter->bpf->bss->generation = meter->generation;
	}
	uprobes_remove_if(&meter->uprobes, is_stale, meter);
}

/* What a routine's calls have cost since the last look. */
static double recent_cost_ns(const struct meter *meter, uint32_t routine)
{
	const volatile struct site *entry = &meter->sites[routine];

	return (double)(entry->calls - meter->calls_seen[routine]) *
	       (double)meter->call_ns[entry->stepped];
}

/* Takes out the routines that cost more than `bearable_ns` each. */
static bool turn_off_costly(struct meter *meter, double bearable_ns)
{
	const struct plan *plan = meter->plan;
	bool has_turned_off = false;

	for (uint32_t i = 0; i < plan->probe_count; i++) {
		if (plan->probes[i].routine != i || !is_optional(plan, &plan->probes[i]) ||
		    meter->sites[i].is_off || meter->sites[i].calls < CALLS_MIN ||
		    recent_cost_ns(meter, i) <= bearable_ns)
			continue;
		meter->sites[i].is_off = has_turned_off = true;
	}
	return has_turned_off;
}

void meter_keep_budget(struct meter *meter, uint32_t budget_ppm, uint64_t passed_ns)
{
	double recent_ns = 0, costliest_ns = 0;

	for (uint32_t i = 0; i < meter->plan->probe_count; i++) {
		double cost_ns = meter->sites[i].is_off ? 0 : recent_cost_ns(meter, i);

		recent_ns += recent_cost_ns(meter, i);
		if (is_optional(meter->plan, &meter->plan->probes[i]) && cost_ns > costliest_ns)
			costliest_ns = cost_ns;
	}
	meter->spent_ns += (uint64_t)recent_ns;

	double share = budget_ppm / PPM;
	double allowed_ns = (double)saturating_sub(passed_ns, meter->spent_ns) * share;
	double recently_allowed_ns = (double)(passed_ns - meter->checked_ns) * share;

	/* Taking probes out is slow, so all that are near the costliest go at once. */
	bool must_replace = budget_ppm && (double)meter->spent_ns > allowed_ns + FIRST_CREDIT_NS &&
			    recent_ns > recently_allowed_ns &&
			    turn_off_costly(meter, costliest_ns / 16);

	for (uint32_t i = 0; i < meter->plan->probe_count; i++)
		meter->calls_seen[i] = meter->sites[i].calls;
	meter->checked_ns = passed_ns;
	if (must_replace)
		replace_optional(meter);
}
