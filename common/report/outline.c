#include "common/report/outline.h"

#include <stdlib.h>
#include <string.h>

#include "common/report/sections.h"

/* Between these many lines of times, those that weigh less than WEIGHT_MIN are folded. */
#define LINES_MIN 12
#define LINES_MAX 20
#define OTHER_LINES_MAX 40 /* of each other kind */
#define UNTRUSTED_WEIGHT (1.0 / LINES_MAX)

static bool has_run(const struct branch *branch)
{
	const struct row *row = branch_whole_row(branch);

	return branch->totals.count || branch->total ||
	       (row && (row->pool.frees || drops_total(row->dropped)));
}

/* Waiting for a CPU is left out: on a busy machine it strikes the least of paths at random. */
static uint64_t blocked_ns(const struct branch *branch)
{
	return saturating_sub(branch->totals.off_cpu.off_ns, branch->totals.off_cpu.wait_ns);
}

static void raise_to(double *value, double least)
{
	if (*value < least)
		*value = least;
}

/*
 * A line weighs its share of the time on the CPU or asleep, so that one which only sleeps stays.
 * One that cannot be trusted stays too, and none weighs less than a line below it.
 */
static void weigh(struct line *lines, const struct tree *tree)
{
	uint64_t most_off_ns = 1;

	for (size_t i = 0; i < tree->count; i++) {
		most_off_ns = max_u64(most_off_ns, blocked_ns(&tree->branches[i]));
		lines[i].weight = -1;
	}
	for (size_t i = tree->count; i--;) {
		const struct branch *branch = &tree->branches[i];
		const struct row *row = branch_whole_row(branch);
		struct line *line = &lines[i];
		double all_on_ns = row_rough_ns(branch->scale,
						branch->ranked ? (double)branch->ranked->whole : 0);
		double off = (double)blocked_ns(branch) / ((double)most_off_ns + all_on_ns);
		double on = branch->total_share;

		if (has_run(branch))
			raise_to(&line->weight, on > off ? on : off);
		if (row && row_lost_much(row))
			raise_to(&line->weight, UNTRUSTED_WEIGHT);
		else
			line->is_mere_caller = on - line->on_below < WEIGHT_MIN &&
					       off - line->off_below < WEIGHT_MIN;
		if (branch->parent == NO_PATH)
			continue;
		raise_to(&lines[branch->parent].weight, line->weight);
		raise_to(&lines[branch->parent].on_below, on);
		raise_to(&lines[branch->parent].off_below, off);
	}
}

/* The weights of the heaviest lines of times, in order. */
static void rank_weights(double greatest[LINES_MAX + 1], const struct line *lines,
			 const struct tree *tree)
{
	memset(greatest, 0, (LINES_MAX + 1) * sizeof(*greatest));
	for (size_t i = 0; i < tree->count; i++) {
		size_t place = LINES_MAX;

		if (branch_kind(&tree->branches[i]) != KIND_TIME)
			continue;
		for (; place && greatest[place - 1] < lines[i].weight; place--)
			greatest[place] = greatest[place - 1];
		greatest[place] = lines[i].weight;
	}
}

/* Of a chain of mere callers only the first keeps its weight, since it says what they are for. */
static void skip_callers(struct line *lines, const struct tree *tree)
{
	for (size_t i = 0; i < tree->count; i++) {
		uint32_t parent = tree->branches[i].parent;

		if (parent != NO_PATH && lines[parent].is_mere_caller && lines[i].is_mere_caller &&
		    lines[i].weight > 0)
			lines[i].weight = 0;
	}
}

/* Gives the least weight that is shown, and how many lines of just that weight may be. */
static double choose_least_weight(struct line *lines, const struct tree *tree, size_t *ties)
{
	double greatest[LINES_MAX + 1], least = WEIGHT_MIN;

	rank_weights(greatest, lines, tree);
	*ties = greatest[LINES_MIN] < WEIGHT_MIN ? LINES_MIN : LINES_MAX;
	if (*ties == LINES_MAX && tree->count > LINES_MAX) {
		skip_callers(lines, tree);
		rank_weights(greatest, lines, tree);
	}
	if (*ties == LINES_MIN || greatest[LINES_MAX - 1] > least)
		least = greatest[*ties - 1];
	for (const double *weight = greatest; *weight > least; weight++)
		--*ties;
	return least;
}

bool outline_make(struct outline *outline, const struct tree *tree)
{
	struct line *lines = calloc(tree->count + 1, sizeof(*lines));
	size_t ties, others[KIND_COUNT] = { 0 };

	*outline = (struct outline){ .lines = lines };
	if (!lines)
		return false;
	weigh(lines, tree);

	double least = choose_least_weight(lines, tree, &ties);

	for (size_t i = 0; i < tree->count; i++) {
		const struct branch *branch = &tree->branches[i];
		struct line *line = &lines[i];

		if (branch->parent != NO_PATH)
			line->depth = lines[branch->parent].depth + lines[branch->parent].is_shown;
		if (line->weight < 0) {
			outline->without_samples += !branch->is_path;
		} else if (branch_kind(branch) != KIND_TIME) {
			line->is_shown = others[branch_kind(branch)]++ < OTHER_LINES_MAX;
			outline->folded_others += !line->is_shown;
		} else if (line->weight > least || (line->weight == least && ties)) {
			ties -= line->weight == least;
			line->is_shown = true;
		} else {
			outline->folded[branch->clock]++;
			outline->folded_share[branch->clock] +=
				branch->share > 0 ? branch->share : 0;
		}
	}
	return true;
}
