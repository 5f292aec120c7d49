/* Which measures of a stat are compared, and the verdict on each. */
#include "ctl/diff/judge.h"

#include <math.h>
#include <string.h>

#include "common/report/ranking.h"
#include "ctl/diff/shift.h"

/* A statistic whose steps are a larger share of its value gives way to a mean. */
#define STEP_MAX 0.05
/* With a mean of this many medians, the time goes to calls that the median does not see. */
#define SKEW_MAX 4
/* Less time off the CPU than this share of a call gets no line. */
#define SHOWN_MIN 0.01
/* Only to weigh time asleep against cycles, or ticks of an unknown rate. */
#define NOMINAL_GHZ 3
/* Rounding must not push a change of exactly the threshold past it. */
#define ROUNDING 1e-9

static const struct statistic mean = { .kind = STATISTIC_MEAN };

static bool is_typical(struct statistic statistic)
{
	return statistic.kind == STATISTIC_MIN ||
	       (statistic.kind == STATISTIC_PERCENTILE && statistic.rank == PERCENTILE(50));
}

/* Whether the steps are large, and the change is not plainly larger. NAN counts as coarse. */
static bool is_too_coarse(const struct shift *shift, struct statistic statistic, double threshold)
{
	double old = shift->values[OLD], new = shift->values[NEW];
	/* A typical value has a good stand-in, so it need not blur a small threshold. */
	double most = is_typical(statistic) ? fmin(STEP_MAX, threshold / 2) : STEP_MAX;

	return !(2 * shift->step <= most * (old + new) || 2 * shift->step < fabs(new - old));
}

/*
 * Interrupts swamp the plain mean of a short region, so the trimmed mean stands in for a typical
 * value. A tail, or a change within one linear bin, shows only in the plain mean.
 */
static struct statistic finer_statistic(struct statistic statistic, const struct row *row)
{
	if (is_typical(statistic) && !row->histogram.layout.nbins)
		return (struct statistic){ .kind = STATISTIC_TRIMMED };
	return mean;
}

static double fraction_of(double difference, double base)
{
	if (difference == 0)
		return 0;
	return difference < -base ? -1 : difference / base;
}

static enum verdict verdict_of(const struct figure *figure, const struct shift *shift,
			       bool can_regress, const struct comparison *comparison)
{
	double threshold = comparison->gate.threshold + ROUNDING;
	bool knows_noise = comparison_knows_noise(comparison);
	bool is_past = fabs(figure->ratio) > threshold;
	bool is_clear = knows_noise ? figure->low > 0 || figure->high < 0
				    : fabs(shift->interval.centre) > shift->doubt;

	if (!can_regress)
		return !is_past ? VERDICT_OK : is_clear ? VERDICT_CHANGED : VERDICT_NOISY;
	if (is_past && is_clear)
		return figure->ratio > 0 ? VERDICT_REGRESSED : VERDICT_IMPROVED;
	return (knows_noise ? figure->high : figure->ratio) <= threshold ? VERDICT_OK
									 : VERDICT_UNSURE;
}

/* The change is taken as a fraction of `base`. */
static void set_figure(struct figure *figure, const struct shift *shift, double base,
		       bool can_regress, const struct comparison *comparison)
{
	memcpy(figure->values, shift->values, sizeof(figure->values));
	figure->ratio = fraction_of(shift->interval.centre, base);
	figure->low = fraction_of(shift->interval.low, base);
	figure->high = fraction_of(shift->interval.high, base);
	figure->verdict = verdict_of(figure, shift, can_regress, comparison);
	figure->is_suspect =
		figure->verdict == VERDICT_UNSURE &&
		shift->interval.centre - shift->doubt > base * comparison->gate.threshold;
}

static bool have_like_work(const struct change *change, const struct sums sums[SIDE_COUNT])
{
	return sums[OLD].all_have_work && sums[NEW].all_have_work &&
	       !strcmp(change->sides[OLD].readings->row->unit ?: "",
		       change->sides[NEW].readings->row->unit ?: "");
}

static struct measure choose_cost(const struct change *change, const struct sums sums[SIDE_COUNT],
				  const struct gate *gate)
{
	const struct row *row = change->row;
	struct measure cost = {
		.statistic = gate->statistic,
		.per_unit = !gate->statistic_chosen && have_like_work(change, sums),
		.less_off_cpu = row->clock == CLK_TICKS && row_has_rate(row) &&
				sums[OLD].is_watched && sums[NEW].is_watched,
	};
	/* Work and time off the CPU are known only as sums, so a median cannot allow for them. */
	bool median_is_off_cpu = cost.less_off_cpu && (4 * sums[OLD].switches > sums[OLD].calls ||
						       4 * sums[NEW].switches > sums[NEW].calls);

	if (!row_has_histogram(row))
		cost.statistic = (struct statistic){ .kind = STATISTIC_TOTAL };
	else if (cost.per_unit || (median_is_off_cpu && !gate->statistic_chosen))
		cost.statistic = mean;
	return cost;
}

/*
 * A machine has slow spells, as when a neighbour takes the core's other thread, and one may cover
 * most of a recording. Slower code would have slowed the best run too.
 */
static bool may_be_slow_spell(const struct shift *shift, const struct gate *gate)
{
	double rise_of_best = shift->least[NEW] - shift->least[OLD];

	return !gate->paired && rise_of_best < shift->interval.centre / 2 &&
	       rise_of_best <= gate->threshold * shift->least[OLD];
}

/* Ticks that were not watched hold the waiting, which skews any stat on a busy machine. */
static int take_mean_if_skewed(struct shift *shift, struct measure *cost,
			       const struct change *change, const struct comparison *comparison)
{
	struct measure other = *cost;
	struct shift means;

	if (comparison->gate.statistic_chosen || cost->statistic.kind != STATISTIC_PERCENTILE ||
	    change->row->kind != KIND_TIME ||
	    (change->row->clock == CLK_TICKS && !cost->less_off_cpu))
		return 0;
	other.statistic = mean;

	int error = shift_measure(&means, &other, change, comparison);

	if (means.values[OLD] > SKEW_MAX * (shift->values[OLD] + shift->step) ||
	    means.values[NEW] > SKEW_MAX * (shift->values[NEW] + shift->step)) {
		*cost = other;
		*shift = means;
	}
	return error;
}

static int judge_cost(struct change *change, const struct sums sums[SIDE_COUNT],
		      const struct comparison *comparison)
{
	const struct gate *gate = &comparison->gate;
	struct figure *figure = &change->figures[change->figure_count++];
	struct measure *cost = &figure->measure;
	struct shift shift;

	*cost = choose_cost(change, sums, gate);
	if (cost->statistic.kind == STATISTIC_TOTAL && change_is_partial(change)) {
		*figure = (struct figure){ *cost, { NAN, NAN }, NAN,
					   NAN,	  NAN,		.verdict = VERDICT_UNSURE };
		return 0;
	}

	int error = shift_measure(&shift, cost, change, comparison)
			    ?: take_mean_if_skewed(&shift, cost, change, comparison);

	if (!error && change_has_both_sides(change) &&
	    is_too_coarse(&shift, cost->statistic, gate->threshold)) {
		cost->statistic = finer_statistic(cost->statistic, change->row);
		error = shift_measure(&shift, cost, change, comparison);
	}
	set_figure(figure, &shift, shift.values[OLD], gate_covers(gate, change->row), comparison);
	if ((figure->verdict == VERDICT_REGRESSED || figure->is_suspect) &&
	    change->row->kind == KIND_TIME && may_be_slow_spell(&shift, gate)) {
		figure->verdict = VERDICT_UNSURE;
		figure->is_suspect = false;
	}
	return error;
}

/* Over all calls. */
static double cpu_ns(const struct sums *sums, const struct change *change)
{
	double total = sums->total - sums->probes;

	if (change->figures->measure.less_off_cpu)
		total -= sums->off_ns;
	return fmax(total, 0) / (row_has_rate(change->row) ? 1 : NOMINAL_GHZ);
}

/*
 * Whether a busy machine explains all the time off the CPU. A scheduler preempts less than once in
 * a millisecond, and leaves a thread a fifth of the time on all but a swamped machine.
 */
static bool may_be_waiting(const struct change *change, const struct sums *sums)
{
	double on_ns = cpu_ns(sums, change);

	return sums->switches <= on_ns / 1e6 + 2 * (double)change->sides[NEW].runs &&
	       (sums->off_ns <= 4 * on_ns || 2 * sums->switches < sums->calls);
}

/* Interleaved runs met the same machine, so there a rise is the program's, or more will tell. */
static enum verdict verdict_on_ambiguous_rise(enum verdict verdict, const struct gate *gate)
{
	if (verdict == VERDICT_CHANGED)
		return gate->paired ? VERDICT_REGRESSED : VERDICT_UNSURE;
	return verdict == VERDICT_NOISY && gate->paired ? VERDICT_UNSURE : verdict;
}

static int judge_off_cpu(struct change *change, enum aspect aspect,
			 const struct sums sums[SIDE_COUNT], const struct comparison *comparison)
{
	struct figure *figure = &change->figures[change->figure_count];
	bool per_unit = change->figures->measure.per_unit;
	bool is_ambiguous = aspect == ASPECT_OFF_CPU && may_be_waiting(change, &sums[NEW]);
	struct shift shift;

	figure->measure = (struct measure){ aspect, mean, .per_unit = per_unit };

	int error = shift_measure(&shift, &figure->measure, change, comparison);
	double base = shift.values[OLD] +
		      cpu_ns(&sums[OLD], change) / (per_unit ? sums[OLD].work : sums[OLD].calls);

	set_figure(figure, &shift, base, aspect != ASPECT_WAITING && !is_ambiguous, comparison);
	if (is_ambiguous && figure->ratio > 0)
		figure->verdict = verdict_on_ambiguous_rise(figure->verdict, &comparison->gate);
	change->figure_count += figure->verdict != VERDICT_OK ||
				comparison_is_of_windows(comparison) ||
				fmax(shift.values[OLD], shift.values[NEW]) > SHOWN_MIN * base;
	return error;
}

static int judge_event(struct change *change, uint32_t type, const struct comparison *comparison)
{
	struct figure *figure = &change->figures[change->figure_count];
	struct shift shift;

	figure->measure = (struct measure){ ASPECT_EVENT, mean, type,
					    .per_unit = change->figures->measure.per_unit };

	int error = shift_measure(&shift, &figure->measure, change, comparison);

	set_figure(figure, &shift, shift.values[OLD], false, comparison);
	if (!isnan(figure->ratio))
		change->figure_count++;
	return error;
}

static int judge_others(struct change *change, const struct sums sums[SIDE_COUNT],
			const struct comparison *comparison)
{
	const struct side *new = &change->sides[NEW];
	const struct row *row = new->readings[new->reading_count - 1].row;
	int error = 0;

	if (sums[OLD].is_watched && sums[NEW].is_watched) {
		if (sums[OLD].is_split && sums[NEW].is_split)
			error = judge_off_cpu(change, ASPECT_ASLEEP, sums, comparison)
					?: judge_off_cpu(change, ASPECT_WAITING, sums, comparison);
		else
			error = judge_off_cpu(change, ASPECT_OFF_CPU, sums, comparison);
	}
	for (size_t i = 0; i < row->event_count && !error; i++)
		error = judge_event(change, row->events[i].type, comparison);
	return error;
}

static enum verdict gravest_verdict(const struct change *change)
{
	enum verdict verdict = change->figures->verdict;

	for (size_t i = 1; i < change->figure_count; i++) {
		enum verdict other = change->figures[i].verdict;

		if (other <= VERDICT_IMPROVED && other < verdict)
			verdict = other;
	}
	return verdict;
}

int judge_change(struct change *change, const struct comparison *comparison)
{
	const struct sums sums[SIDE_COUNT] = { side_sums(&change->sides[OLD]),
					       side_sums(&change->sides[NEW]) };
	bool is_rare = 2 * change->sides[OLD].runs < comparison->runs[OLD];
	int error = judge_cost(change, sums, comparison);

	if (change->verdict == VERDICT_GONE && is_rare)
		change->verdict = VERDICT_RARE;
	if (change->verdict != VERDICT_OK) {
		change->figures->verdict = change->verdict;
		change->figures->is_suspect = false;
		return error;
	}
	error = error ?: judge_others(change, sums, comparison);
	change->verdict = gravest_verdict(change);
	/* No sensible number of runs would settle it. */
	for (size_t i = 0; is_rare && i < change->figure_count; i++)
		change->figures[i].is_suspect = false;
	return error;
}
