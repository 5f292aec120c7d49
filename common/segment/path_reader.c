#include "common/segment/path_reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/buffer.h"

/* Those of stats, and an "other" on each of two clocks under each of those and under none. */
#define THREAD_PATHS_MAX (3 * SEGMENT_PATHS_MAX + 2)

struct listed_path {
	const struct segment_path *record;
	uint32_t place; /* in the model; NO_PATH if it is left out */
};

struct off_cpu off_cpu_read(const struct segment_off_cpu *cells)
{
	/* The parts are stored after the whole, so they never exceed it. */
	uint64_t wait_ns = ACQUIRE(cells->wait_ns);
	uint64_t sleep_ns = ACQUIRE(cells->sleep_ns);

	return (struct off_cpu){ LOAD(cells->switches), LOAD(cells->off_ns), wait_ns, sleep_ns };
}

/* Many paths name one stat, so its record does not come out of the walk's budget. */
void path_read_name(struct walk *walk, const struct segment_path *path, char name[UINT8_MAX + 1])
{
	struct walk aside = walk_begin(walk->view);
	const struct segment_stat *stat = walk_record(&aside, LOAD(path->stat), sizeof(*stat));
	size_t length = stat ? LOAD(stat->name_length) : 0;
	const char *text = stat ? walk_tail(&aside, &stat->record, length) : NULL;

	if (text)
		*(char *)mempcpy(name, text, length) = '\0';
	else
		memcpy(name, PATH_OTHER, sizeof(PATH_OTHER));
	walk_fail(walk, aside.error);
}

/* What the writer stores last is read first, so no part exceeds its whole. */
static uint32_t add_path(struct walk *walk, const struct segment_path *record, uint32_t parent,
			 struct paths *into)
{
	char name[UINT8_MAX + 1];
	struct path path = { .parent = parent, .clock = LOAD(record->record.type), .stat = name };
	const struct segment_off_cpu *off_cpu =
		walk_bytes(walk, ACQUIRE(record->off_cpu), sizeof(*off_cpu));

	if (off_cpu)
		path.totals.off_cpu = off_cpu_read(off_cpu);
	path.totals.self = ACQUIRE(record->self);
	path.totals.unwatched = ACQUIRE(record->unwatched);
	path.totals.sum = LOAD(record->sum);
	path.totals.count = LOAD(record->count);
	path_read_name(walk, record, name);
	if (path.clock == CLK_NONE)
		walk_fail(walk, -EBADMSG);
	if (walk->error || path.clock >= CLK_COUNT)
		return NO_PATH;

	uint32_t place = paths_add(into, &path);

	if (place == NO_PATH)
		walk_fail(walk, -ENOMEM);
	return place;
}

/* The newest is first, so path number n is list[count - n]. */
static void add_paths(struct walk *walk, struct listed_path *list, size_t count, struct paths *into)
{
	for (size_t number = 1; number <= count && !walk->error; number++) {
		struct listed_path *path = &list[count - number];
		uint32_t parent = LOAD(path->record->key) >> PATH_KEY_SHIFT;

		if (parent >= number)
			walk_fail(walk, -EBADMSG);
		else if (!parent || list[count - parent].place != NO_PATH)
			path->place = add_path(walk, path->record,
					       parent ? list[count - parent].place : NO_PATH, into);
	}
}

void thread_read_paths(struct walk *walk, const struct segment_thread *thread, struct paths *into)
{
	const struct segment_path *record;
	struct listed_path *list = NULL;
	size_t count = 0, room = 0;

	WALK_LIST(walk, record, thread->paths) {
		struct listed_path *longer = array_extend(list, count, &room, sizeof(*list));

		if (!longer) {
			walk_fail(walk, -ENOMEM);
			break;
		}
		list = longer;
		list[count++] = (struct listed_path){ record, NO_PATH };
		if (count > THREAD_PATHS_MAX)
			walk_fail(walk, -EBADMSG);
	}
	add_paths(walk, list, count, into);
	free(list);
}
