/*
 * The totals of each program's earlier processes. A total is never changed, only replaced, so a
 * reply that is under way counts each process once.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/saturate.h"
#include "daemon/collector/store.h"

#define OVERFLOW_NAME "(other programs)"

/* What is added to a total. An entry without a name adds nothing. */
struct addition {
	struct entry lifetime;
	struct entry recent;
};

static void addition_clear(struct addition *addition)
{
	entry_clear(&addition->lifetime);
	entry_clear(&addition->recent);
}

static int unpack_if_any(struct entry *entry, const struct buffer *packed)
{
	*entry = (struct entry){ 0 };
	return packed->size ? entry_unpack(entry, packed) : 0;
}

static int pack_sum(struct buffer *sum, const struct buffer *earlier, const struct entry *more)
{
	struct entry entry;
	int error = unpack_if_any(&entry, earlier);

	if (!error && more->name && !entry.name)
		error = entry_pack(more, sum);
	else if (!error && more->name)
		error = entry_merge(&entry, more);
	if (!error && entry.name)
		error = entry_pack(&entry, sum);
	entry_clear(&entry);
	return error;
}

static bool has_room(const struct store *store, const struct usage *user, uint64_t programs,
		     uint64_t bytes)
{
	uint64_t programs_max = store->settings->user_programs;
	uint64_t bytes_max = store->settings->user_total_bytes;

	if (programs && (user->records[RECORD_TOTAL] >= programs_max ||
			 store->all.records[RECORD_TOTAL] >= programs_max * TOTALS_SHARES))
		return false;
	return !bytes ||
	       (user->bytes[RECORD_TOTAL] + bytes <= bytes_max &&
		store->all.bytes[RECORD_TOTAL] + bytes <= saturating_mul(bytes_max, TOTALS_SHARES));
}

/* Fills `total` with the listed total's figures plus the addition, and lists it instead. */
static int replace(struct store *store, struct record *total, const struct addition *addition,
		   bool within_limits)
{
	static const struct record none;
	struct record *old = store_find(store, total);
	const struct record *base = old ?: &none;
	const struct usage *user = store_user(store, total->identity.uid);
	int error = user ? 0 : -ENOMEM;

	buffer_clear(&total->reading);
	buffer_clear(&total->recent);
	error = error ?: pack_sum(&total->reading, &base->reading, &addition->lifetime);
	error = error ?: pack_sum(&total->recent, &base->recent, &addition->recent);
	if (error)
		return error;

	uint64_t growth =
		saturating_sub(total->reading.size + total->recent.size, base->counted_bytes);

	if (within_limits && !has_room(store, user, !old, growth))
		return -EDQUOT;
	if (old) {
		total->origin.arrived_ns =
			min_u64(total->origin.arrived_ns, old->origin.arrived_ns);
		total->origin.ended_ns = max_u64(total->origin.ended_ns, old->origin.ended_ns);
		store_remove(store, old);
	}
	return store_add(store, total);
}

static void drop_rows(struct entry *entry)
{
	uint64_t *dropped = entry->dropped;

	while (entry->row_count) {
		struct row *row = &entry->rows[--entry->row_count];

		dropped[DROP_LIMIT] = saturating_add(dropped[DROP_LIMIT], row->histogram.count);
		for (size_t i = 0; i < DROP_COUNT; i++)
			dropped[i] = saturating_add(dropped[i], row->dropped[i]);
		row_clear(row);
	}
}

/* Counts the samples as dropped: in `total` if it is listed, else under OVERFLOW_NAME. */
static int add_as_dropped(struct store *store, struct record *total, struct addition *addition)
{
	store_refuse(store, total->identity.uid, REFUSED_TOTALS);
	drop_rows(&addition->lifetime);
	drop_rows(&addition->recent);
	if (store_find(store, total))
		return replace(store, total, addition, false);

	struct record *overflow = record_of_program(total, OVERFLOW_NAME, NULL);

	if (!overflow)
		return -ENOMEM;
	overflow->origin.run_tag = overflow->origin.pid_namespace = 0;

	int error = replace(store, overflow, addition, false);

	record_unref(overflow);
	return error;
}

/* Unlists a total, whose reference passes to the caller along with its figures. */
static int take_out(struct store *store, struct record *total, struct addition *figures)
{
	int error = unpack_if_any(&figures->lifetime, &total->reading)
			    ?: unpack_if_any(&figures->recent, &total->recent);

	record_ref(total);
	if (!error)
		store_remove(store, total);
	return error;
}

/* Whether a listed process counts towards the same figures, which would fall without it. */
static bool is_in_use(const struct store *store, const struct record *total)
{
	for (size_t state = RECORD_RUNNING; state <= RECORD_EXITED; state++) {
		for (size_t i = 0; i < store->lists[state].count; i++) {
			const struct record *process = store->lists[state].records[i];

			if (!entry_compare_program(&process->identity, &total->identity) &&
			    record_is_one_off(process) == record_is_one_off(total))
				return true;
		}
	}
	return false;
}

static bool may_displace(const struct record *total, const struct record *other)
{
	return other->identity.uid == total->identity.uid && record_order_totals(other, total) &&
	       strcmp(other->identity.name, OVERFLOW_NAME) != 0 &&
	       (record_is_one_off(other) || !record_is_one_off(total));
}

static bool is_staler(const struct record *a, const struct record *b)
{
	if (record_is_one_off(a) != record_is_one_off(b))
		return record_is_one_off(a);
	return a->origin.ended_ns < b->origin.ended_ns;
}

/*
 * Makes room for `total` at the cost of the same user's program that ended longest ago. One-off
 * jobs go first, and never push out a service.
 */
static bool drop_stalest(struct store *store, const struct record *total)
{
	const struct record_list *totals = &store->lists[RECORD_TOTAL];
	struct addition figures = { 0 };
	struct record *stalest = NULL;

	/* One huge program must not push out all the others. */
	if (total->reading.size + total->recent.size > store->settings->user_total_bytes / 2)
		return false;
	for (size_t i = 0; i < totals->count; i++) {
		struct record *other = totals->records[i];

		if (may_displace(total, other) && (!stalest || is_staler(other, stalest)) &&
		    !is_in_use(store, other))
			stalest = other;
	}
	if (!stalest)
		return false;

	int error = take_out(store, stalest, &figures) ?: add_as_dropped(store, stalest, &figures);

	record_unref(stalest);
	addition_clear(&figures);
	return !error;
}

static int add(struct store *store, const struct record *from, uint64_t run_tag,
	       struct addition *addition)
{
	struct record *total = record_of_program(from, from->identity.name, from->identity.service);
	int error = 0;

	if (!total)
		return -ENOMEM;
	total->origin.run_tag = run_tag;
	do
		error = replace(store, total, addition, true);
	while (error == -EDQUOT && drop_stalest(store, total));
	if (error == -EDQUOT)
		error = add_as_dropped(store, total, addition);
	record_unref(total);
	return error;
}

int store_fold(struct store *store, struct record *process, bool recent)
{
	struct addition addition = { 0 };
	int error = unpack_if_any(&addition.lifetime, &process->reading);

	if (!error && recent)
		error = entry_copy(&addition.recent, &addition.lifetime)
				?: entry_subtract_packed(&addition.recent, &process->baseline);
	error = error ?: add(store, process, process->origin.run_tag, &addition);
	if (!error)
		store_remove(store, process);
	addition_clear(&addition);
	return error;
}

int store_reset_total(struct store *store, const struct record *like)
{
	struct record *old = store_find(store, like);

	if (!old || !old->recent.size)
		return 0;

	struct record *total = record_of_program(old, old->identity.name, old->identity.service);
	int error =
		total ? pack_sum(&total->reading, &old->reading, &(struct entry){ 0 }) : -ENOMEM;

	if (!error) {
		store_remove(store, old);
		error = store_add(store, total);
	}
	record_unref(total);
	return error;
}

static int untag_total(struct store *store, struct record *total)
{
	struct addition figures = { 0 };
	int error = take_out(store, total, &figures) ?: add(store, total, 0, &figures);

	record_unref(total);
	addition_clear(&figures);
	return error;
}

static bool is_of_run(const struct record *record, uint64_t run_tag, uid_t uid)
{
	return record->origin.run_tag == run_tag && (uid == NO_USER || record->identity.uid == uid);
}

int store_forget_run(struct store *store, uint64_t run_tag, uid_t uid)
{
	const struct record_list *totals = &store->lists[RECORD_TOTAL];
	int error = 0;

	for (size_t state = RECORD_RUNNING; state <= RECORD_EXITED; state++) {
		for (size_t i = 0; i < store->lists[state].count; i++) {
			struct record *process = store->lists[state].records[i];

			if (is_of_run(process, run_tag, uid)) {
				process->origin.one_off = record_is_one_off(process);
				process->origin.run_tag = 0;
			}
		}
	}
	for (size_t i = 0; run_tag && !error && i < totals->count;) {
		if (is_of_run(totals->records[i++], run_tag, uid)) {
			error = untag_total(store, totals->records[i - 1]);
			i = 0; /* the others have moved */
		}
	}
	return error;
}
