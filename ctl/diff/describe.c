/* A comparison in words. */
#include <math.h>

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

/* Of the stats with that verdict, those whose time off the CPU has it. */
static size_t count_off_cpu(const struct comparison *comparison, enum aspect aspect,
			    enum verdict verdict)
{
	size_t count = 0;

	for (size_t i = 0; i < comparison->change_count; i++) {
		const struct change *change = &comparison->changes[i];

		count += change->figure_count > 1 && change->verdict == verdict &&
			 change->figures[1].measure.aspect == aspect &&
			 change->figures[1].verdict == verdict;
	}
	return count;
}

static size_t count_changed_calls(const struct comparison *comparison)
{
	size_t count = 0;

	for (size_t i = 0; i < comparison->change_count; i++) {
		const struct change *change = &comparison->changes[i];
		double old = change->sides[OLD].calls, new = change->sides[NEW].calls;

		count += change->row->kind == KIND_TIME && change_has_both_sides(change) &&
			 fabs(new - old) > comparison->gate.threshold * old;
	}
	return count;
}

/* On ticks, the samples themselves hold the time asleep. */
static size_t count_unwatched(const struct comparison *comparison)
{
	size_t count = 0;

	for (size_t i = 0; i < comparison->change_count; i++) {
		const struct change *change = &comparison->changes[i];

		count += change->row->kind == KIND_TIME && change->row->clock != CLK_TICKS &&
			 change_has_both_sides(change) &&
			 !(side_sums(&change->sides[OLD]).is_watched &&
			   side_sums(&change->sides[NEW]).is_watched);
	}
	return count;
}

static bool shows_off_cpu(const struct comparison *comparison)
{
	for (size_t i = 0; i < comparison->change_count; i++)
		if (comparison->changes[i].figure_count > 1 &&
		    comparison->changes[i].figures[1].measure.aspect != ASPECT_EVENT)
			return true;
	return false;
}

static void describe_flaws(FILE *out, const struct comparison *comparison)
{
	const size_t *verdicts = comparison->verdicts;
	bool has_failed = false;

	for (enum side_id id = OLD; id < SIDE_COUNT; id++) {
		const struct failure *failure = &comparison->snapshots[id].failure;

		has_failed |= is_failure(failure);
		if (is_failure(failure))
			fprintf(out, " On the %s side, %s.", side_names[id],
				format_failure(failure).text);
		if (comparison->lost[id] > DROPS_MAX)
			fprintf(out, " %s of the %s samples were dropped before reaching any stat.",
				format_percent(comparison->lost[id]).text, side_names[id]);
	}
	if (has_failed)
		return; /* which explains the rest */
	if (verdicts[VERDICT_INCOMPARABLE])
		fputs(" The clocks differ, so the figures are not comparable: record both sides"
		      " with the same --clock.",
		      out);
	else if (!comparison->gated && !verdicts[VERDICT_DROPS])
		fputs(" There is nothing to compare: no timed stat has samples on both sides.",
		      out);
	if (comparison_lacks_totals(comparison))
		fputs(" A partial stat has no total.", out);
	describe_count(out, verdicts[VERDICT_GONE],
		       "of the baseline vanished: if that was meant, renew the baseline or pass"
		       " --exclude");
	describe_count(out, verdicts[VERDICT_DROPS],
		       "had too many samples dropped: the report of dump or run gives the reasons");
}

/* How much the noise could hide: the highest bound of an unsure figure, or NAN. */
static double largest_hidden_rise(const struct comparison *comparison)
{
	double largest = NAN;

	for (size_t i = 0; i < comparison->change_count; i++) {
		const struct change *change = &comparison->changes[i];

		for (size_t k = 0; k < change->figure_count; k++)
			if (change->figures[k].verdict == VERDICT_UNSURE)
				largest = fmax(largest, change->figures[k].high);
	}
	return largest;
}

static void describe_doubts(FILE *out, const struct comparison *comparison)
{
	size_t unsure = comparison->verdicts[VERDICT_UNSURE];
	double hidden = largest_hidden_rise(comparison);

	describe_count(out, comparison->suspects, "rose past the threshold, but within the noise");
	describe_count(out, unsure - comparison->suspects, "may or may not have regressed");
	if (count_off_cpu(comparison, ASPECT_OFF_CPU, VERDICT_UNSURE))
		fputs(" Only a privileged cyclestatd tells sleep from waiting for a CPU.", out);
	if (!unsure || comparison_is_of_windows(comparison) || comparison_is_flawed(comparison) ||
	    comparison->verdicts[VERDICT_REGRESSED])
		return;
	if (comparison_lacks_runs(comparison))
		fputs(" There were too few runs to tell.", out);
	else if (isfinite(hidden))
		fprintf(out, " A rise of up to %s is not ruled out.", format_percent(hidden).text);
	fputs(comparison->gate.paired ? " Try a longer --time-limit, or a higher --threshold."
				      : " Record more runs, or use diff --run.",
	      out);
}

static const char *headline(const struct comparison *comparison)
{
	switch (comparison_outcome(comparison)) {
	case OUTCOME_PASS:
		return comparison_knows_noise(comparison) ? "No regression."
							  : "Nothing rose past the threshold.";
	case OUTCOME_UNSURE:
		return "Unsure.";
	case OUTCOME_REGRESSION:
		return "Regression.";
	default:
		return comparison_is_flawed(comparison) ? "Trouble." : "Cannot tell.";
	}
}

void describe_outcome(FILE *out, const struct comparison *comparison)
{
	const size_t *verdicts = comparison->verdicts;
	size_t asleep = count_off_cpu(comparison, ASPECT_ASLEEP, VERDICT_REGRESSED);
	size_t off_cpu = count_off_cpu(comparison, ASPECT_OFF_CPU, VERDICT_REGRESSED);

	fputs(headline(comparison), out);
	describe_flaws(out, comparison);
	describe_count(out, verdicts[VERDICT_REGRESSED] - asleep - off_cpu, "regressed");
	describe_count(out, asleep, "regressed in time asleep");
	describe_count(out, off_cpu, "regressed in time asleep or otherwise off the CPU");
	describe_count(out, verdicts[VERDICT_IMPROVED], "improved");
	describe_count(out, verdicts[VERDICT_NEW], "appeared");
	describe_count(out, count_changed_calls(comparison), "changed in the number of calls");
	describe_doubts(out, comparison);
}

static void describe_sides(FILE *out, const struct comparison *comparison)
{
	const struct snapshot *snapshots = comparison->snapshots;
	const size_t *runs = comparison->runs;

	if (comparison_is_of_windows(comparison))
		fprintf(out, "windows of %s and %s",
			format_ns((double)snapshots[OLD].interval_ns).text,
			format_ns((double)snapshots[NEW].interval_ns).text);
	else
		fprintf(out, "%zu old and %zu new run%s%s", runs[OLD], runs[NEW], plural(runs[NEW]),
			comparison->gate.paired ? ", interleaved" : "");
}

void describe_method(FILE *out, const struct comparison *comparison)
{
	fprintf(out, "Compared %s over ", statistic_name(comparison->gate.statistic).text);
	describe_sides(out, comparison);
	fprintf(out, ", with a threshold of %g%%.", comparison->gate.threshold * 100);
	if (comparison_knows_noise(comparison))
		fprintf(out, " The intervals hold together with %g%% confidence.",
			(1 - RISK) * 100);
	else if (comparison->runs[OLD] && comparison->runs[NEW] &&
		 !comparison_is_of_windows(comparison))
		fputs(" With a single run the noise is unknown: use diff --run.", out);
	if (shows_off_cpu(comparison))
		fputs(" A change in time off the CPU is a share of the old call.", out);
	describe_count(out, count_unwatched(comparison), "had no time asleep measured");
	describe_count(out, comparison->partial,
		       "had only the first calls timed: name fewer functions, or give attach"
		       " --budget none");
}
