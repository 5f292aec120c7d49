#include "common/model/paths.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/saturate.h"

#define SLOTS_MIN 16
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

void paths_clear(struct paths *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		free(paths->items[i].stat);
	free(paths->items);
	free(paths->slots);
	*paths = (struct paths){ 0 };
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * GOLDEN_RATIO;
	return hash ^ hash >> 32;
}

/* The table's address seeds the hash, so that a program cannot choose names that collide. */
static uint32_t *find_slot(const struct paths *paths, uint32_t parent, const char *stat,
			   enum clock_id clock)
{
	uint64_t hash = mix(mix(0, (uintptr_t)paths->slots), parent);

	for (const char *next = stat; *next; next++)
		hash = mix(hash, (uint8_t)*next);
	for (;; hash++) {
		uint32_t *slot = &paths->slots[hash & (paths->slot_count - 1)];
		const struct path *path = *slot ? &paths->items[*slot - 1] : NULL;

		if (!path ||
		    (path->parent == parent && path->clock == clock && !strcmp(path->stat, stat)))
			return slot;
	}
}

uint32_t paths_find(const struct paths *paths, uint32_t parent, const char *stat,
		    enum clock_id clock)
{
	return paths->count ? *find_slot(paths, parent, stat, clock) - 1 : NO_PATH;
}

static void index_path(struct paths *paths, size_t index)
{
	const struct path *path = &paths->items[index];

	*find_slot(paths, path->parent, path->stat, path->clock) = (uint32_t)index + 1;
}

/* Keeps the table at most half full. */
static bool reserve_slot(struct paths *paths)
{
	if (paths->count < paths->slot_count / 2)
		return true;

	size_t slot_count = paths->slot_count ? 2 * paths->slot_count : SLOTS_MIN;
	uint32_t *slots = calloc(slot_count, sizeof(*slots));

	if (!slots)
		return false;
	free(paths->slots);
	paths->slots = slots;
	paths->slot_count = slot_count;
	for (size_t i = 0; i < paths->count; i++)
		index_path(paths, i);
	return true;
}

static uint32_t append(struct paths *paths, const struct path *path)
{
	struct path *items = array_extend(paths->items, paths->count, &paths->room, sizeof(*items));

	if (!items)
		return NO_PATH;
	paths->items = items;
	items[paths->count] = *path;
	if (!reserve_slot(paths) || !(items[paths->count].stat = strdup(path->stat)))
		return NO_PATH;
	index_path(paths, paths->count);
	return (uint32_t)paths->count++;
}

uint32_t paths_add(struct paths *paths, const struct path *path)
{
	uint32_t index = paths_find(paths, path->parent, path->stat, path->clock);

	if (index == NO_PATH)
		return append(paths, path);

	uint64_t *numbers = paths->items[index].numbers;

	for (size_t i = 0; i < PATH_TOTAL_COUNT; i++)
		numbers[i] = saturating_add(numbers[i], path->numbers[i]);
	return index;
}

int paths_merge(struct paths *into, const struct paths *from)
{
	uint32_t *places = calloc(from->count + 1, sizeof(*places));
	bool whole = places;

	for (size_t i = 0; whole && i < from->count; i++) {
		struct path path = from->items[i];

		if (path.parent != NO_PATH)
			path.parent = places[path.parent];
		places[i] = paths_add(into, &path);
		whole = places[i] != NO_PATH;
	}
	free(places);
	return whole ? 0 : -ENOMEM;
}

int paths_subtract(struct paths *paths, const struct paths *earlier)
{
	uint32_t *places = calloc(earlier->count + 1, sizeof(*places));

	if (!places)
		return -ENOMEM;
	for (size_t i = 0; i < earlier->count; i++) {
		const struct path *path = &earlier->items[i];
		uint32_t parent = path->parent == NO_PATH ? NO_PATH : places[path->parent];
		bool orphaned = parent == NO_PATH && path->parent != NO_PATH;

		places[i] = orphaned ? NO_PATH : paths_find(paths, parent, path->stat, path->clock);
		for (size_t n = 0; places[i] != NO_PATH && n < PATH_TOTAL_COUNT; n++) {
			uint64_t *number = &paths->items[places[i]].numbers[n];

			*number = saturating_sub(*number, path->numbers[n]);
		}
	}
	free(places);
	return 0;
}
