#include "common/segment/open_reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/clock/timer.h"
#include "common/segment/call_items.h"
#include "common/segment/path_reader.h"

/* No CPU is faster. */
#define CYCLES_HZ_MAX UINT64_C(8000000000)

struct open_path {
	const struct segment_thread *thread;
	const struct segment_path *record;
	uint32_t tid;
	uint32_t number; /* among its thread's paths */
	uint64_t opened_at;
};

struct open_paths {
	struct open_path *items;
	size_t count, room;
	bool is_full;
};

static void append(struct walk *walk, struct open_paths *list, struct open_path path)
{
	if (list->count == OPEN_CALLS_MAX) {
		list->is_full = true;
		return;
	}

	struct open_path *items =
		array_extend(list->items, list->count, &list->room, sizeof(*items));

	if (!items) {
		walk_fail(walk, -ENOMEM);
		return;
	}
	list->items = items;
	items[list->count++] = path;
}

static int order_newest_first(const void *a, const void *b)
{
	return compare_u64(((const struct open_path *)b)->number,
			   ((const struct open_path *)a)->number);
}

/* A start on a cycle counter is a little early, which must not put a scope outside its parent. */
static void start_after_parents(struct open_path *paths, size_t count)
{
	for (size_t i = count; i--;) {
		struct open_path key = { .number = LOAD(paths[i].record->key) >> PATH_KEY_SHIFT };
		const struct open_path *parent =
			bsearch(&key, paths, count, sizeof(key), order_newest_first);

		if (parent)
			paths[i].opened_at = max_u64(paths[i].opened_at, parent->opened_at);
	}
}

static void list_thread(struct walk *walk, const struct segment_thread *thread,
			struct open_paths *list)
{
	const struct segment_path *record;
	uint32_t tid = LOAD(thread->tid), seen = 0;
	size_t first = list->count, end = first;

	if (!tid)
		return;
	WALK_LIST(walk, record, thread->paths) {
		struct open_path path = { thread, record, tid, seen++, ACQUIRE(record->opened_at) };

		if (path.opened_at)
			append(walk, list, path);
	}
	/* The thread runs on. Those that still have the same start were all open at one moment. */
	for (size_t i = first; i < list->count; i++) {
		struct open_path path = list->items[i];

		path.number = seen - path.number;
		if (ACQUIRE(path.record->opened_at) == path.opened_at)
			list->items[end++] = path;
	}
	list->count = end;
	if (end > first)
		start_after_parents(&list->items[first], end - first);
}

/* Parents do not tell the order: recursion is folded, and a thread has a record for each clock. */
static int order_by_thread_and_start(const void *a, const void *b)
{
	const struct open_path *first = a, *second = b;

	return compare_u64(first->tid, second->tid) ?:
		       compare_u64(first->opened_at, second->opened_at) ?:
		       compare_u64(first->number, second->number);
}

static void add_scopes(struct walk *walk, const struct open_paths *list, uint64_t now, uint64_t hz,
		       struct open_calls *open)
{
	for (size_t i = 0; !walk->error && i < list->count; i++) {
		const struct open_path *path = &list->items[i];
		uint32_t clock = LOAD(path->record->record.type);
		bool is_in_cycles = clock < CLK_COUNT && clock_counts_cycles((enum clock_id)clock);
		struct open_call scope = {
			.thread.tid = path->tid,
			.is_outermost = !i || path[-1].tid != path->tid,
			.elapsed_ns = ticks_to_ns(saturating_sub(now, path->opened_at), hz),
			.ended_ns = ticks_to_ns(LOAD(path->record->sum),
						is_in_cycles ? CYCLES_HZ_MAX : hz),
		};

		memcpy(scope.thread.name, path->thread->name, sizeof(scope.thread.name) - 1);
		path_read_name(walk, path->record, scope.name);
		walk_fail(walk, open_calls_add(open, &scope));
	}
}

int segment_read_open(struct segment_view view, const struct clock_facts *facts,
		      struct entry *entry)
{
	struct walk walk = walk_begin(view);
	const struct segment_thread *thread;
	struct open_paths list = { 0 };

	if (walk.error)
		return walk.error;

	bool is_on_timer = !LOAD(walk_header(&walk)->timer_hz);

	if (is_on_timer && !facts->timer_hz)
		return 0;

	/* Before the walk, so that a reader which is held up makes no call look long. */
	uint64_t now = is_on_timer ? timer_read() : clock_ns(CLOCK_MONOTONIC);

	WALK_LIST(&walk, thread, walk_header(&walk)->threads)
		list_thread(&walk, thread, &list);
	if (list.count)
		qsort(list.items, list.count, sizeof(*list.items), order_by_thread_and_start);
	add_scopes(&walk, &list, now, is_on_timer ? facts->timer_hz : NS_PER_SECOND, &entry->open);
	free(list.items);
	if (list.is_full)
		walk_fail(&walk, entry_add_note(entry, "open scopes past the first %d are left out",
						OPEN_CALLS_MAX));
	return walk.error;
}

int segment_open_fingerprint(struct segment_view view, uint64_t *fingerprint)
{
	struct walk walk = walk_begin(view);
	const struct segment_thread *thread;
	const struct segment_path *path;

	*fingerprint = 0;
	if (walk.error)
		return walk.error;
	WALK_LIST(&walk, thread, walk_header(&walk)->threads)
		WALK_LIST(&walk, path, thread->paths)
			*fingerprint += LOAD(path->opened_at);
	return walk.error;
}

bool segment_has_exited(struct segment_view view)
{
	struct walk walk = walk_begin(view);

	return !walk.error && LOAD(walk_header(&walk)->wall_ns);
}
