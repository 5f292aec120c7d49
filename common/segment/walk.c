#include "common/segment/walk.h"

#include <errno.h>

size_t segment_used(struct segment_view view)
{
	const struct segment_header *header = view.base;

	return view.size < SEGMENT_HEADER_SIZE ? 0 : ACQUIRE(header->used);
}

struct walk walk_begin(struct segment_view view)
{
	const struct segment_header *header = view.base;
	struct walk walk = { .view = view, .budget = view.size };

	if (view.size < SEGMENT_HEADER_SIZE || LOAD(header->magic) != SEGMENT_MAGIC)
		walk.error = -EBADMSG;
	else if (LOAD(header->version) != SEGMENT_VERSION)
		walk.error = -EPROTONOSUPPORT;
	return walk;
}

static const void *take(struct walk *walk, uint64_t offset, size_t size)
{
	if (offset + size > segment_used(walk->view))
		walk_fail(walk, -EBADMSG);
	if (offset + size > walk->view.size)
		walk_fail(walk, -ERANGE);
	if (size > walk->budget)
		walk_fail(walk, -EBADMSG);
	if (walk->error)
		return NULL;
	walk->budget -= size;
	return (const char *)walk->view.base + offset;
}

const void *walk_bytes(struct walk *walk, uint32_t offset, size_t size)
{
	if (!offset)
		return NULL;
	if (offset % SEGMENT_ALIGNMENT || offset < sizeof(struct segment_header))
		walk_fail(walk, -EBADMSG);
	return take(walk, offset, size);
}

const void *walk_record(struct walk *walk, uint32_t offset, size_t least_size)
{
	const struct segment_record *record = walk_bytes(walk, offset, least_size);

	if (record && LOAD(record->size) < least_size)
		walk_fail(walk, -EBADMSG);
	return walk->error ? NULL : record;
}

const void *walk_tail(struct walk *walk, const struct segment_record *record, size_t size)
{
	uint64_t offset = (uint64_t)((const char *)record - (const char *)walk->view.base);
	uint32_t fields_size = LOAD(record->size);

	if (fields_size % sizeof(uint64_t))
		walk_fail(walk, -EBADMSG);
	return take(walk, offset + fields_size, size);
}
