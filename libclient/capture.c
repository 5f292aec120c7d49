#include "libclient/capture.h"

#include <string.h>

#include "libclient/arena.h"
#include "libclient/thread.h"

#define BRIEF_SCOPE_SIZE offsetof(struct segment_scope, elapsed)

struct capture {
	struct thread *thread;
	struct frame *frame;
	char *next, *end;
	uint64_t scopes; /* written so far, without the call's own */
	bool is_full;
};

/* NULL if there is no room. */
static void *reserve(struct capture *capture, size_t size)
{
	capture->is_full |= size > (size_t)(capture->end - capture->next);
	if (capture->is_full)
		return NULL;
	capture->next += size;
	return capture->next - size;
}

/* An item begins with its size. */
static void *add_item(struct capture *capture, const struct segment_item *item)
{
	void *copy = reserve(capture, item->size);

	return copy ? memcpy(copy, item, item->size) : NULL;
}

/* The first tag inside the call that was given after that one; or NULL. */
static const struct tag *next_tag(const struct capture *capture, uint64_t serial)
{
	const struct tag *ring = capture->thread->tags.ring, *next = NULL;

	for (const struct tag *tag = ring; tag < ring + TAGS_KEPT; tag++)
		if (tag->scope >= capture->frame->id && tag->serial > serial &&
		    (!next || tag->serial < next->serial))
			next = tag;
	return next;
}

static void add_tags(struct capture *capture)
{
	for (const struct tag *tag = next_tag(capture, 0); tag;
	     tag = next_tag(capture, tag->serial)) {
		struct segment_item *copy = add_item(capture, &tag->item.item);

		if (copy)
			copy->subject = (uint32_t)(tag->scope - capture->frame->id);
	}
}

static void add_children(struct capture *capture, bool watched)
{
	for (uint32_t offset = path_notes(capture->frame->path)->first_child; offset;) {
		struct segment_path *path = arena_at(offset);
		const struct path_notes *notes = path_notes(path);
		struct segment_child child = {
			.item = { sizeof(child), ITEM_CHILD, (uint8_t)path->record.type,
				  path->stat },
			.count = path->count - notes->base_count,
			.sum = path->sum - notes->base_sum,
		};

		child.unwatched = watched ? 0 : child.count;
		if (notes->parent_id == capture->frame->id)
			child.off_cpu = notes->off_cpu;
		if (child.count)
			add_item(capture, &child.item);
		offset = notes->next_sibling;
	}
}

/* The latest first: a scope ends after those inside it, so none is kept without its parent. */
static void add_long_scopes(struct capture *capture)
{
	const struct recent *recent = &capture->thread->recent;

	for (uint32_t age = 1; age <= RECENT_LONG_SCOPES; age++) {
		const struct long_scope *ended =
			&recent->long_scopes[(recent->long_count - age) % RECENT_LONG_SCOPES];
		struct segment_scope *copy = ended->id > capture->frame->id
						     ? add_item(capture, &ended->scope.item)
						     : NULL;

		if (!copy)
			return;
		copy->number = (uint32_t)(ended->id - capture->frame->id);
		copy->last += copy->number;
		capture->scopes++;
	}
}

static void add_brief_scope(struct capture *capture, const struct recent_scope *ended)
{
	struct segment_scope *scope = reserve(capture, BRIEF_SCOPE_SIZE);

	if (!scope)
		return;
	scope->item = (struct segment_item){ BRIEF_SCOPE_SIZE, ITEM_SCOPE,
					     (uint8_t)ended->path->record.type, ended->path->stat };
	scope->number = (uint32_t)(ended->id - capture->frame->id);
	scope->last = (uint32_t)(ended->last_id - capture->frame->id);
	scope->start = ended->started_at;
	scope->value = ended->value;
	capture->scopes++;
}

/* If the call outran the ring, they begin with a direct child, so that each has its parent. */
static void add_brief_scopes(struct capture *capture)
{
	uint64_t last_id = capture->thread->scopes.last_id;
	uint64_t id = max_u64(capture->frame->id, last_id - RECENT_SCOPES);
	bool has_parent = id == capture->frame->id;

	while (++id <= last_id && !capture->is_full) {
		const struct recent_scope *ended = recent_find(&capture->thread->recent, id);

		if (!ended)
			continue;
		has_parent = has_parent || path_is_child(ended->path, capture->frame->child_key);
		if (has_parent && ended->started_at)
			add_brief_scope(capture, ended);
	}
}

/* What says most comes first, in case there is no room for the rest. */
static struct capture add_items(struct capture capture, const struct segment_scope *own,
				bool with_children)
{
	add_item(&capture, &own->item);
	add_tags(&capture);
	if (with_children && recent_set_bases(capture.thread, capture.frame))
		add_children(&capture, own->watched);
	add_long_scopes(&capture);
	add_brief_scopes(&capture);
	return capture;
}

bool capture_call(struct thread *thread, const struct segment_scope *own,
		  struct segment_call *record, uint32_t room)
{
	char *items = (char *)(record + 1);
	const struct capture empty = { thread, thread->scopes.top, items, items + room, 0, false };
	uint64_t entered = thread->scopes.last_id - empty.frame->id;
	uint32_t sequence = record->sequence | 1;

	STORE(record->sequence, sequence);
	__atomic_thread_fence(__ATOMIC_RELEASE);

	struct capture capture = add_items(empty, own, entered > RECENT_SCOPES);

	if (capture.scopes < entered && entered <= RECENT_SCOPES)
		capture = add_items(empty, own, true);
	record->length = (uint32_t)(capture.next - items);
	record->time_ns = clock_ns(CLOCK_REALTIME);
	record->entered = entered;
	record->tid = thread->tid;
	record->word_size = sizeof(long);
	PUBLISH(record->sequence, sequence + 1);
	return !capture.is_full;
}
