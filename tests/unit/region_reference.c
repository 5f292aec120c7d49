#include "tests/unit/region_reference.h"

#include <assert.h>

static uint32_t child_path(struct reference *reference, int depth, int stat)
{
	uint32_t parent = depth ? reference->open[depth].path : NO_PATH;

	for (uint32_t i = 0; i < reference->path_count; i++)
		if (reference->paths[i].parent == parent && reference->paths[i].stat == stat)
			return i;
	assert(reference->path_count < REFERENCE_PATHS);
	reference->paths[reference->path_count] = (struct expected_path){ parent, stat, { 0 } };
	return reference->path_count++;
}

void reference_tick(struct reference *reference, uint64_t ticks)
{
	struct open_scope *owner = &reference->open[reference->depth];

	while (owner->is_paused)
		owner--;
	owner->own_ticks += ticks;
	owner->lap_ticks += ticks;
	reference->lap_ticks += ticks;
	for (int i = 1; i <= reference->depth; i++)
		reference->open[i].ticks += reference->open[i].is_paused ? 0 : ticks;
}

void reference_enter(struct reference *reference, int stat)
{
	uint32_t path = NO_PATH;

	for (int i = 1; i <= reference->depth; i++)
		if (reference->paths[reference->open[i].path].stat == stat)
			path = reference->open[i].path;
	if (path == NO_PATH)
		path = child_path(reference, reference->depth, stat);
	assert(reference->depth + 1 < REFERENCE_DEPTH);
	reference->open[++reference->depth] = (struct open_scope){ .path = path };
}

static const struct open_scope *pop(struct reference *reference)
{
	if (reference->lap_depth == reference->depth)
		reference->lap_depth--;
	return &reference->open[reference->depth--];
}

uint32_t reference_pause(struct reference *reference, uint64_t *ticks)
{
	const struct open_scope *scope = pop(reference);
	struct expected_path *path = &reference->paths[scope->path];
	uint64_t fresh = scope->ticks - scope->counted;

	*ticks += scope->ticks;
	reference->rows[path->stat].self += scope->own_ticks;
	reference->time_open[path->stat] += fresh;
	path->totals.sum += fresh;
	path->totals.self += scope->own_ticks;
	for (int i = 1; i <= reference->depth; i++)
		if (reference->open[i].path == scope->path)
			reference->open[i].counted += fresh;
	return scope->path;
}

void reference_end(struct reference *reference, uint32_t path, uint64_t ticks)
{
	struct expected *row = &reference->rows[reference->paths[path].stat];

	reference->paths[path].totals.count++;
	row->count++;
	row->sum += ticks;
}

void reference_leave(struct reference *reference)
{
	uint64_t ticks = 0;
	uint32_t path = reference_pause(reference, &ticks);

	reference_end(reference, path, ticks);
}

void reference_unwind(struct reference *reference, int depth)
{
	while (reference->depth > depth) {
		const struct open_scope *abandoned = pop(reference);

		reference->open[reference->depth].own_ticks += abandoned->own_ticks;
		reference->open[reference->depth].lap_ticks += abandoned->lap_ticks;
	}
}

void reference_span(struct reference *reference, int stat, uint64_t value)
{
	reference->rows[stat].count++;
	reference->rows[stat].sum += value;
	reference->time_open[stat] += value;
}

void reference_leaf(struct reference *reference, int depth, int stat, uint64_t value, uint64_t self)
{
	struct expected *totals = &reference->paths[child_path(reference, depth, stat)].totals;

	reference_span(reference, stat, value);
	reference->rows[stat].self += self;
	reference->open[depth].own_ticks -= self;
	totals->count++;
	totals->sum += self;
	totals->self += self;
}

void reference_lap(struct reference *reference, int stat)
{
	if (reference->has_lap)
		reference_leaf(reference, reference->lap_depth, reference->lap_stat,
			       reference->lap_ticks,
			       reference->open[reference->lap_depth].lap_ticks);
	for (int i = 0; i <= reference->depth; i++)
		reference->open[i].lap_ticks = 0;
	reference->has_lap = stat >= 0;
	reference->lap_stat = stat;
	reference->lap_depth = reference->depth;
	reference->lap_ticks = 0;
}
