#include "common/segment/call_items.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/syscall_name.h"
#include "common/segment/path_reader.h"

#define NAME_SLOTS 64

/* What a CPU may run at, for scopes that were timed in cycles alone. */
#define CYCLES_PER_NS_MIN 0.25
#define CYCLES_PER_NS_USUAL 3.0
#define CYCLES_PER_NS_MAX 7.0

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
	return compare_u64(((const struct segment_scope *)a)->number,
			   ((const struct segment_scope *)b)->number);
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
	if (require(builder, builder->scope_count && scopes->item.size >= sizeof(*scopes),
		    -EBADMSG))
		qsort(scopes, builder->scope_count, sizeof(*scopes), order_scopes);
}

static enum clock_id clock_of(struct segment_item item)
{
	return item.clock < CLK_COUNT ? (enum clock_id)item.clock : CLK_NONE;
}

/* The rate at which the call itself ran, if it shows one. */
static double cycles_per_ns(const struct call_scope *call)
{
	double rate = (double)call->value / (double)(call_scope_run_ns(call) ?: 1);

	if (!clock_counts_cycles(call->clock) || rate < CYCLES_PER_NS_MIN)
		return CYCLES_PER_NS_USUAL;
	return rate < CYCLES_PER_NS_MAX ? rate : CYCLES_PER_NS_MAX;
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
		scope->elapsed_ns =
			scope->estimated
				? saturating_round((double)item->value / cycles_per_ns(call))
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

/* From a scope outwards, the first that holds the one of that number. */
static uint32_t holder_of(const struct call_copy *copy, uint32_t index, uint32_t number)
{
	while (index && copy->scopes[index].last < number)
		index = copy->parents[index];
	return index;
}

static void add_scopes(struct builder *builder)
{
	struct call_copy *copy = builder->copy;
	struct call_tree *tree = builder->tree;

	for (uint32_t i = 0; !builder->error && i < builder->scope_count; i++) {
		struct call_scope *scope = call_tree_add_scope(tree);

		if (!require(builder, scope, -ENOMEM))
			return;
		set_times(builder, &copy->scopes[i], scope);
		if (!i)
			continue;
		copy->parents[i] = holder_of(copy, i - 1, copy->scopes[i].number);
		scope->depth = tree->scopes[copy->parents[i]].depth + 1;
		scope->name = name_of(builder, copy->scopes[i].item.subject);
	}
	tree->left_out = saturating_sub(copy->entered, builder->scope_count - 1);
}

/* The scope of that number or, if it was left out, the innermost that is kept around it. */
static uint32_t scope_at(const struct builder *builder, uint32_t number)
{
	uint32_t low = 0, high = (uint32_t)builder->scope_count;

	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;

		if (builder->copy->scopes[middle].number <= number)
			low = middle;
		else
			high = middle;
	}
	return holder_of(builder->copy, low, number);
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
