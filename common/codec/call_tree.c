/* The packed form of a slow call: see docs/control-protocol.md. */
#include "common/codec/call_tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/codec/wire.h"

#define NAME_SLOTS 256

struct packer {
	struct wire wire;
	struct call_tree *tree;
	uint32_t first_with_name[NAME_SLOTS]; /* a scope, or 0, by the hash of its name */
};

void call_tree_clear(struct call_tree *tree)
{
	free(tree->scopes);
	free(tree->tags);
	free(tree->children);
	*tree = (struct call_tree){ 0 };
}

struct call_scope *call_tree_add_scope(struct call_tree *tree)
{
	struct call_scope *scopes =
		array_extend(tree->scopes, tree->scope_count, &tree->scope_room, sizeof(*scopes));

	if (!scopes)
		return NULL;
	tree->scopes = scopes;
	return &scopes[tree->scope_count++];
}

struct call_tag *call_tree_add_tag(struct call_tree *tree)
{
	struct call_tag *tags =
		array_extend(tree->tags, tree->tag_count, &tree->tag_room, sizeof(*tags));

	if (!tags)
		return NULL;
	tree->tags = tags;
	return &tags[tree->tag_count++];
}

struct call_child *call_tree_add_child(struct call_tree *tree)
{
	struct call_child *children = array_extend(tree->children, tree->child_count,
						   &tree->child_room, sizeof(*children));

	if (!children)
		return NULL;
	tree->children = children;
	return &children[tree->child_count++];
}

/* Text goes with its terminator, so that a reader can use it in place. */
static void wire_borrowed_text(struct wire *wire, uint32_t tag, const char **text)
{
	if (wire->out) {
		if (*text)
			wire_put_bytes(wire, tag, *text, strlen(*text) + 1);
		return;
	}

	struct wire span = wire_take_bytes(wire, tag);

	if (span.next && wire_require(wire, span.end > span.next && !span.end[-1]))
		*text = (const char *)span.next;
}

/* An earlier scope of the same name, or 0 if none is at hand. */
static uint32_t find_namesake(struct packer *packer, size_t index)
{
	const struct call_scope *scopes = packer->tree->scopes;
	size_t hash = 0;

	for (const char *next = scopes[index].name; *next; next++)
		hash = hash * 31 + (unsigned char)*next;

	uint32_t *slot = &packer->first_with_name[hash % NAME_SLOTS];

	if (*slot && !strcmp(scopes[*slot].name, scopes[index].name))
		return *slot;
	*slot = (uint32_t)index;
	return 0;
}

static void wire_name(struct packer *packer, size_t index)
{
	struct wire *wire = &packer->wire;
	struct call_scope *scopes = packer->tree->scopes;
	uint32_t namesake =
		wire_below(wire, 1, wire->out ? find_namesake(packer, index) : 0, index);

	if (!namesake)
		wire_borrowed_text(wire, 2, &scopes[index].name);
	else if (!wire->out)
		scopes[index].name = scopes[namesake].name;
	wire_require(wire, scopes[index].name);
}

/* Most scopes are like the call itself, so only the differences from it take room. */
static void wire_scope(struct packer *packer, size_t index)
{
	static const struct call_scope none;
	struct wire *wire = &packer->wire;
	struct call_scope *scope = &packer->tree->scopes[index];
	const struct call_scope *call = index ? packer->tree->scopes : &none;
	uint32_t clock = wire->out ? scope->clock ^ call->clock : 0;

	if (index) {
		wire_name(packer, index);
		scope->depth = 1 + wire_below(wire, 3, scope->depth - 1, scope[-1].depth + 1);
		wire_u64(wire, 4, &scope->start_ns);
	}
	wire_u64(wire, 5, &scope->elapsed_ns);
	wire_u64(wire, 6, &scope->value);
	wire_u32(wire, 7, &clock);
	clock ^= call->clock;
	scope->clock = clock < CLK_COUNT ? (enum clock_id)clock : CLK_NONE;
	wire_bool(wire, 8, &scope->estimated);
	scope->watched = wire_below(wire, 9, scope->watched != call->watched, 2) != call->watched;
	wire_u64(wire, 10, &scope->off_cpu.switches);
	wire_u64(wire, 11, &scope->off_cpu.off_ns);
	wire_u64(wire, 12, &scope->off_cpu.wait_ns);
	wire_u64(wire, 13, &scope->off_cpu.sleep_ns);
	wire_borrowed_text(wire, 14, &scope->syscall);
	wire_bool(wire, 15, &scope->resumed);
}

static void wire_scopes(struct packer *packer, uint32_t tag)
{
	struct wire *wire = &packer->wire;
	struct call_tree *tree = packer->tree;

	for (size_t i = 0; wire_open(wire, tag, i < tree->scope_count); i++) {
		if (wire_require(wire, i < CALL_ITEMS_MAX) &&
		    wire_allocated(wire, wire->out || call_tree_add_scope(tree)))
			wire_scope(packer, i);
		wire_close(wire, tag);
	}
	wire_require(wire, tree->scope_count);
}

static void wire_tags(struct wire *wire, uint32_t tag, struct call_tree *tree)
{
	for (size_t i = 0; wire_open(wire, tag, i < tree->tag_count); i++) {
		struct call_tag *item = wire->out ? &tree->tags[i] : call_tree_add_tag(tree);

		if (!wire_allocated(wire, item) || !item)
			return;
		item->scope = wire_below(wire, 1, item->scope, tree->scope_count);
		wire_borrowed_text(wire, 2, &item->text);
		wire_require(wire, i < CALL_ITEMS_MAX && item->text &&
					   (!i || item[-1].scope <= item->scope));
		wire_close(wire, tag);
	}
}

static void wire_children(struct wire *wire, uint32_t tag, struct call_tree *tree)
{
	for (size_t i = 0; wire_open(wire, tag, i < tree->child_count); i++) {
		struct call_child *child =
			wire->out ? &tree->children[i] : call_tree_add_child(tree);

		if (!wire_allocated(wire, child) || !child)
			return;

		struct path path = { .totals = child->totals };

		wire_borrowed_text(wire, 1, &child->name);
		wire_require(wire, i < CALL_ITEMS_MAX && child->name);
		path.clock = wire_below(wire, 2, child->clock, INT32_MAX);
		child->clock = path.clock < CLK_COUNT ? path.clock : CLK_NONE;
		wire_list(wire, 3, path.numbers, PATH_TOTAL_COUNT);
		child->totals = path.totals;
		wire_close(wire, tag);
	}
}

static int wire_tree(struct wire wire, struct call_tree *tree)
{
	struct packer packer = { wire, tree, { 0 } };

	wire_scopes(&packer, 1);
	wire_tags(&packer.wire, 2, tree);
	wire_u64(&packer.wire, 3, &tree->left_out);
	wire_children(&packer.wire, 4, tree);
	if (!wire.out)
		wire_finish(&packer.wire);
	return packer.wire.error;
}

/* Rounding, and a writer that is hostile, may leave a scope outside its parent. */
static int keep_nested(struct call_tree *tree)
{
	struct {
		uint64_t free_ns, end_ns;
	} *open = calloc(tree->scope_count, sizeof(*open));

	if (!open)
		return -ENOMEM;
	open[0].end_ns = tree->scopes[0].elapsed_ns;
	for (size_t i = 1; i < tree->scope_count; i++) {
		struct call_scope *scope = &tree->scopes[i];
		__auto_type parent = &open[scope->depth - 1];
		uint64_t end_ns = saturating_add(scope->start_ns, scope->elapsed_ns);

		/* On cycles a start may be early. A switch has shown where such a scope ended. */
		if (scope->start_ns < parent->free_ns && scope->off_cpu.switches &&
		    end_ns > parent->free_ns)
			scope->elapsed_ns = end_ns - parent->free_ns;
		scope->start_ns =
			min_u64(max_u64(scope->start_ns, parent->free_ns), parent->end_ns);
		scope->elapsed_ns = min_u64(scope->elapsed_ns, parent->end_ns - scope->start_ns);
		parent[1].free_ns = scope->start_ns;
		parent[1].end_ns = parent->free_ns = scope->start_ns + scope->elapsed_ns;
	}
	free(open);
	return 0;
}

int call_tree_unpack(struct call_tree *tree, const struct slow_call *call)
{
	*tree = (struct call_tree){ 0 };

	int error = wire_tree(wire_reader(call->packed, call->size), tree) ?: keep_nested(tree);

	if (error)
		call_tree_clear(tree);
	return error;
}

struct slow_call *slow_call_new(const uint8_t *packed, size_t size)
{
	struct slow_call *call = malloc(sizeof(*call) + size);

	if (!call)
		return NULL;
	*call = (struct slow_call){ .size = size };
	if (size)
		memcpy(call->packed, packed, size);
	return call;
}

struct slow_call *call_tree_pack(const struct call_tree *tree)
{
	struct buffer packed = { 0 };
	int error = wire_tree((struct wire){ .out = &packed }, (struct call_tree *)tree);
	struct slow_call *call = error ? NULL : slow_call_new(packed.bytes, packed.size);

	if (call) {
		call->value = tree->scopes[0].value;
		call->elapsed_ns = tree->scopes[0].elapsed_ns;
	}
	buffer_clear(&packed);
	return call;
}
