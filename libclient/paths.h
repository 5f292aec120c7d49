/* Writing one thread's tree of call paths. */
#pragma once

#include "libclient/registry.h"

/* Open addressing. A table that is outgrown stays, as a signal may have interrupted a search. */
struct path_table {
	uint64_t mask;
	struct segment_path *slots[];
};

/* What only slow calls need of a path. It follows the path's record. */
struct path_notes {
	uint32_t first_child, next_sibling; /* offsets; laps and phases are left out */
	uint64_t base_count, base_sum;	    /* see recent_set_bases() */
	uint64_t parent_id;		    /* the call of its parent that off_cpu is of */
	struct segment_off_cpu off_cpu;
};

/* It passes to a later thread, with the shards. */
struct path_tree {
	struct path_table *table; /* NULL until there is a path */
	uint32_t count;
	uint64_t guard;
	struct {
		struct segment_path path;
		struct path_notes notes;
	} unseen; /* takes the calls that no path can be made for */
};

static inline struct path_notes *path_notes(struct segment_path *path)
{
	return (struct path_notes *)(path + 1);
}

static inline bool path_is_child(const struct segment_path *path, uint32_t parent_key)
{
	return !((path->key ^ parent_key) >> PATH_KEY_SHIFT);
}

ALWAYS_INLINE struct segment_path **path_slot(struct path_table *table, uint32_t key,
					      struct segment_path **found)
{
	for (uint64_t place = key * UINT64_C(0x9e3779b97f4a7c15) >> 40;; place++) {
		struct segment_path **slot = &table->slots[place & table->mask];

		*found = LOAD(*slot);
		if (unlikely(!*found) || likely((*found)->key == key))
			return slot;
	}
}

/* `parent` is a path's child_key, or 0 for none. NULL if there is no such path yet. */
ALWAYS_INLINE struct segment_path *path_find(const struct path_tree *tree, uint32_t parent,
					     uint32_t index)
{
	struct path_table *table = LOAD(tree->table);
	struct segment_path *path = NULL;

	if (likely(table))
		path_slot(table, parent | index, &path);
	return path;
}

struct frame;
struct thread;

/* Makes it if need be; past the limit, it is the parent's "other" child. Never NULL. */
struct segment_path *path_get(struct thread *thread, const struct frame *parent,
			      const struct cyclestat *stat, bool is_scope);

/* Its shard's guard is held. */
ALWAYS_INLINE void path_add(struct segment_path *path, uint64_t calls, uint64_t time, uint64_t self,
			    uint64_t unwatched)
{
	INCREASE(path->count, calls);
	if (unwatched)
		INCREASE(path->unwatched, unwatched);
	INCREASE(path->sum, time);
	INCREASE(path->self, self);
}

void path_add_off_cpu(struct segment_path *path, const struct off_cpu *off_cpu);
