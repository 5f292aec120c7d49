/*
 * What gives way at the limits. Prometheus gets the sum of a program's totals and its listed
 * processes, and takes any fall in that for a restart. So a stat's figures stay or go all together:
 * a program that is full keeps adding to the stats that it has, and all others are drops.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"
#include "daemon/collector/totals.h"

#define OVERFLOW_NAME "(other programs)"

static int order_by_program(const struct record *a, const struct record *b)
{
	return entry_compare_program(&a->identity, &b->identity);
}

static bool same_program(const struct record *a, const struct record *b)
{
	return !order_by_program(a, b) && record_is_one_off(a) == record_is_one_off(b);
}

/* A program has a total for each PID namespace and unfinished run. Start with *place at 0. */
static struct record *next_total(const struct record_list *totals, const struct record *like,
				 size_t *place)
{
	*place = *place ?: record_list_place(totals, like, order_by_program);
	while (*place < totals->count && !order_by_program(totals->records[*place], like))
		if (same_program(totals->records[(*place)++], like))
			return totals->records[*place - 1];
	return NULL;
}

static size_t count_totals(const struct store *store, const struct record *like)
{
	size_t count = 0, place = 0;

	while (next_total(&store->lists[RECORD_TOTAL], like, &place))
		count++;
	return count;
}

static size_t count_processes(const struct store *store, const struct record *like)
{
	size_t count = 0;

	for (size_t state = RECORD_RUNNING; state <= RECORD_EXITED; state++)
		for (size_t i = 0; i < store->lists[state].count; i++)
			count += same_program(store->lists[state].records[i], like);
	return count;
}

static bool is_full(const struct record_list *totals, const struct record *like)
{
	size_t place = 0;

	for (const struct record *total; (total = next_total(totals, like, &place));)
		if (total->origin.is_full)
			return true;
	return false;
}

int totals_list_full(const struct store *store, struct record_list *full)
{
	const struct record_list *totals = &store->lists[RECORD_TOTAL];

	for (size_t i = 0; i < totals->count; i++)
		if (is_full(totals, totals->records[i]) &&
		    !record_list_insert(full, full->count, totals->records[i]))
			return -ENOMEM;
	return 0;
}

static int order_stats(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return stat_id_compare(row_stat_id(a), row_stat_id(b)) ?: compare_u64(a->clock, b->clock);
}

/* `kept` has its rows in order. */
static void drop_rows_but(struct entry *entry, const struct entry *kept)
{
	uint64_t *dropped = entry->dropped;
	size_t count = 0;

	for (size_t i = 0; i < entry->row_count; i++) {
		struct row *row = &entry->rows[i];

		if (kept->row_count &&
		    bsearch(row, kept->rows, kept->row_count, sizeof(*row), order_stats)) {
			entry->rows[count++] = *row;
			continue;
		}
		dropped[DROP_LIMIT] = saturating_add(dropped[DROP_LIMIT], row->histogram.count);
		for (size_t reason = 0; reason < DROP_COUNT; reason++)
			dropped[reason] = saturating_add(dropped[reason], row->dropped[reason]);
		row_clear(row);
	}
	if (count < entry->row_count) {
		paths_clear(&entry->paths);
		entry_drop_threads(entry);
	}
	entry->row_count = count;
}

static void drop_all(struct addition *addition)
{
	drop_rows_but(&addition->lifetime, &(struct entry){ 0 });
	drop_rows_but(&addition->recent, &(struct entry){ 0 });
}

int totals_restrict(const struct record_list *totals, const struct record *process,
		    struct entry *entry)
{
	struct entry kept = { 0 };
	size_t place = 0;
	int error = 0;

	if (!is_full(totals, process))
		return 0;
	for (const struct record *total; !error && (total = next_total(totals, process, &place));) {
		struct entry part;

		error = entry_unpack(&part, &total->reading) ?: entry_merge(&kept, &part);
		entry_clear(&part);
	}
	if (!error)
		drop_rows_but(entry, &kept);
	entry_clear(&kept);
	return error;
}

static int restrict_addition(struct store *store, const struct record *total,
			     struct addition *addition)
{
	const struct record_list *totals = &store->lists[RECORD_TOTAL];
	size_t rows = addition->lifetime.row_count;
	int error = totals_restrict(totals, total, &addition->lifetime)
			    ?: totals_restrict(totals, total, &addition->recent);

	if (addition->lifetime.row_count < rows)
		store_refuse(store, total->identity.uid, REFUSED_TOTALS);
	return error;
}

static uint64_t size_of(const struct record *total)
{
	return total->reading.size + total->recent.size;
}

static bool has_room(uint64_t users, uint64_t everyones, uint64_t more, uint64_t limit)
{
	return !more ||
	       (users + more <= limit && everyones + more <= saturating_mul(limit, TOTALS_SHARES));
}

static bool has_place(struct store *store, const struct record *total)
{
	const struct usage *user = store_user(store, total->identity.uid);

	return user && has_room(user->records[RECORD_TOTAL], store->all.records[RECORD_TOTAL], 1,
				store->settings->user_programs);
}

bool total_fits(struct store *store, const struct record *total, const struct record *old,
		enum allowance allowance)
{
	const struct usage *user = store_user(store, total->identity.uid);
	uint64_t growth = saturating_sub(size_of(total), old ? size_of(old) : 0);
	uint64_t limit = saturating_mul(store->settings->user_total_bytes,
					allowance == ALLOW_TWICE_THE_BYTES ? 2 : 1);

	if (allowance == ALLOW_ANYTHING)
		return true;
	if (!user || (!old && allowance == ALLOW_NOTHING && !has_place(store, total)))
		return false;
	if (old && growth && size_of(total) > limit / 2 && allowance != ALLOW_TWICE_THE_BYTES)
		return false;
	return has_room(user->bytes[RECORD_TOTAL], store->all.bytes[RECORD_TOTAL], growth, limit);
}

/* A program's common total is of no namespace and no run. */
static bool is_common(const struct record *total)
{
	return !total->origin.pid_namespace && !total->origin.run_tag;
}

static int add_to_common(struct store *store, const struct record *like,
			 const struct addition *addition, bool as_overflow)
{
	struct record *common =
		as_overflow ? record_of_program(like, OVERFLOW_NAME, NULL)
			    : record_of_program(like, like->identity.name, like->identity.service);

	if (!common)
		return -ENOMEM;
	common->origin.run_tag = common->origin.pid_namespace = 0;
	common->origin.is_full &= !as_overflow;

	int error = total_replace(store, common, addition, ALLOW_ANYTHING);

	record_unref(common);
	return error;
}

static int add_to_overflow(struct store *store, const struct record *like,
			   struct addition *addition)
{
	store_refuse(store, like->identity.uid, REFUSED_TOTALS);
	drop_all(addition);
	return add_to_common(store, like, addition, true);
}

static bool may_displace(const struct store *store, const struct record *total,
			 const struct record *other)
{
	return other->identity.uid == total->identity.uid &&
	       strcmp(other->identity.name, OVERFLOW_NAME) != 0 &&
	       (record_is_one_off(other) || !record_is_one_off(total)) &&
	       !(is_common(other) && count_totals(store, other) > 1) &&
	       !count_processes(store, other);
}

static bool is_staler(const struct record *a, const struct record *b)
{
	if (record_is_one_off(a) != record_is_one_off(b))
		return record_is_one_off(a);
	return a->origin.ended_ns < b->origin.ended_ns;
}

/*
 * Makes room for `total` at the cost of the same user's total that ended longest ago. One-off jobs
 * go first, and never push out a service. Only a program's last total is dropped.
 */
static bool displace_stalest(struct store *store, const struct record *total)
{
	const struct record_list *totals = &store->lists[RECORD_TOTAL];
	struct addition figures = { 0 };
	struct record *stalest = NULL;

	/* One huge program must not push out all the others. */
	if (size_of(total) > store->settings->user_total_bytes / 2 &&
	    (store_find(store, total) || has_place(store, total)))
		return false;
	for (size_t i = 0; i < totals->count; i++) {
		struct record *other = totals->records[i];

		if ((!stalest || is_staler(other, stalest)) && may_displace(store, total, other))
			stalest = other;
	}
	if (!stalest)
		return false;

	int error = total_take_out(store, stalest, &figures);

	if (!error && count_totals(store, stalest))
		error = add_to_common(store, stalest, &figures, false);
	else if (!error)
		error = add_to_overflow(store, stalest, &figures);
	record_unref(stalest);
	addition_clear(&figures);
	return !error;
}

/* Turns every stat of the program into drops, in one total. */
static int give_up(struct store *store, const struct record *like, struct addition *addition)
{
	const struct record_list *totals = &store->lists[RECORD_TOTAL];
	int error = 0;

	store_refuse(store, like->identity.uid, REFUSED_TOTALS);
	drop_all(addition);
	for (struct record *old; !error && (old = next_total(totals, like, &(size_t){ 0 }));) {
		struct addition figures = { 0 };

		error = total_take_out(store, old, &figures);
		drop_all(&figures);
		error = error ?: entry_merge(&addition->lifetime, &figures.lifetime);
		if (!error && figures.recent.name)
			error = addition->recent.name
					? entry_merge(&addition->recent, &figures.recent)
					: entry_copy(&addition->recent, &figures.recent);
		addition_clear(&figures);
		record_unref(old);
	}
	return error ?: add_to_common(store, like, addition, false);
}

/* For a program with other figures, which these must not leave. */
static int overdraw(struct store *store, struct record *total, struct addition *addition)
{
	if (!store_find(store, total))
		total->origin.run_tag = total->origin.pid_namespace = 0;

	int error = total_replace(store, total, addition, ALLOW_ANOTHER_TOTAL);

	if (error != -EDQUOT)
		return error;

	struct record *first = next_total(&store->lists[RECORD_TOTAL], total, &(size_t){ 0 });

	total->origin.is_full = true;
	if (first)
		first->origin.is_full = true;
	error = restrict_addition(store, total, addition)
			?: total_replace(store, total, addition, ALLOW_TWICE_THE_BYTES);
	return error == -EDQUOT ? give_up(store, total, addition) : error;
}

int total_add(struct store *store, struct record *total, struct addition *addition)
{
	int error = restrict_addition(store, total, addition);

	if (error)
		return error;
	do
		error = total_replace(store, total, addition, ALLOW_NOTHING);
	while (error == -EDQUOT && displace_stalest(store, total));
	if (error != -EDQUOT)
		return error;
	if (count_processes(store, total) > 1 || count_totals(store, total))
		return overdraw(store, total, addition);
	return add_to_overflow(store, total, addition);
}
