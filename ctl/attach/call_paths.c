/* From the BPF program's table of paths to an entry's tree. */
#include <bpf/bpf.h>
#include <errno.h>

#include "common/base/saturate.h"
#include "ctl/attach/memory.h"
#include "ctl/attach/meter.h"

struct probed_path {
	uint32_t depth;
	uint64_t id;
	struct path_key key;
	struct path_sums sums;
	uint32_t index; /* in the tree, or NO_PATH */
};

struct probed_paths {
	struct probed_path *items; /* parents come first */
	size_t count;
};

static int compare_paths(const void *left, const void *right)
{
	const struct probed_path *a = left, *b = right;

	return compare_u64(a->depth, b->depth) ?: compare_u64(a->id, b->id);
}

static struct probed_paths read_table(const struct meter *meter)
{
	int table = bpf_map__fd(meter->bpf->maps.paths);
	struct probed_paths all = { 0 };
	struct path_sums sums;
	struct path_key key;

	for (void *previous = NULL; !bpf_map_get_next_key(table, previous, &key); previous = &key)
		if (!bpf_map_lookup_elem(table, &key, &sums))
			APPEND(all.items, all.count,
			       (struct probed_path){ key.depth, path_id(&key), key, sums,
						     NO_PATH });
	if (all.count)
		qsort(all.items, all.count, sizeof(*all.items), compare_paths);
	return all;
}

static uint32_t parent_of(const struct probed_paths *all, const struct path_key *key)
{
	const struct probed_path wanted = { .depth = key->depth - 1, .id = key->parent };
	const struct probed_path *parent =
		bsearch(&wanted, all->items, all->count, sizeof(*all->items), compare_paths);

	return parent ? parent->index : NO_PATH;
}

static struct path describe(const struct meter *meter, const struct probed_path *probed)
{
	const struct path_sums *sums = &probed->sums;
	bool is_other = probed->key.function == NO_FUNCTION;
	uint64_t self = (int64_t)sums->self < 0 ? 0 : sums->self;

	return (struct path){
		.stat = is_other ? (char *)PATH_OTHER
				 : meter->plan->functions[probed->key.function].name,
		.clock = meter->clock.id,
		.totals = { .count = sums->count,
			    .sum = is_other ? self : max_u64(sums->sum, self),
			    .self = self,
			    .off_cpu = off_cpu_from(sums->off) },
	};
}

int meter_read_paths(const struct meter *meter, struct paths *paths)
{
	struct probed_paths all = read_table(meter);
	int error = 0;

	for (size_t i = 0; !error && i < all.count; i++) {
		struct probed_path *probed = &all.items[i];
		uint32_t function = probed->key.function, parent = parent_of(&all, &probed->key);

		/* It is a decoy's, or its parent was made while the table was being read. */
		if ((function >= meter->plan->function_count && function != NO_FUNCTION) ||
		    (parent == NO_PATH && probed->depth > 1))
			continue;

		struct path path = describe(meter, probed);

		path.parent = parent;
		probed->index = paths_add(paths, &path);
		error = probed->index == NO_PATH ? -ENOMEM : 0;
	}
	free(all.items);
	return error;
}
