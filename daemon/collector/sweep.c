#include "daemon/collector/sweep.h"

#include <stdlib.h>

#include "common/base/saturate.h"
#include "common/clock/timer.h"
#include "daemon/collector/exited.h"
#include "daemon/collector/files.h"
#include "daemon/collector/process.h"
#include "daemon/collector/slicer.h"

#define NS_PER_US 1000
#define PERIOD_NS NS_PER_SECOND

/* A short program is gone by then, and needs no files as a running one. */
#define WAKE_DELAY_NS (50 * NS_PER_MS)

/* Up to this many running processes are published in every round, whatever that costs. */
#define PROMPT_PROCESSES 50

/* Anything more gets a 50th of a core, and looking for changes a 200th. */
#define PACE 50
#define SCAN_PACE 200

/* Files give way to history, which cannot wait: the two share a 40th, and files keep a 400th. */
#define SHARED_PACE 40
#define SLOWEST_PACE 400

/* One process with huge files gets at most a tenth. */
#define PROCESS_PACE 10

/* A timer this late means that the daemon was stopped. It catches up with exits in as long. */
#define STALL_NS NS_PER_SECOND

static void arm(struct sweep *sweep, uint64_t when_ns)
{
	sweep->due_ns = max_u64(when_ns, clock_ns(CLOCK_MONOTONIC));
	sd_event_source_set_time(sweep->timer, when_ns / NS_PER_US);
	sd_event_source_set_enabled(sweep->timer, SD_EVENT_ONESHOT);
}

void sweep_wake(struct collector *collector)
{
	struct sweep *sweep = &collector->sweep;

	if (!sweep->is_idle)
		return;
	sweep->is_idle = false;
	arm(sweep, max_u64(clock_ns(CLOCK_MONOTONIC) + WAKE_DELAY_NS, sweep->began_ns + PERIOD_NS));
}

bool sweep_has_kept_watch(const struct collector *collector, uint64_t span_ns)
{
	const struct sweep *sweep = &collector->sweep;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	return now_ns < sweep->due_ns + STALL_NS &&
	       now_ns - sweep->awake_since_ns >= min_u64(span_ns, STALL_NS);
}

/* A call that hangs records nothing, but its files change with time. */
static bool has_news(struct collector *collector, struct record *process, uint64_t now_ns)
{
	struct publication *publication = &process->publication;

	return process_has_changed(collector, process, &publication->fingerprint) ||
	       process_has_moved(process, &publication->open_fingerprint) ||
	       now_ns >= publication->expiry_ns;
}

static void look_for_changes(struct collector *collector)
{
	const struct record_list *running = &collector->store.lists[RECORD_RUNNING];
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	/* Backwards, since each may leave the list. */
	for (size_t i = running->count; i--;) {
		struct record *process = running->records[i];

		if (!process->publication.is_current)
			continue;
		if (has_news(collector, process, now_ns))
			process->publication.is_current = false;
		else
			process_check(collector, process);
	}
}

static int order_last_first(const void *a, const void *b)
{
	return compare_u64((*(struct record *const *)b)->publication.due_ns,
			   (*(struct record *const *)a)->publication.due_ns);
}

static void queue_stale(struct sweep *sweep, const struct record_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct publication *publication = &list->records[i]->publication;

		if (!publication->is_current && publication->due_ns <= sweep->began_ns)
			record_list_insert(&sweep->queue, sweep->queue.count, list->records[i]);
	}
}

static void catch_up_journal(struct collector *collector)
{
	struct sweep *sweep = &collector->sweep;

	if (!journal_lags(&collector->journal) || sweep->began_ns < sweep->journal_due_ns)
		return;

	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	journal_rewrite(&collector->journal);
	sweep->journal_due_ns =
		sweep->began_ns + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) * PACE;
}

static void begin_round(struct collector *collector)
{
	struct sweep *sweep = &collector->sweep;
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	sweep->is_idle = false;
	sweep->spent_ns = 0;
	look_for_changes(collector);
	exited_trim(collector);
	sweep->began_ns = clock_ns(CLOCK_MONOTONIC);
	queue_stale(sweep, &collector->store.lists[RECORD_RUNNING]);
	sweep->is_paced = sweep->queue.count > PROMPT_PROCESSES;
	queue_stale(sweep, &collector->store.lists[RECORD_EXITED]);
	if (sweep->queue.count)
		qsort((void *)sweep->queue.records, sweep->queue.count, sizeof(void *),
		      order_last_first);
	sweep->period_ns =
		max_u64(PERIOD_NS, (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) * SCAN_PACE);
	catch_up_journal(collector);
}

/* Gives what it cost. */
static uint64_t publish(struct collector *collector, struct record *process)
{
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	process_check(collector, process);
	/* The fingerprint comes first, so that what is recorded meanwhile shows as a change. */
	process_has_changed(collector, process, &process->publication.fingerprint);
	process_has_moved(process, &process->publication.open_fingerprint);
	if (process->is_listed)
		process->publication.is_current = !files_publish(collector, process);

	uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;

	process->publication.due_ns = collector->sweep.began_ns + cost_ns * PROCESS_PACE;
	return cost_ns;
}

/* One process at a time, so that requests are answered in between. */
static void publish_next(struct collector *collector)
{
	struct sweep *sweep = &collector->sweep;

	for (bool published = false; !published && sweep->queue.count;) {
		struct record *process = sweep->queue.records[sweep->queue.count - 1];
		bool is_prompt = !sweep->is_paced && process->state == RECORD_RUNNING;

		published = process->is_listed && (is_prompt || sweep->spent_ns < PERIOD_NS / PACE);
		if (published) {
			uint64_t cost_ns = publish(collector, process);

			sweep->spent_ns += is_prompt ? 0 : cost_ns;
		}
		record_list_remove(&sweep->queue, sweep->queue.count - 1);
	}
}

static uint64_t pace(const struct collector *collector)
{
	double left = 1.0 / SHARED_PACE - slicer_load(collector);

	return left > 1.0 / SLOWEST_PACE ? max_u64(PACE, (uint64_t)(1 / left)) : SLOWEST_PACE;
}

static void end_round(struct collector *collector)
{
	struct sweep *sweep = &collector->sweep;
	const struct store *store = &collector->store;
	const struct record_list *exited = &store->lists[RECORD_EXITED];
	bool is_busy = store->lists[RECORD_RUNNING].count || journal_lags(&collector->journal);

	for (size_t i = 0; !is_busy && i < exited->count; i++)
		is_busy = !exited->records[i]->publication.is_current;
	sweep->is_idle = !is_busy;
	if (is_busy) {
		uint64_t debt_ns = sweep->is_paced ? sweep->spent_ns * pace(collector) : 0;

		arm(sweep, sweep->began_ns + max_u64(sweep->period_ns, debt_ns));
	} else if (exited->count) {
		arm(sweep, clock_ns(CLOCK_MONOTONIC) + PERIOD_NS + exited_ns_to_expiry(collector));
	}
}

static int on_timer(sd_event_source *source, uint64_t now, void *context)
{
	struct collector *collector = context;
	struct sweep *sweep = &collector->sweep;

	(void)source;
	(void)now;
	if (clock_ns(CLOCK_MONOTONIC) >= sweep->due_ns + STALL_NS)
		sweep->awake_since_ns = clock_ns(CLOCK_MONOTONIC);
	if (!sweep->queue.count)
		begin_round(collector);
	publish_next(collector);
	if (sweep->queue.count)
		arm(sweep, 0);
	else
		end_round(collector);
	return 0;
}

int sweep_start(struct collector *collector)
{
	collector->sweep.due_ns = collector->sweep.awake_since_ns = clock_ns(CLOCK_MONOTONIC);
	return sd_event_add_time(collector->loop, &collector->sweep.timer, CLOCK_MONOTONIC, 0,
				 NS_PER_MS / NS_PER_US, on_timer, collector);
}

void sweep_stop(struct collector *collector)
{
	sd_event_source_disable_unref(collector->sweep.timer);
	record_list_clear(&collector->sweep.queue);
}
