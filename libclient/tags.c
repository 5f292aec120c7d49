#include "libclient/tags.h"

#include <string.h>

#include "libclient/thread.h"

/* A frame keeps its id when it is popped. */
static bool is_still_pinned(const struct tag *tag, const struct frame *top)
{
	return tag->is_pinned && tag->frame->id == tag->scope && tag->frame->depth <= top->depth;
}

/* The oldest tag that is not pinned gives up its place. */
static struct tag *take_place(struct tags *tags, const struct frame *top)
{
	for (int skipped = 0;; skipped++) {
		uint64_t serial = ++tags->last_serial;
		struct tag *tag = &tags->ring[serial % TAGS_KEPT];

		if (likely(!is_still_pinned(tag, top)) || skipped == TAGS_PINNED) {
			STORE(tag->scope, 0);
			compiler_barrier();
			tag->serial = serial;
			tag->frame = top;
			return tag;
		}
	}
}

/* NULL outside every scope. */
static OUT_OF_LINE struct tag *begin_tag(enum item_type type, size_t length)
{
	struct thread *thread = current_thread;
	const struct frame *top = thread->scopes.top;
	struct tags *tags = &thread->tags;

	if (!top || !top->id)
		return NULL;

	uint32_t pinned = LOAD(tags->pinned_count);

	while (pinned && !is_still_pinned(tags->pinned[pinned - 1], top))
		pinned--;

	struct tag *tag = take_place(tags, top);

	compiler_barrier();
	tag->is_pinned = pinned < TAGS_PINNED;
	if (pinned < TAGS_PINNED)
		tags->pinned[pinned++] = tag;
	compiler_barrier();
	STORE(tags->pinned_count, pinned);
	tag->item.item.type = (uint8_t)type;
	tag->item.item.size = (uint16_t)(sizeof(struct segment_item) + (length + 7) / 8 * 8);
	return tag;
}

/* Until now it held an earlier tag's data, which a longjmp must not give to this scope. */
static void finish_tag(struct tag *tag)
{
	compiler_barrier();
	STORE(tag->scope, tag->frame->id);
}

void cyclestat_tag(const char *text)
{
	size_t length = text ? strnlen(text, SEGMENT_TAG_SIZE - 1) : 0;
	struct tag *tag = length ? begin_tag(ITEM_TEXT, length + 1) : NULL;

	if (tag) {
		/* The padding is kept with it, and must not show an earlier tag. */
		memset(tag->item.text + length / 8 * 8, 0, 8);
		memcpy(tag->item.text, text, length);
		finish_tag(tag);
	}
}

void cyclestat_tag_number(uint64_t number)
{
	struct tag *tag = begin_tag(ITEM_NUMBER, sizeof(number));

	if (tag) {
		tag->item.number = number;
		finish_tag(tag);
	}
}
