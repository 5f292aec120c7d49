#include "common/report/open.h"

#include <stdlib.h>
#include <string.h>

/* Without --details. Of a deeper stack, the middle is left out. */
#define THREADS_MAX 20
#define DEPTH_MAX 12

const struct open_call *first_overdue(struct open_stack stack)
{
	for (size_t i = 0; i < stack.count; i++)
		if (open_call_is_overdue(&stack.scopes[i]))
			return &stack.scopes[i];
	return NULL;
}

struct formatted format_elapsed(const struct open_call *scope)
{
	return format_join(scope->thread.is_lower_bound ? ">=" : "",
			   format_ns((double)scope->elapsed_ns).text);
}

struct formatted format_signal(uint32_t number)
{
	struct formatted text = format_join("signal ", format_integer(number).text);
	const char *name = sigabbrev_np((int)number);

	return name ? format_join(format_join(text.text, " (SIG").text, format_join(name, ")").text)
		    : text;
}

static uint64_t overdue_ns(struct open_stack stack)
{
	const struct open_call *overdue = first_overdue(stack);

	return overdue ? overdue->elapsed_ns : 0;
}

/* A total has the threads of several processes, and those that ended alike share a table. */
static int compare_fates(const struct open_thread *a, const struct open_thread *b)
{
	return compare_u64(a->fate, b->fate) ?: compare_u64(a->signal, b->signal);
}

static int order_stacks(const void *a, const void *b)
{
	const struct open_stack *first = a, *second = b;
	const struct open_thread *one = &first->scopes->thread, *other = &second->scopes->thread;

	return compare_fates(one, other) ?:
		       compare_u64(overdue_ns(*second), overdue_ns(*first)) ?:
		       compare_u64(one->pid, other->pid) ?:
							   compare_u64(one->tid, other->tid);
}

static void add_thread(struct table *table, const struct open_thread *thread)
{
	table_text(table, thread->pid ? format_integer(thread->pid).text : "");
	table_number(table, format_integer(thread->tid));
	table_fact(table, " ", thread->name, "");
}

static void add_indent(struct table *table, size_t depth)
{
	table_text(table, "");
	for (size_t i = 0; i < min_u64(depth, DEPTH_MAX); i++)
		table_append(table, "  ");
}

static void add_scope(struct table *table, const struct open_call *scope, size_t depth)
{
	if (scope->is_outermost)
		add_thread(table, &scope->thread);
	else
		table_skip(table, 2);
	add_indent(table, depth);
	table_append(table, scope->name);
	table_number(table, format_elapsed(scope));
	table_text(table, scope->usual_ns ? format_ns((double)scope->usual_ns).text : "");
	table_text(table, open_call_is_overdue(scope) ? "overdue" : "");
}

static void add_stack(struct table *table, struct open_stack stack, bool in_full)
{
	size_t hidden = in_full || stack.count <= DEPTH_MAX ? 0 : stack.count - DEPTH_MAX + 1;
	size_t depth = 0;

	for (size_t i = 0; i < stack.count; i++) {
		if (hidden && i == DEPTH_MAX / 3) {
			table_skip(table, 2);
			add_indent(table, depth++);
			table_fact(table, "(", format_count(hidden).text, " more)");
			table_skip(table, 3);
			i += hidden;
		}
		add_scope(table, &stack.scopes[i], depth++);
	}
}

static void print_caption(struct table *table, const struct open_thread *thread, bool in_full)
{
	table_begin(table, "<");
	if (thread->signal) {
		table_text(table, "Ended by ");
		table_fact(table, "", format_signal(thread->signal).text, " in:");
	} else if (thread->fate == FATE_CUT_OFF) {
		table_text(table, "Ended without calling exit(), in:");
	} else {
		table_text(table, in_full ? "Open" : "Open for unusually long");
		table_append(table, thread->fate == FATE_EXITED	  ? " at its exit:"
				    : thread->fate == FATE_UNSEEN ? " when last seen:"
								  : ":");
	}
	table_end(table);
}

static void print_stacks(struct table *table, const struct open_stack *stacks, size_t count,
			 bool in_full)
{
	size_t shown = in_full ? count : (size_t)min_u64(count, THREADS_MAX);

	print_caption(table, &stacks->scopes->thread, in_full);
	table_begin(table, "pid|<thread|<scope|open for|usually|<");
	for (size_t i = 0; i < shown; i++)
		add_stack(table, stacks[i], in_full);
	table_end(table);
	if (shown == count)
		return;
	table_begin(table, "<");
	table_text(table, "More such threads: ");
	table_fact(table, "", format_count(count - shown).text,
		   ". `cyclestatctl dump --details` lists them.");
	table_end(table);
}

static void print_bare_signal(struct table *table, uint32_t signal)
{
	table_begin(table, "<");
	table_text(table, "Ended by ");
	table_fact(table, "", format_signal(signal).text, ".");
	table_end(table);
}

void section_open(struct table *table, const struct ranking *ranking,
		  const struct report_options *options)
{
	const struct entry *entry = ranking->entry;
	struct open_stack *stacks = calloc(entry->open.count + 1, sizeof(*stacks));
	size_t count = 0;

	if (!stacks) {
		table->out_of_memory = true;
		return;
	}
	FOR_EACH_OPEN_STACK(stack, &entry->open)
		if (options->details || stack.scopes->thread.fate == FATE_CUT_OFF ||
		    first_overdue(stack))
			stacks[count++] = stack;
	qsort(stacks, count, sizeof(*stacks), order_stacks);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count &&
		       !compare_fates(&stacks[first].scopes->thread, &stacks[end].scopes->thread))
			end++;
		print_stacks(table, &stacks[first], end - first, options->details);
	}
	if (entry->signal && !count)
		print_bare_signal(table, entry->signal);
	free(stacks);
}

static void put_scope(struct json_writer *json, const struct open_call *scope)
{
	json_begin(json, NULL, "{");
	json_string(json, "name", scope->name);
	json_number(json, "elapsed_ns", scope->elapsed_ns);
	json_number_or_null(json, "usual_ns", scope->usual_ns, scope->usual_ns);
	json_number_or_null(json, "limit_ns", scope->limit_ns, scope->limit_ns);
	json_raw(json, "overdue", open_call_is_overdue(scope) ? "true" : "false");
	json_end(json, "}");
}

static void put_stack(struct json_writer *json, struct open_stack stack)
{
	const struct open_thread *thread = &stack.scopes->thread;

	json_begin(json, NULL, "\n    {");
	if (thread->pid)
		json_number(json, "pid", thread->pid);
	json_number(json, "tid", thread->tid);
	json_string(json, "thread", thread->name);
	json_string(json, "state", fate_names[thread->fate]);
	if (thread->signal)
		json_number(json, "signal", thread->signal);
	if (thread->is_lower_bound)
		json_raw(json, "at_least", "true");
	json_begin(json, "scopes", "[");
	for (size_t i = 0; i < stack.count; i++)
		put_scope(json, &stack.scopes[i]);
	json_end(json, "]");
	json_end(json, "}");
}

void json_open_calls(struct json_writer *json, const struct open_calls *open)
{
	json_begin(json, "open", "[");
	FOR_EACH_OPEN_STACK(stack, open)
		put_stack(json, stack);
	json_end(json, "]");
}
