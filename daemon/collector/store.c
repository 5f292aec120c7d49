#include "daemon/collector/store.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "common/base/saturate.h"
#include "daemon/log.h"

void store_clear(struct store *store)
{
	for (size_t state = 0; state < RECORD_STATE_COUNT; state++)
		record_list_clear(&store->lists[state]);
	record_list_clear(&store->series);
	for (size_t i = 0; i < ARRAY_SIZE(store->users); i++) {
		for (struct usage *user; (user = store->users[i]); free(user))
			store->users[i] = user->next;
	}
	*store = (struct store){ .settings = store->settings };
}

struct usage *store_user(struct store *store, uid_t uid)
{
	struct usage **link = &store->users[uid % ARRAY_SIZE(store->users)];

	while (*link && (*link)->uid != uid)
		link = &(*link)->next;
	if (!*link && (*link = calloc(1, sizeof(**link))))
		(*link)->uid = uid;
	return *link;
}

void store_refuse(struct store *store, uid_t uid, enum refusal refusal)
{
	struct usage *user = store_user(store, uid);
	uint64_t count = ++store->all.refused[refusal];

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
static size_t place_in(const struct store *store, enum record_state state,
		       const struct record *like)
{
	const struct record_list *list = &store->lists[state];
	size_t place = 0;

	if (state != RECORD_EXITED)
		return record_list_place(list, like, order_of(state));
	while (place < list->count && record_order_processes(list->records[place], like))
		place++;
	return place;
}

static struct record *find_in(const struct store *store, enum record_state state,
			      const struct record *like)
{
	const struct record_list *list = &store->lists[state];
	size_t place = place_in(store, state, like);

	if (place == list->count || order_of(state)(list->records[place], like))
		return NULL;
	return list->records[place];
}

struct record *store_find(const struct store *store, const struct record *like)
{
	if (like->state == RECORD_TOTAL)
		return find_in(store, RECORD_TOTAL, like);
	return find_in(store, RECORD_RUNNING, like) ?: find_in(store, RECORD_EXITED, like);
}

void store_recount(struct store *store, struct record *record)
{
	uint64_t bytes = record->segment.view.size + record->reading.size + record->baseline.size +
			 record->recent.size + record->cut.reading.size +
			 record->ending.open.count * sizeof(struct open_call);
	uint64_t change = (record->is_listed ? bytes : 0) - record->counted_bytes;

	record->counted_bytes += change;
	record->user->bytes[record->state] += change;
	store->all.bytes[record->state] += change;
}

int store_add(struct store *store, struct record *record)
{
	struct record_list *list = &store->lists[record->state];

	record->user = store_user(store, record->identity.uid);
	if (!record->user ||
	    !record_list_insert(list, place_in(store, record->state, record), record))
		return -ENOMEM;
	record->is_listed = true;
	record->user->records[record->state]++;
	store->all.records[record->state]++;
	store->last_serial = max_u64(store->last_serial, record->origin.serial);
	store_recount(store, record);
	return 0;
}

void store_remove(struct store *store, struct record *record)
{
	record->is_listed = false;
	record->user->records[record->state]--;
	store->all.records[record->state]--;
	store_recount(store, record);
	record_list_remove(&store->lists[record->state], place_in(store, record->state, record));
}
