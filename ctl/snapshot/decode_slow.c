/* A stat's slow calls. Each tree borrows the JSON's strings until it is packed. */
#include <errno.h>
#include <string.h>

#include "common/base/text.h"
#include "common/codec/call_tree.h"
#include "ctl/snapshot/members.h"

static const char *borrow(struct decoder *decoder, const struct json_value *string, const char *key)
{
	if (!string)
		return NULL;
	if (string->type != JSON_STRING || strlen(string->text) != string->number) {
		decoder_complain(decoder, key, "is not text without a NUL");
		return "";
	}
	text_unescape(string->text);
	return string->text;
}

static const char *borrow_name(struct decoder *decoder, const struct json_value *object)
{
	if (!json_member(object, "name"))
		decoder_complain(decoder, "name", "is missing in a slow call");
	return borrow(decoder, json_member(object, "name"), "name");
}

/* A clock that only a later release knows is none. */
static enum clock_id decode_clock(struct decoder *decoder, const struct json_value *object,
				  enum clock_id usual)
{
	int clock = member_choice(decoder, object, "clock", clock_names, CLK_COUNT);

	if (!json_member(object, "clock"))
		return usual;
	return clock < 0 ? CLK_NONE : (enum clock_id)clock;
}

/* Gives whether a list's new element can be filled in. */
static bool was_added(struct decoder *decoder, const void *element, size_t count, const char *key)
{
	if (!element)
		decoder->status = -ENOMEM;
	else if (count > CALL_ITEMS_MAX)
		decoder_complain(decoder, key, "is too long for a slow call");
	return element && !decoder->status;
}

static struct call_scope *add_scope(struct decoder *decoder, const struct json_value *object,
				    struct call_tree *tree, enum clock_id clock)
{
	struct call_scope *scope = call_tree_add_scope(tree);

	if (!was_added(decoder, scope, tree->scope_count, "inside"))
		return NULL;
	scope->clock = clock;
	scope->value = member_number(decoder, object, "value");
	scope->elapsed_ns = member_number(decoder, object, "elapsed_ns");
	scope->estimated = member_flag(decoder, object, "estimated");
	scope->resumed = member_flag(decoder, object, "resumed");
	scope->off_cpu = decode_off_cpu(decoder, object);
	scope->watched = complete_off_cpu(object, &scope->off_cpu);
	scope->syscall = borrow(decoder, json_member(object, "syscall"), "syscall");
	return scope;
}

/* Adds them to the tree's last scope. */
static void add_tags(struct decoder *decoder, const struct json_value *object,
		     struct call_tree *tree)
{
	const struct json_value *tags = member_of_type(decoder, object, "tags", JSON_ARRAY);

	FOR_EACH_CHILD(string, tags) {
		struct call_tag *tag = call_tree_add_tag(tree);

		/* Half may turn out to be repeats. */
		if (!was_added(decoder, tag, tree->tag_count / 2, "tags"))
			return;
		tag->scope = (uint32_t)tree->scope_count - 1;
		tag->text = borrow(decoder, string, "tags");
	}
}

/* A call's list ends with the tags of the scopes inside it, which were read again with those. */
static void drop_repeated_tags(struct call_tree *tree, size_t listed)
{
	size_t inner = tree->tag_count - listed;

	if (!inner || inner > listed)
		return;
	for (size_t i = listed; i < tree->tag_count; i++)
		if (strcmp(tree->tags[i].text, tree->tags[i - inner].text) != 0)
			return;
	memmove(&tree->tags[listed - inner], &tree->tags[listed], inner * sizeof(*tree->tags));
	tree->tag_count = listed;
}

static void add_inside(struct decoder *decoder, const struct json_value *call,
		       struct call_tree *tree)
{
	const struct json_value *inside = member_of_type(decoder, call, "inside", JSON_ARRAY);
	size_t listed = tree->tag_count;

	FOR_EACH_CHILD(object, inside) {
		enum clock_id clock = decode_clock(decoder, object, tree->scopes[0].clock);
		struct call_scope *scope = add_scope(decoder, object, tree, clock);

		if (!scope)
			return;
		scope->name = borrow_name(decoder, object);
		scope->depth = member_number32(decoder, object, "depth");
		scope->start_ns = member_number(decoder, object, "start_ns");
		if (!scope->depth || scope->depth > scope[-1].depth + 1)
			decoder_complain(decoder, "depth",
					 "does not follow from that of the scope before");
		add_tags(decoder, object, tree);
	}
	if (!decoder->status)
		drop_repeated_tags(tree, listed);
	if (tree->tag_count > CALL_ITEMS_MAX)
		decoder_complain(decoder, "tags", "is too long for a slow call");
}

static void add_children(struct decoder *decoder, const struct json_value *call,
			 struct call_tree *tree, enum clock_id clock)
{
	const struct json_value *children = member_of_type(decoder, call, "children", JSON_ARRAY);

	FOR_EACH_CHILD(object, children) {
		struct call_child *child = call_tree_add_child(tree);

		if (!was_added(decoder, child, tree->child_count, "children"))
			return;
		child->name = borrow_name(decoder, object);
		child->clock = decode_clock(decoder, object, clock);
		child->totals = decode_path_totals(decoder, object);
	}
}

static void add_call(struct decoder *decoder, const struct json_value *object,
		     const struct call_tree *tree, struct slow_calls *calls)
{
	struct slow_call *call = call_tree_pack(tree);

	if (call) {
		call->time_ns = member_number(decoder, object, "time_ns");
		call->pid = member_number32(decoder, object, "pid");
		call->tid = member_number32(decoder, object, "tid");
	}
	if (!call || slow_calls_add(calls, call))
		decoder->status = -ENOMEM;
}

void decode_slow_calls(struct decoder *decoder, const struct json_value *calls, struct row *row)
{
	FOR_EACH_CHILD(object, calls) {
		struct call_tree tree = { .left_out = member_number(decoder, object, "left_out") };

		if (object->type != JSON_OBJECT)
			decoder_complain(decoder, "slow", "is not a list of objects");
		if (add_scope(decoder, object, &tree, row->clock)) {
			add_tags(decoder, object, &tree);
			add_inside(decoder, object, &tree);
			add_children(decoder, object, &tree, row->clock);
		}
		if (!decoder->status)
			add_call(decoder, object, &tree, &row->slow);
		call_tree_clear(&tree);
	}
}
