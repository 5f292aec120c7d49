#include "daemon/collector/exited.h"

#include "common/base/saturate.h"
#include "common/clock/timer.h"
#include "daemon/collector/files.h"
#include "daemon/log.h"

void exited_fold(struct collector *collector, struct record *process, bool recent)
{
	record_ref(process);

	int error = store_fold(&collector->store, process, recent);

	if (error) {
		log_error(error, "process %s is missing from its total", process->identity.id);
		store_remove(&collector->store, process);
	}
	files_withdraw(collector, process);
	journal_fold(&collector->journal, process, recent);
	record_unref(process);
}

uint64_t exited_ns_to_expiry(const struct collector *collector)
{
	const struct record *oldest = collector->store.lists[RECORD_EXITED].records[0];
	uint64_t age_ns = collector->settings->exited_seconds * NS_PER_SECOND;

	return saturating_sub(oldest->origin.ended_ns + age_ns, clock_ns(CLOCK_REALTIME));
}

/* The oldest of the user who has the most, so that one user's flood leaves the others' alone. */
static struct record *next_to_fold(const struct collector *collector)
{
	const struct settings *settings = collector->settings;
	const struct record_list *exited = &collector->store.lists[RECORD_EXITED];
	bool too_many = exited->count > settings->exited_count;
	struct record *chosen = NULL;
	uint64_t most = 0;

	if (!exited->count)
		return NULL;
	if (!exited_ns_to_expiry(collector))
		return exited->records[0];
	if (!too_many && collector->store.all.bytes[RECORD_EXITED] <= settings->exited_bytes)
		return NULL;
	for (size_t i = 0; i < exited->count; i++) {
		const struct usage *user = exited->records[i]->user;
		uint64_t share = (too_many ? user->records : user->bytes)[RECORD_EXITED];

		if (share > most) {
			most = share;
			chosen = exited->records[i];
		}
	}
	return chosen;
}

void exited_trim(struct collector *collector)
{
	for (struct record *process; (process = next_to_fold(collector));)
		exited_fold(collector, process, true);
}
