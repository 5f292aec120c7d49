/*
 * Which probes are in which processes. The budget may take a routine's probes out, unless it was
 * named exactly. A bulk link cannot shrink, so the optional probes are then placed afresh under the
 * next generation's number, and the BPF program ignores any other generation's.
 */
#include "ctl/attach/meter.h"

#include "ctl/attach/memory.h"

static bool place(struct meter *meter, const struct member *member, bool optional)
{
	const struct plan *plan = meter->plan;
	struct probe *chosen = NULL;
	size_t count = 0;

	for (const struct probe *probe = plan->probes; probe < plan->probes + plan->probe_count;
	     probe++) {
		if (probe_is_optional(plan, probe) != optional ||
		    meter->sites[probe->cookie].is_off)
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
	return generation ? generation != meter->generation : meter->sites[link->cookie].is_off;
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

void meter_keep_budget(struct meter *meter, uint32_t budget_ppm, uint64_t passed_ns)
{
	if (budget_check(&meter->budget, budget_ppm, passed_ns))
		replace_optional(meter);
}
