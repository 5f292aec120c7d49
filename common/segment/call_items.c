#include "common/segment/call_items.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/syscall_name.h"
#include "common/segment/path_reader.h"

#define NAME_SLOTS 64

/* A type of item that only the copy has. */
#define LATER_STRETCH UINT8_MAX

struct builder {
	struct call_copy *copy;
	struct call_tree *tree;
	struct segment_view view;
	uint64_t hz;
	size_t scope_count, text_size;
	struct {
		uint32_t stat;
		const char *name;
	} names[NAME_SLOTS];
	int error;
};

union item {
	struct segment_item head;
	struct segment_scope scope;
	struct segment_child child;
	struct segment_tag tag;
};

/* Many items name one stat, so its record comes out of no walk's budget. */
bool stat_text_read(struct segment_view view, uint32_t offset, struct stat_text *stat)
{
	struct walk walk = walk_begin(view);
	const struct segment_stat *record = walk_record(&walk, offset, sizeof(*record));

	if (!record)
		return false;

	size_t name_length = LOAD(record->name_length), unit_length = LOAD(record->unit_length);
	const char *text = walk_tail(&walk, &record->record, name_length + unit_length);

	if (!text)
		return false;
	*(char *)mempcpy(stat->name, text, name_length) = '\0';
	*(char *)mempcpy(stat->unit, text + name_length, unit_length) = '\0';
	stat->layout = (struct layout){ LOAD(record->nbins), LOAD(record->divisor) };
	return true;
}

static bool require(struct builder *builder, bool condition, int error)
{
	if (!condition && !builder->error)
		builder->error = error;
	return condition;
}

static const char *keep_text(struct builder *builder, const char *text)
{
	char *place = builder->copy->text + builder->text_size;
	size_t size = strlen(text) + 1;

	if (!require(builder, size <= sizeof(builder->copy->text) - builder->text_size, -EBADMSG))
		return "";
	builder->text_size += size;
	return memcpy(place, text, size);
}

static const char *name_of(struct builder *builder, uint32_t offset)
{
	__auto_type slot = &builder->names[offset / SEGMENT_ALIGNMENT % NAME_SLOTS];
	struct stat_text stat;

	if (!offset)
		return PATH_OTHER;
	if (slot->stat == offset)
		return slot->name;
	if (!require(builder, stat_text_read(builder->view, offset, &stat), -EBADMSG))
		return "";
	slot->stat = offset;
	return slot->name = keep_text(builder, stat.name);
}

static const char *name_of_syscall(struct builder *builder, uint32_t number)
{
	const char *name = builder->copy->word_size == sizeof(long) ? syscall_name(number) : NULL;
	char text[sizeof("system call 4294967295")];

	if (name)
		return name;
	snprintf(text, sizeof(text), "system call %" PRIu32, number);
	return keep_text(builder, text);
}

/* Fields that a short item lacks read as zero, and those of a later release are skipped. */
static bool next_item(struct builder *builder, size_t *offset, union item *item)
{
	const char *bytes = (const char *)builder->copy->items + *offset;
	size_t left = builder->copy->length - *offset;

	if (builder->error || !left)
		return false;
	memset(item, 0, sizeof(*item));
	memcpy(&item->head, bytes, sizeof(item->head));

	size_t size = item->head.size;

	if (!require(builder, size && size <= left && size % sizeof(uint64_t) == 0, -EBADMSG))
		return false;
	memcpy(item, bytes, size < sizeof(*item) ? size : sizeof(*item));
	*offset += size;
	return true;
}

static int order_scopes(const void *a, const void *b)
{
	const struct segment_scope *first = a, *second = b;

	return compare_u64(first->number, second->number) ?: compare_u64(first->last, second->last) ?: compare_u64(first->start, second->start);
}

/*
 * A scope that was paused has an item for each stretch. This marks the later ones, and moves each
 * past what ran inside the one before.
 */
static void place_stretches(struct segment_scope *scopes, size_t count)
{
	for (size_t i = count; --i;) {
		struct segment_scope stretch = scopes[i];
		size_t place = i;

		if (stretch.number != scopes[i - 1].number)
			continue;
		for (; place + 1 < count && scopes[place + 1].number > stretch.number &&
		       scopes[place + 1].number <= scopes[i - 1].last;
		     place++)
			scopes[place] = scopes[place + 1];
		stretch.item.type = LATER_STRETCH;
		scopes[place] = stretch;
	}
}

static void gather_scopes(struct builder *builder)
{
	struct segment_scope *scopes = builder->copy->scopes;
	union item item;

	for (size_t offset = 0; next_item(builder, &offset, &item);)
		if (item.head.type == ITEM_SCOPE &&
		    require(builder,
			    item.head.size >= BRIEF_SCOPE_SIZE &&
				    !item.scope.number == !builder->scope_count,
			    -EBADMSG))
			scopes[builder->scope_count++] = item.scope;
	if (!require(builder, builder->scope_count && scopes->item.size >= sizeof(*scopes),
		     -EBADMSG))
		return;
	qsort(scopes, builder->scope_count, sizeof(*scopes), order_scopes);
	place_stretches(scopes, builder->scope_count);
}

static enum clock_id clock_of(struct segment_item item)
{
	return item.clock < CLK_COUNT ? (enum clock_id)item.clock : CLK_NONE;
}

static void set_times(struct builder *builder, const struct segment_scope *item,
		      struct call_scope *scope)
{
	const struct call_scope *call = builder->tree->scopes;

	scope->clock = clock_of(item->item);
	scope->value = item->value;
	scope->estimated = clock_counts_cycles(scope->clock);
	scope->start_ns =
		ticks_to_ns(saturating_sub(item->start, builder->copy->scopes->start), builder->hz);
	if (item->item.size < sizeof(*item)) {
		scope->elapsed_ns = scope->estimated
					    ? saturating_round((double)item->value /
							       builder->copy->cycles_per_ns)
					    : ticks_to_ns(item->value, builder->hz);
		scope->watched = call->watched;
		return;
	}
	scope->elapsed_ns = ticks_to_ns(item->elapsed, builder->hz);
	scope->watched = item->watched;
	if (item->watched)
		scope->off_cpu = off_cpu_read(&item->off_cpu);
	if (item->syscall)
		scope->syscall = name_of_syscall(builder, item->syscall - 1);
}

static bool holds(const struct segment_scope *scope, uint32_t number)
{
	return scope->number < number && number <= scope->last;
}

static void add_scopes(struct builder *builder)
{
	struct call_copy *copy = builder->copy;
	struct call_tree *tree = builder->tree;

	tree->left_out = copy->entered;
	for (uint32_t i = 0; !builder->error && i < builder->scope_count; i++) {
		const struct segment_scope *item = &copy->scopes[i];
		struct call_scope *scope = call_tree_add_scope(tree);
		uint32_t parent = i - 1;

		if (!require(builder, scope, -ENOMEM))
			return;
		set_times(builder, item, scope);
		if (!i)
			continue;
		while (parent && !holds(&copy->scopes[parent], item->number))
			parent = copy->parents[parent];
		copy->parents[i] = parent;
		scope->depth = tree->scopes[parent].depth + 1;
		scope->name = name_of(builder, item->item.subject);
		scope->resumed = item->item.type == LATER_STRETCH;
		tree->left_out = saturating_sub(tree->left_out, !scope->resumed);
	}
}

/* The scope of that number or, if it was left out, the innermost that is kept around it. */
static uint32_t scope_at(const struct builder *builder, uint32_t number)
{
	uint32_t holder = 0;

	for (uint32_t i = 0; i < builder->scope_count; i++) {
		if (builder->copy->scopes[i].number == number)
			return i;
		if (holds(&builder->copy->scopes[i], number))
			holder = i;
	}
	return holder;
}

static void add_tag(struct builder *builder, const struct segment_tag *item)
{
	struct call_tree *tree = builder->tree;
	uint32_t scope = scope_at(builder, item->item.subject);
	char text[SEGMENT_TAG_SIZE] = "";

	if (item->item.type == ITEM_TEXT)
		memcpy(text, item->text, sizeof(text) - 1);
	else
		snprintf(text, sizeof(text), "%" PRIu64, item->number);
	if (!require(builder, item->item.size > sizeof(item->item), -EBADMSG) ||
	    !require(builder, call_tree_add_tag(tree), -ENOMEM))
		return;

	struct call_tag *place = &tree->tags[tree->tag_count - 1];

	for (; place > tree->tags && place[-1].scope > scope; place--)
		place[0] = place[-1];
	*place = (struct call_tag){ scope, keep_text(builder, text) };
}

static void add_child(struct builder *builder, const struct segment_child *item)
{
	struct call_child *child = call_tree_add_child(builder->tree);

	if (require(builder, child, -ENOMEM) &&
	    require(builder, item->item.size >= sizeof(*item), -EBADMSG))
		*child = (struct call_child){
			.name = name_of(builder, item->item.subject),
			.clock = clock_of(item->item),
			.totals = { .count = item->count,
				    .sum = item->sum,
				    .unwatched = item->unwatched,
				    .off_cpu = off_cpu_read(&item->off_cpu) },
		};
}

int call_copy_to_tree(struct call_copy *copy, struct segment_view view, uint64_t hz,
		      struct call_tree *tree)
{
	struct builder builder = { .copy = copy, .tree = tree, .view = view, .hz = hz };
	union item item;

	gather_scopes(&builder);
	add_scopes(&builder);
	for (size_t offset = 0; next_item(&builder, &offset, &item);) {
		if (item.head.type == ITEM_TEXT || item.head.type == ITEM_NUMBER)
			add_tag(&builder, &item.tag);
		else if (item.head.type == ITEM_CHILD)
			add_child(&builder, &item.child);
	}
	return builder.error;
}
