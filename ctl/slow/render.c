#include "ctl/slow/render.h"

#include <errno.h>
#include <stdlib.h>

#include "common/base/text.h"
#include "common/report/tree.h"
#include "ctl/slow/verdict.h"

/* In a tree of more parts than this, only those with this share of the call are shown. */
#define PARTS_SHOWN_WHOLE 12
#define SHOWN_SHARE 0.02

#define TAGS_SHOWN 3

struct renderer {
	struct table table;
	const struct explanation *explanation;
	const struct report_options *options;
	size_t shown;
};

static void append_quoted(struct table *table, const char *text)
{
	table_fact(table, ", ", "\"", text);
	table_append(table, "\"");
}

void append_tags(struct table *table, const struct explanation *explanation, uint32_t part,
		 size_t most)
{
	const struct call_tree *tree = &explanation->tree;
	size_t count = 0;

	for (size_t i = 0; i < tree->tag_count; i++)
		if ((part == NO_PATH || explanation->places[tree->tags[i].scope] == part) &&
		    count++ < most)
			append_quoted(table, tree->tags[i].text);
	if (count > most)
		table_fact(table, ", ", format_count(count - most).text, " more");
}

void append_process(struct table *table, const struct entry *entry, const struct slow_call *call)
{
	table_append(table, entry->name);
	if (entry->pid || call->pid)
		table_append(table,
			     format_join(" ", format_integer(entry->pid ?: call->pid).text).text);
}

static void add_time(struct table *table, double ns, bool estimated)
{
	if (ns > 0)
		table_number(table, format_join(estimated ? "~" : "", format_ns(ns).text));
	else
		table_skip(table, 1);
}

static void add_counts(struct table *table, const struct call_part *part, uint64_t count)
{
	bool is_usual = part->usual_count < 0 || saturating_round(part->usual_count) == count;

	table_text(table, count == 1 && is_usual ? "" : format_count(count).text);
	table_text(table, is_usual ? "" : format_usual_count(part->usual_count).text);
}

static void add_states(struct table *table, const struct path *path, bool estimated)
{
	const struct path_totals *totals = &path->totals;
	const struct off_cpu *off = &totals->off_cpu;

	add_time(table, totals->unwatched ? 0 : (double)saturating_sub(totals->sum, off->off_ns),
		 estimated);
	add_time(table, (double)off->wait_ns, false);
	add_time(table, (double)off->sleep_ns, false);
	add_time(table, (double)off_cpu_either_ns(off), false);
}

static void add_remarks(struct renderer *renderer, uint32_t index)
{
	const struct explanation *explanation = renderer->explanation;
	const struct call_part *part = &explanation->parts[index];
	const struct path_totals *totals = &explanation->paths.items[index].totals;
	uint64_t longest_ns = explanation_longest_ns(explanation, index);
	struct table *table = &renderer->table;

	table_text(table, "");
	if (part->syscall)
		table_fact(table, "in ", part->syscall, "");
	if (totals->self > 1 && longest_ns > totals->sum / 2)
		table_fact(table, ", ", "one took ", format_ns((double)longest_ns).text);
	append_tags(table, explanation, index, renderer->options->details ? SIZE_MAX : TAGS_SHOWN);
}

static void add_part(struct renderer *renderer, uint32_t index)
{
	const struct explanation *explanation = renderer->explanation;
	const struct call_part *part = &explanation->parts[index];
	const struct path *path = &explanation->paths.items[index];
	struct table *table = &renderer->table;
	bool estimated = clock_counts_cycles(path->clock);

	table_text(table, index == explanation->culprit ? "> " : "  ");
	table_append(table, format_indent(part->depth).text);
	table_append(table, path->stat);
	add_time(table, (double)path->totals.sum, estimated);
	add_time(table, explanation_usual_ns(explanation, index), estimated);
	add_counts(table, part, path->totals.count);
	add_states(table, path, estimated);
	add_remarks(renderer, index);
	renderer->shown++;
}

static bool is_shown(const struct renderer *renderer, uint32_t index)
{
	const struct paths *paths = &renderer->explanation->paths;

	for (uint32_t blamed = renderer->explanation->culprit; blamed != NO_PATH;
	     blamed = paths->items[blamed].parent)
		if (blamed == index)
			return true;
	return renderer->options->details || paths->count <= PARTS_SHOWN_WHOLE ||
	       (double)paths->items[index].totals.sum >=
		       (double)paths->items->totals.sum * SHOWN_SHARE;
}

/* Depth first. */
static void add_parts(struct renderer *renderer)
{
	const struct explanation *explanation = renderer->explanation;
	const struct call_part *parts = explanation->parts;

	for (uint32_t index = 0; index != NO_PATH;) {
		bool shown = is_shown(renderer, index);

		if (shown)
			add_part(renderer, index);
		if (shown && parts[index].first_child != NO_PATH) {
			index = parts[index].first_child;
			continue;
		}
		while (index && parts[index].next_sibling == NO_PATH)
			index = explanation->paths.items[index].parent;
		index = parts[index].next_sibling;
	}
}

static bool print_escaped(FILE *out, const char *text)
{
	char *escaped = text_escape(text);

	if (escaped)
		fputs(escaped, out);
	free(escaped);
	return escaped;
}

static bool print_heading(FILE *out, const struct entry *entry, const struct row *row,
			  const struct slow_call *call, const struct explanation *explanation)
{
	bool whole = print_escaped(out, row->name);

	fprintf(out, " took %s in ", format_ns((double)call->elapsed_ns).text);
	whole &= print_escaped(out, entry->name ?: "");
	if (entry->pid || call->pid)
		fprintf(out, " %s", format_integer(entry->pid ?: call->pid).text);
	fprintf(out, ", thread %s, until %s\n", format_integer(call->tid).text,
		format_time_of_day(call->time_ns).text);
	whole &= print_escaped(out, explanation->verdict);
	fputc('\n', out);
	if (explanation->tree.left_out)
		fprintf(out,
			"%s scopes outran the ring or were abandoned: only the direct children's "
			"totals are whole.\n",
			format_count(explanation->tree.left_out).text);
	return whole;
}

static int print_tree(FILE *out, const struct explanation *explanation,
		      const struct report_options *options)
{
	struct renderer renderer = { { .out = out }, explanation, options, 0 };

	table_begin(&renderer.table,
		    "<  scope|elapsed|usually|calls|usually|running|waiting|asleep|either|<");
	add_parts(&renderer);
	if (renderer.shown < explanation->paths.count) {
		table_text(&renderer.table, "    (");
		table_append(&renderer.table,
			     format_count(explanation->paths.count - renderer.shown).text);
		table_append(&renderer.table, " briefer)");
		table_skip(&renderer.table, renderer.table.column_count - 1);
	}
	table_end(&renderer.table);
	return table_finish(&renderer.table);
}

int slow_call_render(FILE *out, const struct entry *entry, const struct row *row,
		     const struct slow_call *call, const struct report_options *options)
{
	struct usual_call usual;
	struct explanation explanation = { 0 };
	int error = usual_call_make(&usual, entry, row) ?: explain_call(&explanation, &usual, call);

	if (!error)
		error = print_heading(out, entry, row, call, &explanation)
				? print_tree(out, &explanation, options)
				: -ENOMEM;
	explanation_clear(&explanation);
	usual_call_clear(&usual);
	return error;
}
