/* The longest calls as trees, and a line for each of the next. */
#include <errno.h>

#include "ctl/slow/choice.h"
#include "ctl/slow/render.h"

#define TREES 3
#define LINES 22
#define TAGS 2

static int add_line(struct table *table, const struct chosen_call *chosen, bool names_process)
{
	struct usual_call usual;
	struct explanation explanation = { 0 };
	int error = usual_call_make(&usual, chosen->entry, chosen->row)
			    ?: explain_call(&explanation, &usual, chosen->call);

	if (!error) {
		table_name(table, chosen->row->name);
		table_number(table, format_ns((double)chosen->call->elapsed_ns));
		table_text(table, "");
		if (names_process)
			append_process(table, chosen->entry, chosen->call);
		table_number(table, format_time_of_day(chosen->call->time_ns));
		table_text(table, "");
		append_tags(table, &explanation, NO_PATH, TAGS);
		table_name(table, explanation.verdict);
	}
	explanation_clear(&explanation);
	usual_call_clear(&usual);
	return error;
}

static int print_lines(FILE *out, const struct choice *choice, size_t first, size_t end)
{
	struct table table = { .out = out };
	bool names_process = false;
	int error = 0;

	for (size_t i = 0; i < end; i++)
		names_process |= choice->calls[i].entry != choice->calls->entry;
	table_begin(&table, "<next longest|took|<process|<until|<tags|<why");
	for (size_t i = first; !error && i < end; i++)
		error = add_line(&table, &choice->calls[i], names_process);
	table_end(&table);
	if (end < choice->count)
		fprintf(out, "%s more: --details shows all, --stat and --since choose.\n",
			format_count(choice->count - end).text);
	return table_finish(&table) ?: error;
}

int slow_report_table(FILE *out, const struct choice *choice, const struct report_options *options)
{
	size_t trees = options->details ? choice->count : (size_t)min_u64(choice->count, TREES);
	int error = 0;

	for (size_t i = 0; !error && i < trees; i++)
		error = slow_call_render(out, choice->calls[i].entry, choice->calls[i].row,
					 choice->calls[i].call, options);
	return error
		       ?: print_lines(out, choice, trees,
				      (size_t)min_u64(choice->count, trees + LINES));
}
