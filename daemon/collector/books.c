#include "daemon/collector/books.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/saturate.h"
#include "daemon/log.h"

void books_clear(struct books *books)
{
	for (size_t state = 0; state < RECORD_STATE_COUNT; state++)
		record_list_clear(&books->lists[state]);
	for (size_t i = 0; i < ARRAY_SIZE(books->users); i++) {
		for (struct usage *user; (user = books->users[i]); free(user))
			books->users[i] = user->next;
	}
	*books = (struct books){ .settings = books->settings };
}

struct usage *books_user(struct books *books, uid_t uid)
{
	struct usage **link = &books->users[uid % ARRAY_SIZE(books->users)];

	while (*link && (*link)->uid != uid)
		link = &(*link)->next;
	if (!*link && (*link = calloc(1, sizeof(**link))))
		(*link)->uid = uid;
	return *link;
}

void books_refuse(struct books *books, uid_t uid, enum refusal refusal)
{
	struct usage *user = books_user(books, uid);
	uint64_t count = ++books->all.refused[refusal];

	if (user)
		user->refused[refusal]++;
	if (__builtin_popcountll(count) == 1)
		log_line("%" PRIu64 " %s; the last was of user %u", count, refusal_texts[refusal],
			 uid);
}

static record_order *order_of(enum record_state state)
{
	return state == RECORD_TOTAL ? record_order_totals : record_order_processes;
}

/* Where `like` is or would go. */
static size_t place_in(const struct books *books, enum record_state state,
		       const struct record *like)
{
	const struct record_list *list = &books->lists[state];
	size_t place = 0;

	if (state != RECORD_EXITED)
		return record_list_place(list, like, order_of(state));
	while (place < list->count && record_order_processes(list->records[place], like))
		place++;
	return place;
}

static struct record *find_in(const struct books *books, enum record_state state,
			      const struct record *like)
{
	const struct record_list *list = &books->lists[state];
	size_t place = place_in(books, state, like);

	if (place == list->count || order_of(state)(list->records[place], like))
		return NULL;
	return list->records[place];
}

struct record *books_find(const struct books *books, const struct record *like)
{
	if (like->state == RECORD_TOTAL)
		return find_in(books, RECORD_TOTAL, like);
	return find_in(books, RECORD_RUNNING, like) ?: find_in(books, RECORD_EXITED, like);
}

void books_recount(struct books *books, struct record *record)
{
	uint64_t bytes = record->segment.view.size + record->reading.size + record->baseline.size +
			 record->recent.size;
	uint64_t change = (record->is_listed ? bytes : 0) - record->counted_bytes;

	record->counted_bytes += change;
	record->user->bytes[record->state] += change;
	books->all.bytes[record->state] += change;
}

int books_add(struct books *books, struct record *record)
{
	struct record_list *list = &books->lists[record->state];

	record->user = books_user(books, record->identity.uid);
	if (!record->user ||
	    !record_list_insert(list, place_in(books, record->state, record), record))
		return -ENOMEM;
	record->is_listed = true;
	record->user->records[record->state]++;
	books->all.records[record->state]++;
	books->last_serial = max_u64(books->last_serial, record->origin.serial);
	books_recount(books, record);
	return 0;
}

void books_remove(struct books *books, struct record *record)
{
	record->is_listed = false;
	record->user->records[record->state]--;
	books->all.records[record->state]--;
	books_recount(books, record);
	record_list_remove(&books->lists[record->state], place_in(books, record->state, record));
}
