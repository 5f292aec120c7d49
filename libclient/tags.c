#include "libclient/tags.h"

#include <string.h>

#include "libclient/thread.h"

/* Half the ring may be held by scopes further out, whose tags must outlast those inside. */
static bool is_held(const struct tag *tag, const struct frame *top)
{
	return tag->frame && tag->frame != top && tag->frame->id == tag->scope;
}

/* NULL outside every scope. */
static OUT_OF_LINE struct segment_tag *add_tag(enum item_type type, size_t length)
{
	struct thread *thread = current_thread;
	const struct frame *top = thread->scopes.top;
	struct tags *tags = &thread->tags;

	if (!top || !top->id)
		return NULL;

	uint64_t serial = ++tags->last_serial;

	for (int i = 0;
	     i < TAGS_KEPT / 2 && unlikely(is_held(&tags->ring[serial % TAGS_KEPT], top)); i++)
		serial = ++tags->last_serial;

	struct tag *tag = &tags->ring[serial % TAGS_KEPT];

	tag->serial = serial;
	tag->scope = top->id;
	tag->frame = top;
	tag->item.item.type = (uint8_t)type;
	tag->item.item.size = (uint16_t)(sizeof(struct segment_item) + (length + 7) / 8 * 8);
	return &tag->item;
}

void cyclestat_tag(const char *text)
{
	size_t length = text ? strnlen(text, SEGMENT_TAG_SIZE - 1) : 0;
	struct segment_tag *tag = length ? add_tag(ITEM_TEXT, length + 1) : NULL;

	if (tag) {
		/* The padding is kept with it, and must not show an earlier tag. */
		memset(tag->text + length / 8 * 8, 0, 8);
		memcpy(tag->text, text, length);
	}
}

void cyclestat_tag_number(uint64_t number)
{
	struct segment_tag *tag = add_tag(ITEM_NUMBER, sizeof(number));

	if (tag)
		tag->number = number;
}
