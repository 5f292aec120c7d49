/* The default report: for each entry, one table that a person takes in at a glance. */
#include <stdlib.h>
#include <string.h>

#include "common/report/outline.h"
#include "common/report/sections.h"

#define LEADERS 5

/* Beside a wider name, all the columns would not fit in PAGE_WIDTH. */
#define NAME_WIDTH_MAX 26

/* Time off the CPU is worth a mention from this part of the time on it. */
#define OFF_CPU_PART_MIN 0.05

struct overview {
	struct table *table;
	const struct ranking *ranking;
	struct tree tree;
	struct outline outline;
	const struct percentiles *percentiles;
	bool is_narrow;		    /* it leaves out some columns, to make room for the names */
	enum clock_id common_clock; /* which the heading names, and so no line does; or CLK_NONE */
	bool has_borrowed_figures, has_gaps;
};

static void add_off_cpu(struct table *table, const struct branch *branch, double mean)
{
	const struct row *row = branch_whole_row(branch);
	const struct off_cpu *off = row ? &row->off_cpu : &branch->totals.off_cpu;
	uint64_t calls =
		row ? saturating_sub(row->histogram.count, row->unwatched) : branch_watched(branch);

	if (calls && (double)off->off_ns >
			     row_rough_ns(branch->scale, mean) * OFF_CPU_PART_MIN * (double)calls)
		table_number(table, format_off_cpu(off, calls));
	else
		table_skip(table, 1);
}

/* Histograms are kept by stat, so a stat with several paths lends each the figures of them all. */
static void add_figure(struct overview *overview, const char *figure, bool is_borrowed)
{
	table_number(overview->table, format_join(is_borrowed ? "*" : "", figure));
	overview->has_borrowed_figures |= is_borrowed;
}

static void add_per_call(struct overview *overview, const struct branch *branch)
{
	const struct percentiles *percentiles = overview->percentiles;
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
	add_figure(overview, ranked_format(ranked, mean).text, of_row && is_borrowed);
	add_off_cpu(overview->table, branch, mean);
	for (size_t i = 0; i < percentiles->count; i++)
		add_figure(overview, ranked_percentile(ranked, percentiles->ranks[i]).text,
			   is_borrowed);
	if (overview->is_narrow)
		table_skip(overview->table, 1);
	else
		add_figure(overview, ranked_sample(ranked, ranked->row->histogram.max).text,
			   is_borrowed);
}

/* What the program asked to have counted beside the time. */
static void add_remarks(struct table *table, const struct ranked *ranked)
{
	const struct row *row = ranked->row;

	if (row->kind == KIND_POOL) {
		table_fact(table, ", ", format_bytes((double)row->pool.net_bytes).text, " net");
		table_fact(table, ", ", format_bytes((double)row->pool.peak_bytes).text, " peak");
	}
	if (row->work && row->histogram.count) {
		table_fact(table, ", ", ranked_cost_of_work(ranked).text, " per ");
		table_append(table, row->unit ?: "unit");
	}
	for (const struct event_total *event = row->events; event < row->events + row->event_count;
	     event++) {
		if (!event->samples)
			continue;
		table_fact(table, ", ",
			   format_scaled((double)event->total / (double)event->samples).text, " ");
		table_append(table, event_types[event->type].name);
	}
	if (row->probe_cost && row->histogram.count)
		table_fact(table, ", ", row_probe_cost(row).text, " of probes");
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

static void add_name(struct overview *overview, size_t index)
{
	const struct branch *branch = &overview->tree.branches[index];
	const struct line *lines = overview->outline.lines;
	bool has_gap = branch->parent != NO_PATH && !lines[branch->parent].is_shown;

	table_number(overview->table, format_indent(lines[index].depth - has_gap));
	table_fact(overview->table, has_gap ? " ^" : "", branch->name, "");
	overview->has_gaps |= has_gap;
}

static const char *clock_cell(const struct overview *overview, enum clock_id clock)
{
	return clock && clock == overview->common_clock ? "" : clock_names[clock];
}

static void add_line(struct overview *overview, size_t index)
{
	const struct branch *branch = &overview->tree.branches[index];
	struct table *table = overview->table;
	enum stat_kind kind = branch_kind(branch);
	uint64_t count = kind == KIND_POOL ? branch->scale->pool.allocs : branch->totals.count;

	add_name(overview, index);
	table_text(table, kind == KIND_COUNTER ? "" : format_count(count).text);
	table_number(table, format_total(branch));
	table_share(table, branch->share);
	add_per_call(overview, branch);
	table_name(table, kind == KIND_TIME ? clock_cell(overview, branch->clock)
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
	table_skip(table, 3 + overview->percentiles->count);
	table_text(table, clock_cell(overview, peer->row->clock));
}

static void add_remainders(struct overview *overview, const struct ranked *last)
{
	const struct entry *entry = overview->ranking->entry;
	enum clock_id clock = last->row->clock;
	struct formatted folded =
		format_join("(", format_count(overview->outline.folded[clock]).text);
	uint64_t omitted = entry->omitted_self[clock];

	if (!omitted && !last->among_scopes)
		omitted = entry->omitted_total[clock];
	if (overview->outline.folded[clock])
		add_remainder(overview, format_join(folded.text, " smaller)").text, last,
			      overview->outline.folded_share[clock]);
	overview->outline.folded[clock] = 0;
	if (omitted)
		add_remainder(overview, "(other stats)", last, ranked_share_of(last, omitted));
	if (last->unscoped)
		add_remainder(overview, unscoped_label(entry), last, last->unscoped_share);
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
		if (i < overview->tree.count && overview->outline.lines[i].is_shown)
			add_line(overview, i);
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
	if (overview->has_gaps)
		table_text(table, "^ has callers that are left out: see `--format tree`.");
	add_count_note(table, "Stats with no samples: ", overview->outline.without_samples,
		       ". `cyclestatctl dump --details` lists them.");
	add_count_note(table, "More values, counters and pools: ", overview->outline.folded_others,
		       ".");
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
	const char *title = "Most self time:";
	size_t width = strlen(title);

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
		width += strlen(leaders[i]->row->name) + strlen(",  99.9%");
		if (!i)
			table_text(overview->table, title);
		else if (width > PAGE_WIDTH)
			break;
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

/* The profile of a whole program has long names, and its figures for a call matter less. */
static void choose_columns(struct overview *overview)
{
	static const struct percentiles tail = { { PERCENTILE(99) }, 1 };
	const struct ranking *ranking = overview->ranking;
	bool has_long_name = false;
	unsigned clocks = 0;

	for (size_t i = 0; i < overview->tree.count; i++) {
		const struct branch *branch = &overview->tree.branches[i];
		const struct line *line = &overview->outline.lines[i];

		clocks |= 1U << branch->clock;
		has_long_name |= line->is_shown && line->depth &&
				 2 * line->depth + strlen(branch->name) > NAME_WIDTH_MAX;
	}
	for (enum clock_id clock = 0; has_long_name && clock < CLK_COUNT; clock++) {
		if (!overview->outline.folded[clock])
			continue;
		overview->is_narrow = true;
		overview->common_clock = clocks == 1U << clock ? clock : CLK_NONE;
	}
	overview->percentiles = overview->is_narrow && !ranking->percentiles.count
					? &tail
					: summary_percentiles(ranking);
}

static void begin_table(const struct overview *overview)
{
	enum clock_id clock = overview->common_clock;
	char headings[64], *end = stpcpy(headings, "<stat");
	bool has_scopes = false;

	for (size_t i = 0; i < overview->ranking->count; i++)
		has_scopes |= overview->ranking->rows[i].among_scopes;
	if (clock)
		end = stpcpy(stpcpy(end, ", on "), clock_names[clock]);
	end = stpcpy(end, has_scopes ? "|count|total|self" : "|count|total|share");
	stpcpy(end, "|mean|off CPU|");
	begin_with_percentiles(overview->table, headings, overview->percentiles,
			       clock ? "max|<" : "max|<clock");
}

static void write_overview(struct table *table, const struct ranking *ranking,
			   const struct report_options *options)
{
	const struct entry *entry = ranking->entry;
	struct overview overview = { .table = table, .ranking = ranking };

	(void)options;
	if (tree_make(&overview.tree, ranking,
		      is_filtered(entry) ? &(struct paths){ 0 } : &entry->paths) ||
	    !outline_make(&overview.outline, &overview.tree)) {
		table->out_of_memory = true;
		free(overview.tree.branches);
		return;
	}
	choose_columns(&overview);
	for (enum clock_id clock = 0; clock < CLK_COUNT; clock++)
		if (overview.outline.folded[clock])
			print_leaders(&overview, clock);
	begin_table(&overview);
	add_lines(&overview);
	table_end(table);
	print_notes(&overview);
	free(overview.outline.lines);
	free(overview.tree.branches);
}

int report_table(FILE *out, const struct snapshot *snapshot, const struct report_options *options)
{
	return report_entries(&(struct table){ .out = out }, snapshot, options, write_overview);
}
