/*
 * The totals of each program's earlier processes. A total is never changed, only replaced, so a
 * reply that is under way counts each process once.
 */
#include "daemon/collector/totals.h"

#include <errno.h>

#include "common/base/saturate.h"
#include "common/model/slow_ration.h"

void addition_clear(struct addition *addition)
{
	entry_clear(&addition->lifetime);
	entry_clear(&addition->recent);
}

static int unpack_if_any(struct entry *entry, const struct buffer *packed)
{
	*entry = (struct entry){ 0 };
	return packed->size ? entry_unpack(entry, packed) : 0;
}

static int pack_sum(struct buffer *sum, const struct buffer *earlier, const struct entry *more,
		    size_t slow_bytes)
{
	struct entry entry;
	int error = unpack_if_any(&entry, earlier);

	if (!error && more->name)
		error = entry.name ? entry_merge(&entry, more) : entry_copy(&entry, more);
	if (!error && entry.name)
		error = entry_ration_slow_calls(&entry, slow_bytes, NULL, NULL)
				?: entry_pack(&entry, sum);
	entry_clear(&entry);
	return error;
}

/* Slow calls get only what the user's totals leave of the first quarter of their room. */
static size_t room_for_slow_calls(struct store *store, const struct record *total,
				  const struct record *old)
{
	const struct usage *user = store_user(store, total->identity.uid);
	uint64_t others = user ? user->bytes[RECORD_TOTAL] - old->counted_bytes : UINT64_MAX;

	return (size_t)min_u64(saturating_sub(store->settings->user_total_bytes / 4, others) / 2,
			       SLOW_BYTES_OF_TOTAL);
}

int total_replace(struct store *store, struct record *total, const struct addition *addition,
		  enum allowance allowance)
{
	static const struct record none;
	struct record *old = store_find(store, total);
	const struct record *base = old ?: &none;

	buffer_clear(&total->reading);
	buffer_clear(&total->recent);

	/* Only `run` asks for a lifetime's slow calls. */
	size_t slow_bytes = room_for_slow_calls(store, total, base);
	int error =
		pack_sum(&total->reading, &base->reading, &addition->lifetime,
			 total->origin.run_tag ? slow_bytes : 0)
			?: pack_sum(&total->recent, &base->recent, &addition->recent, slow_bytes);

	if (error)
		return error;
	if (!total_fits(store, total, old, allowance))
		return -EDQUOT;
	if (old) {
		total->origin.arrived_ns =
			min_u64(total->origin.arrived_ns, old->origin.arrived_ns);
		total->origin.ended_ns = max_u64(total->origin.ended_ns, old->origin.ended_ns);
		total->origin.is_full |= old->origin.is_full;
		store_remove(store, old);
	}
	return store_add(store, total);
}

int total_take_out(struct store *store, struct record *total, struct addition *figures)
{
	int error = unpack_if_any(&figures->lifetime, &total->reading)
			    ?: unpack_if_any(&figures->recent, &total->recent);

	record_ref(total);
	if (!error)
		store_remove(store, total);
	return error;
}

static struct record *empty_total_like(const struct record *record)
{
	return record_of_program(record, record->identity.name, record->identity.service);
}

int store_fold(struct store *store, struct record *process, bool recent)
{
	struct addition addition = { 0 };
	struct record *total = empty_total_like(process);
	int error = total ? unpack_if_any(&addition.lifetime, &process->reading) : -ENOMEM;

	if (!error && recent)
		error = entry_copy(&addition.recent, &addition.lifetime)
				?: entry_subtract_packed(&addition.recent, &process->baseline);
	error = error ?: total_add(store, total, &addition);
	if (!error)
		store_remove(store, process);
	record_unref(total);
	addition_clear(&addition);
	return error;
}

int store_reset_total(struct store *store, const struct record *like)
{
	struct record *old = store_find(store, like);

	if (!old || !old->recent.size)
		return 0;

	struct record *total = empty_total_like(old);
	int error = total ? pack_sum(&total->reading, &old->reading, &(struct entry){ 0 },
				     SLOW_BYTES_OF_TOTAL)
			  : -ENOMEM;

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
	struct record *untagged = empty_total_like(total);

	if (!untagged)
		return -ENOMEM;
	untagged->origin.run_tag = 0;

	int error = total_take_out(store, total, &figures)
			    ?: total_replace(store, untagged, &figures, ALLOW_ANYTHING);

	record_unref(untagged);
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
