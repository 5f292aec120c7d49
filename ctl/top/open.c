/* What `top` says of open calls: a line for each that needs attention, or all of them in full. */
#include "common/report/open.h"

#include "common/clock/timer.h"
#include "ctl/top/top.h"

/* A process that was cut off stays below the list for this long. */
#define NEWS_NS (60 * NS_PER_SECOND)

/* Of a longer chain, the middle is left out. */
#define CHAIN_MAX 4

static bool is_wanted(const struct top_view *view, const struct entry *entry,
		      struct open_stack stack)
{
	const char *glob = view->query->stat_glob;

	for (size_t i = 0; i < stack.count; i++)
		if ((!glob || query_matches_stat(glob, stack.scopes[i].name)) &&
		    top_passes_filter(view, entry, stack.scopes[i].name))
			return true;
	return false;
}

/* Names the scopes from `first` inwards. */
static void add_line(struct table *table, const struct entry *entry, struct open_stack stack,
		     const struct open_call *first)
{
	const struct open_call *end = stack.scopes + stack.count;
	const struct open_thread *thread = &first->thread;

	table_name(table, entry->name);
	table_fact(table, ":", format_integer(entry->pid).text, "");
	table_number(table, format_integer(thread->tid));
	table_text(table, thread->signal		 ? format_signal(thread->signal).text
			  : thread->fate == FATE_CUT_OFF ? "cut off"
							 : "overdue");
	table_number(table, format_elapsed(first));
	table_text(table, first->usual_ns ? format_ns((double)first->usual_ns).text : "");
	table_name(table, first->name);
	for (const struct open_call *scope = first + 1; scope < end; scope++) {
		if (end - scope >= CHAIN_MAX) {
			table_append(table, " > ...");
			scope = end - CHAIN_MAX + 1;
		}
		table_fact(table, " > ", scope->name, "");
	}
}

static void add_lines(struct table *table, const struct top_view *view, const struct entry *entry)
{
	uint64_t age_ns = saturating_sub(view->latest->time_ns, entry->start_ns + entry->wall_ns);

	FOR_EACH_OPEN_STACK(stack, &entry->open) {
		const struct open_call *first = first_overdue(stack);

		if (stack.scopes->thread.fate == FATE_CUT_OFF && age_ns < NEWS_NS)
			first = first ?: stack.scopes;
		else if (!entry->running)
			continue;
		if (first && is_wanted(view, entry, stack))
			add_line(table, entry, stack, first);
	}
}

void top_write_alerts(struct table *table, const struct top_view *view)
{
	const struct snapshot *latest = view->latest;

	table_begin(table, "<process|thread|<state|open for|usually|<in");
	for (int running = 1; running >= 0; running--)
		for (size_t i = 0; i < latest->entry_count; i++)
			if (latest->entries[i].running == running)
				add_lines(table, view, &latest->entries[i]);
	table_end(table);
}

void top_write_open(struct table *table, const struct top_view *view)
{
	for (size_t i = 0; i < view->latest->entry_count; i++) {
		const struct entry *entry = &view->latest->entries[i];
		bool is_shown = false;

		FOR_EACH_OPEN_STACK(stack, &entry->open)
			is_shown |= is_wanted(view, entry, stack);
		if (!is_shown)
			continue;
		section_heading(table, entry, view->latest);
		section_open(table, &(struct ranking){ .entry = entry },
			     &(struct report_options){ .details = true });
	}
}
