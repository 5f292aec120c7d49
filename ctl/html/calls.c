#include "ctl/html/calls.h"

#include <errno.h>
#include <stdlib.h>

#include "ctl/html/figure.h"
#include "ctl/html/page.h"
#include "ctl/slow/choice.h"
#include "ctl/slow/explain.h"

/* Each needs a pass over all the paths, to learn what is usual. */
#define FIGURES_MAX 256

/* What a stat's figure is written with. */
struct writer {
	FILE *out;
	const struct row *row;
	struct usual_call usual;
	struct html_names names;
};

static void write_scope(struct writer *writer, const struct call_scope *scope,
			const struct usual_times *usual)
{
	FILE *out = writer->out;

	html_number(out, scope->depth);
	html_name_number(out, &writer->names, scope->name ?: writer->row->name);
	html_name_number(out, &writer->names, scope->syscall ?: "");
	html_number(out, scope->start_ns);
	html_number(out, clock_counts_cycles(scope->clock) ? scope->value : 0);
	html_number(out, usual->known ? saturating_round(usual->elapsed_ns) : 0);
	html_number(out, scope->estimated);
	html_number(out, scope->elapsed_ns);
	html_number(out, scope->watched);
	html_number(out, scope->off_cpu.off_ns);
	html_number(out, scope->off_cpu.wait_ns);
	html_number(out, scope->off_cpu.sleep_ns);
}

static void write_child(struct writer *writer, const struct call_child *child)
{
	const struct path_totals *totals = &child->totals;
	struct row scale = *writer->row;
	FILE *out = writer->out;

	scale.clock = child->clock;

	struct formatted total = format_sample(&scale, (double)totals->sum);

	if (!row_has_rate(&scale) || child->clock != writer->row->clock)
		total = format_join(total.text, format_join(" ", clock_names[child->clock]).text);
	html_number(out, totals->sum);
	html_name_number(out, &writer->names, child->name);
	html_number(out, totals->count);
	html_name_number(out, &writer->names, total.text);
	html_number(out, totals->unwatched < totals->count && off_cpu_is_split(&totals->off_cpu));
	html_number(out, totals->off_cpu.wait_ns);
	html_number(out, totals->off_cpu.sleep_ns);
}

static void write_lists(struct writer *writer, const struct explanation *explanation)
{
	const struct call_tree *tree = &explanation->tree;
	FILE *out = writer->out;

	fputs(" data-scopes=\"", out);
	for (size_t i = 0; i < tree->scope_count; i++)
		write_scope(writer, &tree->scopes[i],
			    &explanation->parts[explanation->places[i]].usual);
	fputs("\" data-tags=\"", out);
	for (size_t i = 0; i < tree->tag_count; i++) {
		html_number(out, tree->tags[i].scope);
		html_name_number(out, &writer->names, tree->tags[i].text);
	}
	fputs("\" data-children=\"", out);
	for (size_t i = 0; i < tree->child_count; i++)
		write_child(writer, &tree->children[i]);
	fputc('"', out);
	if (tree->left_out)
		fprintf(out, " data-left-out=%s", format_integer(tree->left_out).text);
}

static void write_origin(FILE *out, const struct slow_call *call)
{
	fputs("<p>Ended at <time>", out);
	html_text(out, format_time_of_day(call->time_ns).text);
	fprintf(out, "</time> on thread %s", format_integer(call->tid).text);
	if (call->pid)
		fprintf(out, " of pid %s", format_integer(call->pid).text);
	fputs(".</p>", out);
}

static bool write_explained(struct writer *writer, const struct slow_call *call,
			    const struct explanation *explanation)
{
	uint32_t culprit = explanation->parts[explanation->culprit].longest;
	FILE *out = writer->out;

	fprintf(out, "<div hidden data-value=%s data-culprit=%s", format_integer(call->value).text,
		format_integer(culprit == NO_PATH ? 0 : culprit).text);
	write_lists(writer, explanation);
	fputs("><p class=cause>", out);

	bool whole = html_name(out, explanation->verdict);

	fputs("</p>", out);
	write_origin(out, call);
	fputs("</div>\n", out);
	return whole;
}

/* A call that cannot be unpacked is left out. False if out of memory. */
static bool write_call(struct writer *writer, const struct slow_call *call)
{
	struct explanation explanation;
	int error = explain_call(&explanation, &writer->usual, call);
	bool whole = error ? error != -ENOMEM : write_explained(writer, call, &explanation);

	explanation_clear(&explanation);
	return whole;
}

static bool write_figure(FILE *out, const struct entry *entry, const struct row *row)
{
	struct writer writer = { .out = out, .row = row };
	bool whole = html_begin_figure(out, "slow", "", row) &&
		     !usual_call_make(&writer.usual, entry, row);

	fprintf(out, " &middot; %s kept of %s calls, the longest first</figcaption>\n",
		format_count(row->slow.count).text, format_count(row->histogram.count).text);
	for (size_t i = 0; whole && i < row->slow.count; i++)
		whole = write_call(&writer, row->slow.items[i]);
	whole &= html_finish_names(out, &writer.names);
	html_end_figure(out);
	usual_call_clear(&writer.usual);
	return whole;
}

struct slow_stat {
	const struct row *row;
	uint64_t longest_ns; /* of its calls that are not most of another; or 0 */
};

static int order_by_longest(const void *a, const void *b)
{
	const struct slow_stat *first = a, *second = b;

	return compare_u64(second->longest_ns, first->longest_ns)
		       ?: row_compare(first->row, second->row);
}

/* One for each row, in the order that they are shown. NULL if out of memory. */
static struct slow_stat *rank_stats(const struct entry *entry)
{
	const struct snapshot alone = { .entries = (struct entry *)entry, .entry_count = 1 };
	struct slow_stat *stats = calloc(entry->row_count + 1, sizeof(*stats));
	struct choice choice = { 0 };

	if (stats && !choose_calls(&choice, &alone, NULL)) {
		for (size_t i = 0; i < entry->row_count; i++)
			stats[i].row = &entry->rows[i];
		for (size_t i = choice.count; i--;)
			stats[choice.calls[i].row - entry->rows].longest_ns =
				choice.calls[i].call->elapsed_ns;
		qsort(stats, entry->row_count, sizeof(*stats), order_by_longest);
	} else {
		free(stats);
		stats = NULL;
	}
	free(choice.calls);
	return stats;
}

bool html_slow_calls(FILE *out, const struct entry *entry)
{
	struct slow_stat *stats = rank_stats(entry);
	size_t count = 0;
	bool whole = stats;

	for (size_t i = 0; whole && i < entry->row_count; i++) {
		if (!stats[i].row->slow.count)
			continue;
		fputs(count++ ? "" : "<h3>Slow calls</h3>\n<div class=timelines>\n", out);
		whole = count > FIGURES_MAX || write_figure(out, entry, stats[i].row);
	}
	fputs(count ? "</div>\n" : "", out);
	if (count > FIGURES_MAX)
		fprintf(out,
			"<p>More stats with slow calls: %s. <code>cyclestatctl slow</code> has "
			"them.</p>\n",
			format_count(count - FIGURES_MAX).text);
	free(stats);
	return whole;
}
