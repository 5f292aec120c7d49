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

const void *walk_record(struct walk *walk, uint32_t offset, size_t size)
{
	if (!offset || walk->error)
		return NULL;

	uint64_t end = (uint64_t)offset + size;

	if (offset % SEGMENT_ALIGNMENT || offset < sizeof(struct segment_header) ||
	    end > segment_used(walk->view))
		walk->error = -EBADMSG;
	else if (end > walk->view.size)
		walk->error = -ERANGE;
	else if (size > walk->budget)
		walk->error = -EBADMSG;
	if (walk->error)
		return NULL;
	walk->budget -= size;
	return (const char *)walk->view.base + offset;
}
