/* The default report: for each entry, one table that a person takes in at a glance. */
#include <stdlib.h>
#include <string.h>

#include "common/report/sections.h"

/* Between these many lines of times, those that weigh less than WEIGHT_MIN are folded. */
#define LINES_MIN 12
#define LINES_MAX 40
#define WEIGHT_MIN 0.01
#define LEADERS 5

/* Time off the CPU is worth a mention from this part of the time on it. */
#define OFF_CPU_PART_MIN 0.05
#define ROUGH_CYCLES_PER_NS 3

struct overview {
	struct table *table;
	const struct ranking *ranking;
	struct tree tree;
	double *weights; /* of each branch; negative if it is not shown */
	size_t without_samples, folded_others;
	size_t folded[CLK_COUNT];
	double folded_share[CLK_COUNT];
	bool has_borrowed_figures;
};

/* NULL, unless the branch has all of a stat's calls. */
static const struct row *whole_row(const struct branch *branch)
{
	return branch->ranked && branch->is_whole_row ? branch->ranked->row : NULL;
}

static bool has_run(const struct branch *branch)
{
	const struct row *row = whole_row(branch);

	return branch->totals.count || branch->total ||
	       (row && (row->pool.frees || drops_total(row->dropped)));
}

/* Only for choosing what to show. */
static double rough_ns(const struct branch *branch, double time)
{
	return row_has_rate(branch->scale) ? row_ns(branch->scale, time)
					   : time / ROUGH_CYCLES_PER_NS;
}

/* Waiting for a CPU is left out: on a busy machine it strikes the least of paths at random. */
static uint64_t blocked_ns(const struct branch *branch)
{
	return saturating_sub(branch->totals.off_cpu.off_ns, branch->totals.off_cpu.wait_ns);
}

/*
 * A line weighs its time on the CPU or asleep, so that one which only sleeps stays.
 * One that cannot be trusted weighs the most, and none weighs less than a line below it.
 */
static void weigh(struct overview *overview)
{
	const struct tree *tree = &overview->tree;
	double *weights = overview->weights;
	uint64_t most_off_ns = 1;

	for (size_t i = 0; i < tree->count; i++) {
		most_off_ns = max_u64(most_off_ns, blocked_ns(&tree->branches[i]));
		weights[i] = -1;
	}
	for (size_t i = tree->count; i--;) {
		const struct branch *branch = &tree->branches[i];
		double all_on_ns =
			rough_ns(branch, branch->ranked ? (double)branch->ranked->whole : 0);
		double off = (double)blocked_ns(branch) / ((double)most_off_ns + all_on_ns);
		double own = off > branch->total_share ? off : branch->total_share;

		if (whole_row(branch) && row_lost_much(whole_row(branch)))
			own = 1;
		if (has_run(branch) && own > weights[i])
			weights[i] = own;
		if (branch->parent != NO_PATH && weights[i] > weights[branch->parent])
			weights[branch->parent] = weights[i];
	}
}

static double find_least_weight(const struct overview *overview)
{
	double greatest[LINES_MAX + 1] = { 0 };

	for (size_t i = 0; i < overview->tree.count; i++) {
		size_t place = LINES_MAX;

		if (branch_kind(&overview->tree.branches[i]) != KIND_TIME)
			continue;
		for (; place && greatest[place - 1] < overview->weights[i]; place--)
			greatest[place] = greatest[place - 1];
		greatest[place] = overview->weights[i];
	}
	if (greatest[LINES_MIN - 1] < WEIGHT_MIN)
		return greatest[LINES_MIN - 1];
	return greatest[LINES_MAX - 1] > WEIGHT_MIN ? greatest[LINES_MAX - 1] : WEIGHT_MIN;
}

static void add_off_cpu(struct table *table, const struct branch *branch, double mean)
{
	const struct row *row = whole_row(branch);
	const struct off_cpu *off = row ? &row->off_cpu : &branch->totals.off_cpu;
	uint64_t calls =
		row ? saturating_sub(row->histogram.count, row->unwatched) : branch_watched(branch);

	if (calls &&
	    (double)off->off_ns > rough_ns(branch, mean) * OFF_CPU_PART_MIN * (double)calls)
		table_number(table, format_off_cpu(off, calls));
	else
		table_skip(table, 1);
}

/* Histograms are kept by stat, so a stat with several paths lends each the figures of them all. */
static void add_figure(struct overview *overview, struct formatted figure, bool is_borrowed)
{
	table_number(overview->table, format_join(is_borrowed ? "*" : "", figure.text));
	overview->has_borrowed_figures |= is_borrowed;
}

static void add_per_call(struct overview *overview, const struct branch *branch)
{
	const struct percentiles *percentiles = summary_percentiles(overview->ranking);
	const struct ranked *ranked = branch->ranked;
	bool is_borrowed = !branch->is_whole_row;

	if (!ranked || !branch->totals.count || !ranked->row->histogram.count) {
		table_skip(overview->table, 3 + percentiles->count);
		return;
	}

	/* A recursive path's sum leaves out the inner calls that its count has. */
	bool of_row = branch->is_whole_row || ranked->row->recursive;
	double mean =
		(double)ranked_less_overhead(ranked, branch->totals.sum / branch->totals.count);

	mean = of_row ? ranked_mean(ranked) : mean;
	add_figure(overview, ranked_format(ranked, mean), of_row && is_borrowed);
	add_off_cpu(overview->table, branch, mean);
	for (size_t i = 0; i < percentiles->count; i++)
		add_figure(overview, ranked_percentile(ranked, percentiles->ranks[i]), is_borrowed);
	add_figure(overview, ranked_sample(ranked, ranked->row->histogram.max), is_borrowed);
}

static void add_remark(struct table *table, struct formatted figure, const char *meaning)
{
	table_fact(table, ", ", figure.text, meaning);
}

/* What the program asked to have counted beside the time. */
static void add_remarks(struct table *table, const struct ranked *ranked)
{
	const struct row *row = ranked->row;

	if (row->kind == KIND_POOL) {
		add_remark(table, format_bytes((double)row->pool.net_bytes), " net");
		add_remark(table, format_bytes((double)row->pool.peak_bytes), " peak");
	}
	if (row->work && row->histogram.count) {
		add_remark(table, ranked_cost_of_work(ranked), " per ");
		table_append(table, row->unit ?: "unit");
	}
	for (const struct event_total *event = row->events; event < row->events + row->event_count;
	     event++) {
		if (!event->samples)
			continue;
		add_remark(table, format_scaled((double)event->total / (double)event->samples),
			   " ");
		table_append(table, event_types[event->type].name);
	}
	if (row->probe_cost && row->histogram.count)
		add_remark(table, row_probe_cost(row), " of probes");
}

static struct formatted format_total(const struct branch *branch)
{
	switch (branch_kind(branch)) {
	case KIND_COUNTER:
		return format_count(branch->total);
	case KIND_POOL:
		return format_bytes((double)branch->total);
	default:
		return branch->is_path ? format_sample(branch->scale, (double)branch->total)
				       : ranked_total(branch->ranked);
	}
}

static void add_line(struct overview *overview, const struct branch *branch)
{
	struct table *table = overview->table;
	enum stat_kind kind = branch_kind(branch);
	uint64_t count = kind == KIND_POOL ? branch->scale->pool.allocs : branch->totals.count;

	table_number(table, branch_indent(branch));
	table_append(table, branch->name);
	table_text(table, kind == KIND_COUNTER ? "" : format_count(count).text);
	table_number(table, format_total(branch));
	table_share(table, branch->share);
	add_per_call(overview, branch);
	table_name(table, kind == KIND_TIME ? clock_names[branch->clock]
					    : branch->scale->unit ?: kind_names[kind]);
	if (!branch->ranked)
		return;
	add_caveats(table, branch->ranked->row);
	if (branch->is_whole_row)
		add_remarks(table, branch->ranked);
}

/* A line with no calls of its own, which brings its clock's shares up to 100%. */
static void add_remainder(struct overview *overview, const char *name, const struct ranked *peer,
			  double share)
{
	struct table *table = overview->table;

	table_text(table, name);
	table_skip(table, 1);
	table_number(table, format_sample(peer->row, share * (double)peer->whole));
	table_share(table, peer->whole ? share : -1);
	table_skip(table, 3 + summary_percentiles(overview->ranking)->count);
	table_text(table, clock_names[peer->row->clock]);
}

static void add_remainders(struct overview *overview, const struct ranked *last)
{
	const struct entry *entry = overview->ranking->entry;
	enum clock_id clock = last->row->clock;
	struct formatted folded = format_join("(", format_count(overview->folded[clock]).text);
	uint64_t omitted = entry->omitted_self[clock];

	if (!omitted && !last->among_scopes)
		omitted = entry->omitted_total[clock];
	if (overview->folded[clock])
		add_remainder(overview, format_join(folded.text, " smaller)").text, last,
			      overview->folded_share[clock]);
	overview->folded[clock] = 0;
	if (omitted)
		add_remainder(overview, "(other stats)", last, ranked_share_of(last, omitted));
	if (last->unscoped)
		add_remainder(overview, "(in no scope)", last, last->unscoped_share);
}

/* Counts the lines that are not to be shown, and makes their weights negative. */
static void fold(struct overview *overview)
{
	double least = find_least_weight(overview);
	size_t at_least = 0, shown[KIND_COUNT] = { 0 }; /* thousands may weigh the same */

	for (size_t i = 0; i < overview->tree.count; i++) {
		const struct branch *branch = &overview->tree.branches[i];
		double weight = overview->weights[i];

		if (weight < 0) {
			overview->without_samples += !branch->is_path;
		} else if (branch_kind(branch) != KIND_TIME) {
			if (shown[branch_kind(branch)]++ < LINES_MAX)
				continue;
			overview->folded_others++;
		} else if (weight > least || (weight == least && at_least++ < LINES_MIN)) {
			continue;
		} else {
			overview->folded[branch->clock]++;
			overview->folded_share[branch->clock] +=
				branch->share > 0 ? branch->share : 0;
		}
		overview->weights[i] = -1;
	}
}

/* A clock's remainders follow the last tree that begins on it. */
static void add_lines(struct overview *overview)
{
	const struct ranking *ranking = overview->ranking;
	const struct ranked *next = ranking->rows, *end = next + ranking->count;

	for (size_t i = 0; i <= overview->tree.count; i++) {
		const struct branch *branch = &overview->tree.branches[i];
		bool is_time = i < overview->tree.count && branch_kind(branch) == KIND_TIME;

		for (; next < end &&
		       (!is_time || (!branch->depth && next->row->clock < branch->clock));
		     next++)
			if (next->ends_clock)
				add_remainders(overview, next);
		if (i < overview->tree.count && overview->weights[i] >= 0)
			add_line(overview, branch);
	}
}

static void add_count_note(struct table *table, const char *before, uint64_t count,
			   const char *after)
{
	if (!count)
		return;
	table_text(table, "");
	table_fact(table, before, format_count(count).text, after);
}

static void add_drops_note(struct table *table, const struct entry *entry)
{
	bool begun = false;

	for (size_t reason = 0; reason < DROP_COUNT; reason++) {
		uint64_t count = entry->dropped[reason];

		for (size_t i = 0; i < entry->row_count; i++)
			count = saturating_add(count, entry->rows[i].dropped[reason]);
		if (!count)
			continue;
		if (!begun)
			table_text(table, "Samples dropped:");
		table_fact(table, begun ? ", " : " ", format_count(count).text, " ");
		table_append(table, drop_names[reason]);
		begun = true;
	}
}

static void print_notes(const struct overview *overview)
{
	struct table *table = overview->table;

	table_begin(table, "<");
	if (overview->has_borrowed_figures)
		table_text(table, "* is of all the stat's calls, on any path.");
	add_count_note(table, "Stats with no samples: ", overview->without_samples,
		       ". `cyclestatctl dump --details` lists them.");
	add_count_note(table, "More values, counters and pools: ", overview->folded_others, ".");
	add_drops_note(table, overview->ranking->entry);
	add_clock_notes(table, overview->ranking);
	add_entry_notes(table, overview->ranking);
	table_end(table);
}

/* Where lines are folded, a stat whose time is spread over many paths might not show at all. */
static void print_leaders(const struct overview *overview, enum clock_id clock)
{
	const struct ranking *ranking = overview->ranking;
	const struct ranked *leaders[LEADERS + 1] = { 0 };

	for (const struct ranked *ranked = ranking->rows; ranked < ranking->rows + ranking->count;
	     ranked++) {
		size_t place = LEADERS;

		if (ranked->row->clock != clock || !ranked->self)
			continue;
		for (; place && (!leaders[place - 1] || leaders[place - 1]->self < ranked->self);
		     place--)
			leaders[place] = leaders[place - 1];
		leaders[place] = ranked;
	}
	table_begin(overview->table, "<");
	for (size_t i = 0; i < LEADERS && leaders[i] && leaders[i]->share >= WEIGHT_MIN; i++) {
		if (!i)
			table_text(overview->table, "Most self time:");
		table_fact(overview->table, i ? ", " : " ", leaders[i]->row->name, " ");
		table_append(overview->table, format_percent(leaders[i]->share).text);
	}
	table_end(overview->table);
}

static bool is_filtered(const struct entry *entry)
{
	for (size_t clock = 0; clock < CLK_COUNT; clock++)
		if (entry->omitted_total[clock])
			return true;
	return false;
}

static void write_overview(struct table *table, const struct ranking *ranking,
			   const struct report_options *options)
{
	const struct entry *entry = ranking->entry;
	struct overview overview = { .table = table, .ranking = ranking };
	bool has_scopes = false;

	(void)options;
	for (size_t i = 0; i < ranking->count; i++)
		has_scopes |= ranking->rows[i].among_scopes;
	if (tree_make(&overview.tree, ranking,
		      is_filtered(entry) ? &(struct paths){ 0 } : &entry->paths) ||
	    !(overview.weights = calloc(overview.tree.count + 1, sizeof(double)))) {
		table->out_of_memory = true;
		free(overview.tree.branches);
		return;
	}
	weigh(&overview);
	fold(&overview);
	for (enum clock_id clock = 0; clock < CLK_COUNT; clock++)
		if (overview.folded[clock])
			print_leaders(&overview, clock);
	begin_with_percentiles(table,
			       has_scopes ? "<stat|count|total|self|mean|off CPU|"
					  : "<stat|count|total|share|mean|off CPU|",
			       summary_percentiles(ranking), "max|<clock");
	add_lines(&overview);
	table_end(table);
	print_notes(&overview);
	free(overview.weights);
	free(overview.tree.branches);
}

int report_table(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	return report_entries(&(struct table){ .out = out }, snapshot, options, write_overview);
}
