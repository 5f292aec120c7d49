#include "tests/unit/region_reference.h"

#include <assert.h>

static void add(struct expected *totals, uint64_t sum, uint64_t self)
{
	totals->count++;
	totals->sum += sum;
	totals->self += self;
}

static uint32_t child_path(struct reference *reference, uint32_t parent, int stat)
{
	for (uint32_t i = 0; i < reference->path_count; i++)
		if (reference->paths[i].parent == parent && reference->paths[i].stat == stat)
			return i;
	assert(reference->path_count < REFERENCE_PATHS);
	reference->paths[reference->path_count] = (struct expected_path){ parent, stat, { 0 } };
	return reference->path_count++;
}

static uint64_t *innermost_own_ticks(struct reference *reference)
{
	return reference->depth ? &reference->open[reference->depth - 1].own_ticks
				: &reference->unscoped_ticks;
}

void reference_tick(struct reference *reference, uint64_t ticks)
{
	*innermost_own_ticks(reference) += ticks;
	for (int i = 0; i < reference->depth; i++)
		reference->open[i].ticks += ticks;
}

void reference_enter(struct reference *reference, int stat)
{
	int depth = reference->depth;
	uint32_t path = NO_PATH;

	for (int i = 0; i < depth; i++)
		if (reference->paths[reference->open[i].path].stat == stat)
			path = reference->open[i].path;
	if (path == NO_PATH)
		path = child_path(reference, depth ? reference->open[depth - 1].path : NO_PATH,
				  stat);
	assert(depth < REFERENCE_DEPTH);
	reference->open[reference->depth++] = (struct open_scope){ .path = path };
}

void reference_leave(struct reference *reference)
{
	const struct open_scope *scope = &reference->open[--reference->depth];
	struct expected_path *path = &reference->paths[scope->path];
	uint64_t fresh = scope->ticks - scope->counted;

	add(&reference->rows[path->stat], scope->ticks, scope->own_ticks);
	add(&path->totals, fresh, scope->own_ticks);
	reference->time_open[path->stat] += fresh;
	for (int i = 0; i < reference->depth; i++)
		if (reference->open[i].path == scope->path)
			reference->open[i].counted += fresh;
}

void reference_unwind(struct reference *reference, int depth)
{
	while (reference->depth > depth) {
		uint64_t own_ticks = reference->open[--reference->depth].own_ticks;

		*innermost_own_ticks(reference) += own_ticks;
	}
}

void reference_span(struct reference *reference, int stat, uint64_t value)
{
	add(&reference->rows[stat], value, 0);
	reference->time_open[stat] += value;
}

void reference_leaf(struct reference *reference, int stat, uint64_t value, uint64_t self)
{
	add(&reference->rows[stat], value, self);
	add(&reference->paths[child_path(reference, NO_PATH, stat)].totals, self, self);
	reference->time_open[stat] += value;
}
