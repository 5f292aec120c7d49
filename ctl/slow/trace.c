/*
 * Chrome's trace event JSON. Slow calls may be hours apart, so each has a track of its own and
 * starts at 0, where a viewer shows them side by side.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/report/slow_json.h"
#include "ctl/slow/choice.h"
#include "ctl/slow/explain.h"

struct track {
	struct json_writer *json;
	const struct chosen_call *chosen;
	uint64_t pid, tid;
	struct explanation explanation;
};

static void put_microseconds(struct json_writer *json, const char *key, uint64_t ns)
{
	char text[UINT64_DIGITS + 2];

	snprintf(text, sizeof(text), "%" PRIu64 ".%03" PRIu64, ns / 1000, ns % 1000);
	json_raw(json, key, text);
}

static void begin_event(const struct track *track, const char *phase, const char *name)
{
	json_begin(track->json, NULL, "\n  {");
	json_string(track->json, "ph", phase);
	json_string(track->json, "name", name);
	json_number(track->json, "pid", track->pid);
	json_number(track->json, "tid", track->tid);
}

static void put_label(const struct track *track, const char *kind, const char *label)
{
	begin_event(track, "M", kind);
	json_begin(track->json, "args", "{");
	json_string(track->json, "name", label);
	json_end(track->json, "}");
	json_end(track->json, "}");
}

static void label_track(const struct track *track)
{
	const struct call_tree *tree = &track->explanation.tree;
	char *label;

	if (asprintf(&label, "%s %s%s%s", track->chosen->row->name,
		     format_ns((double)track->chosen->call->elapsed_ns).text,
		     tree->tag_count ? " " : "", tree->tag_count ? tree->tags->text : "") < 0) {
		track->json->out_of_memory = true;
		return;
	}
	put_label(track, "process_name", track->chosen->entry->name ?: "");
	put_label(track, "thread_name", label);
	free(label);
}

static void put_arguments(const struct track *track, size_t index)
{
	const struct call_tree *tree = &track->explanation.tree;
	const struct call_scope *scope = &tree->scopes[index];
	struct json_writer *json = track->json;
	size_t tags = 0;

	json_begin(json, "args", "{");
	if (!index) {
		json_string(json, "why", track->explanation.verdict);
		json_string(json, "until", format_time_of_day(track->chosen->call->time_ns).text);
		json_number(json, "thread", track->chosen->call->tid);
		json_number(json, "left_out", tree->left_out);
	}
	if (scope->estimated)
		json_raw(json, "estimated", "true");
	if (scope->off_cpu.off_ns)
		json_off_cpu(json, &scope->off_cpu, scope->watched);
	if (scope->syscall)
		json_string(json, "syscall", scope->syscall);
	for (size_t i = 0; i < tree->tag_count; i++) {
		if (tree->tags[i].scope != index)
			continue;
		if (!tags++)
			json_begin(json, "tags", "[");
		json_string(json, NULL, tree->tags[i].text);
	}
	if (tags)
		json_end(json, "]");
	json_end(json, "}");
}

/*
 * Viewers add "ts" and "dur" in floating point. So that no rounding can take a scope past the end
 * of its parent or the start of its sibling, each loses a nanosecond for each level of its depth.
 */
static void put_scope(const struct track *track, size_t index)
{
	const struct call_scope *scope = &track->explanation.tree.scopes[index];

	if (index && scope->elapsed_ns <= scope->depth)
		return;
	begin_event(track, "X", index ? scope->name : track->chosen->row->name);
	put_microseconds(track->json, "ts", scope->start_ns);
	put_microseconds(track->json, "dur", scope->elapsed_ns - scope->depth);
	put_arguments(track, index);
	json_end(track->json, "}");
}

static int put_call(struct json_writer *json, const struct chosen_call *chosen, size_t number)
{
	struct track track = { .json = json,
			       .chosen = chosen,
			       .pid = chosen->entry->pid ?: chosen->call->pid,
			       .tid = number };
	struct usual_call usual;
	int error = usual_call_make(&usual, chosen->entry, chosen->row)
			    ?: explain_call(&track.explanation, &usual, chosen->call);

	if (!error)
		label_track(&track);
	for (size_t i = 0; !error && i < track.explanation.tree.scope_count; i++)
		put_scope(&track, i);
	explanation_clear(&track.explanation);
	usual_call_clear(&usual);
	return error;
}

int slow_report_trace(FILE *out, const struct choice *choice)
{
	struct json_writer json = { .out = out };
	int error = 0;

	json_begin(&json, NULL, "{");
	json_string(&json, "displayTimeUnit", "ns");
	json_begin(&json, "traceEvents", "[");
	for (size_t i = 0; !error && i < choice->count && !ferror(out); i++)
		error = put_call(&json, &choice->calls[i], i + 1);
	json_end(&json, "]");
	json_end(&json, "}");
	return json_finish(&json) ?: error;
}
