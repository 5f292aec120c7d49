/* A comparison in words. */
#include "ctl/diff/writers.h"

static const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

static void describe_count(FILE *out, size_t count, const char *predicate)
{
	if (count)
		fprintf(out, " %zu stat%s %s.", count, plural(count), predicate);
}

static void describe_trouble(FILE *out, const struct comparison *comparison)
{
	const size_t *verdicts = comparison->verdicts;

	if (verdicts[VERDICT_INCOMPARABLE])
		fputs(" The clocks differ, so the figures are not comparable: record both sides"
		      " with the same run --clock.",
		      out);
	else if (!comparison->gated && !verdicts[VERDICT_DROPS])
		fputs(" There is nothing to compare: no timed stat has samples in both snapshots.",
		      out);
	describe_count(out, verdicts[VERDICT_GONE],
		       "of the baseline vanished: if that was meant, renew the baseline or pass"
		       " --exclude");
	describe_count(out, verdicts[VERDICT_DROPS],
		       "had too many samples dropped: cyclestatctl dump --file gives the reasons");
	for (enum side_id id = OLD; id < SIDE_COUNT; id++)
		if (comparison->lost[id] > DROPS_MAX)
			fprintf(out, " %s of the %s samples were dropped before reaching any stat.",
				format_percent(comparison->lost[id]).text, side_names[id]);
}

void describe_outcome(FILE *out, const struct comparison *comparison)
{
	static const char *const headlines[OUTCOME_COUNT] = {
		[OUTCOME_PASS] = "No regression.",
		[OUTCOME_REGRESSION] = "Regression.",
		[OUTCOME_TROUBLE] = "Trouble.",
	};
	const size_t *verdicts = comparison->verdicts;

	fputs(headlines[comparison_outcome(comparison)], out);
	describe_trouble(out, comparison);
	describe_count(out, verdicts[VERDICT_REGRESSED], "regressed");
	describe_count(out, verdicts[VERDICT_IMPROVED], "improved");
	describe_count(out, verdicts[VERDICT_NEW], "appeared");
	describe_count(out, verdicts[VERDICT_UNSURE],
		       "moved past the threshold but within the noise: more runs would tell");
}

void describe_method(FILE *out, const struct comparison *comparison)
{
	const size_t *runs = comparison->runs;

	fprintf(out, "Compared %s over %zu old and %zu new run%s, with a threshold of %g%%.",
		statistic_names[comparison->gate.statistic], runs[OLD], runs[NEW],
		plural(runs[NEW]), comparison->gate.threshold * 100);
	if (comparison_knows_noise(comparison))
		fprintf(out, " The intervals hold together with %g%% confidence.",
			(1 - RISK) * 100);
	else if (runs[OLD] && runs[NEW])
		fputs(" With a single run the noise is unknown: use run --repeat 10.", out);
}
