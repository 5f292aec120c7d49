#include "ctl/attach/budget.h"

#include "common/base/saturate.h"
#include "common/clock/timer.h"

/* So that a short run is timed whole. */
#define FIRST_ALLOWANCE_NS (10 * NS_PER_MS)
/* Taking out a routine that has had fewer calls would gain little. */
#define CALLS_MIN 200
/* Named functions may use up the budget, but this part of it is always left for the others. */
#define RESERVE_DIVISOR 8
/* Taking probes out is slow, so all that cost this part of the costliest go at once. */
#define NEAR_DIVISOR 16
#define PPM 1000000

/* Since the last check. */
struct recent_costs {
	uint64_t all_ns;
	uint64_t pinned_ns;
	uint64_t optional_ns, costliest_ns; /* of the optional routines that are still on */
};

bool probe_is_optional(const struct plan *plan, const struct probe *probe)
{
	if (probe->routine == ANY_SITE)
		return false;

	uint32_t function = plan->probes[probe->routine].site.function;

	return function == NO_FUNCTION || !plan->functions[function].is_pinned;
}

static uint64_t recent_cost_ns(const struct probe_budget *budget, size_t entry)
{
	const volatile struct site *site = &budget->sites[entry];

	return (site->calls - budget->calls_seen[entry]) * budget->call_ns[site->stepped];
}

/* A routine that is off costs until its probes are gone, which must not count against the rest. */
static struct recent_costs add_up(const struct probe_budget *budget)
{
	const struct plan *plan = budget->plan;
	struct recent_costs costs = { 0 };

	for (size_t i = 0; i < plan->probe_count; i++) {
		uint64_t cost_ns = recent_cost_ns(budget, i);

		costs.all_ns += cost_ns;
		if (!probe_is_optional(plan, &plan->probes[i])) {
			costs.pinned_ns += cost_ns;
		} else if (!budget->sites[i].is_off) {
			costs.optional_ns += cost_ns;
			costs.costliest_ns = max_u64(costs.costliest_ns, cost_ns);
		}
	}
	return costs;
}

static uint64_t share_of(uint64_t ns, uint32_t ppm)
{
	return (uint64_t)((double)ns * ppm / PPM);
}

static bool is_overdrawn(const struct probe_budget *budget, const struct recent_costs *recent,
			 uint32_t ppm, uint64_t passed_ns)
{
	uint64_t earned_ns = share_of(saturating_sub(passed_ns, budget->spent_ns), ppm);
	uint64_t allowed_ns = share_of(passed_ns - budget->checked_ns, ppm);

	return budget->spent_ns > max_u64(earned_ns, FIRST_ALLOWANCE_NS) &&
	       recent->optional_ns > max_u64(saturating_sub(allowed_ns, recent->pinned_ns),
					     allowed_ns / RESERVE_DIVISOR);
}

/* Takes out the routines that cost more than `bearable_ns` each. */
static bool turn_off_costly(struct probe_budget *budget, uint64_t bearable_ns)
{
	const struct plan *plan = budget->plan;
	volatile struct site *sites = budget->sites;
	bool has_turned_off = false;

	for (size_t i = 0; i < plan->probe_count; i++)
		if (probe_is_optional(plan, &plan->probes[i]) && !sites[i].is_off &&
		    sites[i].calls >= CALLS_MIN && recent_cost_ns(budget, i) > bearable_ns)
			sites[i].is_off = has_turned_off = true;
	for (size_t i = 0; i < plan->probe_count; i++)
		if (plan->probes[i].routine != ANY_SITE)
			sites[i].is_off = sites[plan->probes[i].routine].is_off;
	return has_turned_off;
}

bool budget_check(struct probe_budget *budget, uint32_t budget_ppm, uint64_t passed_ns)
{
	struct recent_costs recent = add_up(budget);

	budget->spent_ns += recent.all_ns;

	bool has_turned_off = budget_ppm && is_overdrawn(budget, &recent, budget_ppm, passed_ns) &&
			      turn_off_costly(budget, recent.costliest_ns / NEAR_DIVISOR);

	for (size_t i = 0; i < budget->plan->probe_count; i++)
		budget->calls_seen[i] = budget->sites[i].calls;
	budget->checked_ns = passed_ns;
	return has_turned_off;
}
