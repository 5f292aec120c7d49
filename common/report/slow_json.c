#include "common/report/slow_json.h"

#include <errno.h>

#include "common/codec/call_tree.h"

void json_off_cpu(struct json_writer *json, const struct off_cpu *off_cpu, bool watched)
{
	bool split = watched && off_cpu_is_split(off_cpu);

	json_number_or_null(json, "switches", off_cpu->switches, watched);
	json_number_or_null(json, "off_ns", off_cpu->off_ns, watched);
	json_number_or_null(json, "wait_ns", off_cpu->wait_ns, split);
	json_number_or_null(json, "sleep_ns", off_cpu->sleep_ns, split);
}

static void put_times(struct json_writer *json, const struct call_scope *scope)
{
	json_number(json, "value", scope->value);
	json_number(json, "elapsed_ns", scope->elapsed_ns);
	if (scope->estimated)
		json_raw(json, "estimated", "true");
	if (scope->resumed)
		json_raw(json, "resumed", "true");
	json_number_or_null(json, "run_ns", call_scope_run_ns(scope), scope->watched);
	json_off_cpu(json, &scope->off_cpu, scope->watched);
	if (scope->syscall)
		json_string(json, "syscall", scope->syscall);
}

static void put_tags(struct json_writer *json, const struct call_tree *tree, size_t first,
		     size_t end)
{
	json_begin(json, "tags", "[");
	for (size_t i = first; i < end; i++)
		json_string(json, NULL, tree->tags[i].text);
	json_end(json, "]");
}

static void put_inside(struct json_writer *json, const struct call_tree *tree)
{
	json_begin(json, "inside", "[");
	for (size_t i = 0, tag = 0; i < tree->scope_count; i++) {
		const struct call_scope *scope = &tree->scopes[i];
		size_t first_tag = tag;

		while (tag < tree->tag_count && tree->tags[tag].scope == i)
			tag++;
		if (!i)
			continue;
		json_begin(json, NULL, "{");
		json_string(json, "name", scope->name);
		json_number(json, "depth", scope->depth);
		json_number(json, "start_ns", scope->start_ns);
		if (scope->clock != tree->scopes[0].clock)
			json_string(json, "clock", clock_names[scope->clock]);
		put_times(json, scope);
		if (tag > first_tag)
			put_tags(json, tree, first_tag, tag);
		json_end(json, "}");
	}
	json_end(json, "]");
}

static void put_children(struct json_writer *json, const struct call_tree *tree)
{
	json_begin(json, "children", "[");
	for (size_t i = 0; i < tree->child_count; i++) {
		const struct call_child *child = &tree->children[i];
		const struct path_totals *totals = &child->totals;

		json_begin(json, NULL, "{");
		json_string(json, "name", child->name);
		json_string(json, "clock", clock_names[child->clock]);
		json_number(json, "count", totals->count);
		json_number(json, "sum", totals->sum);
		json_off_cpu(json, &totals->off_cpu, totals->unwatched < totals->count);
		json_number(json, "unwatched", totals->unwatched);
		json_end(json, "}");
	}
	json_end(json, "]");
}

static void put_call(struct json_writer *json, const struct slow_call *call,
		     const struct call_tree *tree)
{
	json_begin(json, NULL, "\n      {");
	json_number(json, "time_ns", call->time_ns);
	json_number_or_null(json, "pid", call->pid, call->pid);
	json_number(json, "tid", call->tid);
	put_times(json, tree->scopes);
	put_tags(json, tree, 0, tree->tag_count);
	put_inside(json, tree);
	json_number(json, "left_out", tree->left_out);
	if (tree->child_count)
		put_children(json, tree);
	json_end(json, "}");
}

void json_slow_calls(struct json_writer *json, const struct slow_calls *calls)
{
	json_begin(json, "slow", "[");
	for (size_t i = 0; i < calls->count; i++) {
		struct call_tree tree;
		int error = call_tree_unpack(&tree, calls->items[i]);

		if (!error)
			put_call(json, calls->items[i], &tree);
		json->out_of_memory |= error == -ENOMEM;
		call_tree_clear(&tree);
	}
	json_end(json, "]");
}
