/* What the verdicts of a comparison come to. */
#include "common/base/saturate.h"
#include "ctl/diff/comparison.h"
#include "ctl/diff/estimate.h"

/* Two runs give an interval, but one many times as wide as their noise. */
#define RUNS_MIN 3

const char *const outcome_names[OUTCOME_COUNT] = {
	[OUTCOME_PASS] = "pass",
	[OUTCOME_UNSURE] = "unsure",
	[OUTCOME_REGRESSION] = "regression",
	[OUTCOME_TROUBLE] = "trouble",
};

bool comparison_is_flawed(const struct comparison *comparison)
{
	const size_t *verdicts = comparison->verdicts;

	for (enum side_id id = OLD; id < SIDE_COUNT; id++)
		if (comparison->lost[id] > DROPS_MAX ||
		    is_failure(&comparison->snapshots[id].failure))
			return true;
	return !comparison->gated || comparison->unmatched_glob || verdicts[VERDICT_INCOMPARABLE] ||
	       verdicts[VERDICT_DROPS] || verdicts[VERDICT_GONE] ||
	       comparison_lacks_totals(comparison);
}

bool comparison_lacks_runs(const struct comparison *comparison)
{
	size_t runs = (size_t)min_u64(comparison->runs[OLD], comparison->runs[NEW]);

	if (comparison->gate.paired)
		return !pairs_suffice(runs, comparison_risk(comparison));
	return comparison_knows_noise(comparison) && runs < RUNS_MIN;
}

enum outcome comparison_outcome(const struct comparison *comparison)
{
	if (comparison_is_flawed(comparison))
		return OUTCOME_TROUBLE;
	if (comparison->verdicts[VERDICT_REGRESSED])
		return OUTCOME_REGRESSION;
	if (!comparison->verdicts[VERDICT_UNSURE])
		return OUTCOME_PASS;
	return comparison->suspects || comparison_lacks_runs(comparison) ? OUTCOME_TROUBLE
									 : OUTCOME_UNSURE;
}
