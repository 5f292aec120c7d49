#include "libclient/paths.h"

#include "libclient/arena.h"
#include "libclient/shard_lookup.h"

#define FIRST_SLOTS 16

/*
 * The child_key of an "other" path is its parent's with this bit. No path has such a key, so the
 * calls inside one come to path_get(), which gives them the same path.
 */
#define INSIDE_OTHER (1U << 31)

_Static_assert(SEGMENT_PATHS_MAX < INSIDE_OTHER >> PATH_KEY_SHIFT, "a key holds any parent");
_Static_assert(SEGMENT_STATS_MAX + TIMEBASE_COUNT <= 1 << PATH_KEY_SHIFT, "and any stat");

static void insert(struct path_table *table, struct segment_path *path)
{
	struct segment_path *none;

	PUBLISH(*path_slot(table, path->key, &none), path);
}

/* Keeps the table at most half full. */
static bool reserve_slot(struct path_tree *tree)
{
	const struct path_table *old = tree->table;
	size_t old_size = old ? (size_t)old->mask + 1 : 0;
	size_t size = old ? 2 * old_size : FIRST_SLOTS;

	if (tree->count < old_size / 2)
		return true;

	uint32_t offset = arena_allocate(sizeof(*old) + size * sizeof(void *));
	struct path_table *table = arena_at(offset);

	if (!offset)
		return false;
	table->mask = size - 1;
	for (size_t i = 0; i < old_size; i++)
		if (old->slots[i])
			insert(table, old->slots[i]);
	PUBLISH(tree->table, table);
	return true;
}

/* `stat_offset` is 0 for an "other" path. */
static struct segment_path *create(struct thread *thread, uint32_t key, uint32_t stat_offset,
				   enum clock_id clock)
{
	struct path_tree *tree = &thread->paths;
	uint32_t offset = reserve_slot(tree) ? arena_new_record(sizeof(struct segment_path), clock,
								sizeof(struct path_notes))
					     : 0;
	struct segment_path *path = arena_at(offset);

	if (!offset)
		return NULL;
	tree->count++;
	path->key = key;
	path->stat = stat_offset;
	path->child_key = stat_offset ? tree->count << PATH_KEY_SHIFT : key | INSIDE_OTHER;
	path->child_key &= ~0U << PATH_KEY_SHIFT;
	arena_push(&thread->record->paths, offset);
	insert(tree->table, path);
	return path;
}

/* A longjmp may have cut create() short, and numbers must match places in the list. */
static bool take_guard(struct thread *thread)
{
	struct path_tree *tree = &thread->paths;

	if (guard_take(&tree->guard))
		return true;
	if (!guard_take_abandoned(&tree->guard))
		return false;
	tree->count = 0;
	for (uint32_t offset = thread->record->paths; offset; tree->count++)
		offset = ((const struct segment_record *)arena_at(offset))->next;
	return true;
}

/* The child is the thread's newest path. */
static void adopt(const struct thread *thread, struct segment_path *parent,
		  struct segment_path *child)
{
	path_notes(child)->next_sibling = path_notes(parent)->first_child;
	PUBLISH(path_notes(parent)->first_child, thread->record->paths);
}

static struct segment_path *find_or_create(struct thread *thread, const struct frame *outer,
					   const struct cyclestat *stat, bool is_scope)
{
	struct path_tree *tree = &thread->paths;
	uint32_t parent = outer->child_key;
	bool is_other = tree->count >= SEGMENT_PATHS_MAX || parent & INSIDE_OTHER;
	uint32_t index = is_other ? SEGMENT_STATS_MAX + (uint32_t)stat->timebase : stat->index;
	uint32_t stat_offset = is_other ? 0 : stat_record(stat);
	struct segment_path *path;

	parent &= ~INSIDE_OTHER;
	path = path_find(tree, parent, index);
	if (path || (!is_other && !stat_offset) || !take_guard(thread))
		return path;
	/* A signal handler may have made it meanwhile. */
	path = path_find(tree, parent, index);
	if (!path) {
		path = create(thread, parent | index, stat_offset, thread_clock_for(thread, stat));
		if (path && is_scope && parent && parent == outer->child_key)
			adopt(thread, outer->path, path);
	}
	guard_release(&tree->guard);
	return path;
}

struct segment_path *path_get(struct thread *thread, const struct frame *parent,
			      const struct cyclestat *stat, bool is_scope)
{
	struct path_tree *tree = &thread->paths;
	struct segment_path *path = path_find(tree, parent->child_key, stat->index);

	if (!path)
		path = find_or_create(thread, parent, stat, is_scope);
	tree->unseen.path.child_key = INSIDE_OTHER;
	return path ? path : &tree->unseen.path;
}

void path_add_off_cpu(struct segment_path *path, const struct off_cpu *off_cpu)
{
	if (!off_cpu->switches && !off_cpu->off_ns)
		return;
	if (!path->off_cpu)
		PUBLISH(path->off_cpu, arena_allocate(sizeof(struct segment_off_cpu)));
	if (path->off_cpu)
		off_cpu_cells_add(arena_at(path->off_cpu), off_cpu);
}
