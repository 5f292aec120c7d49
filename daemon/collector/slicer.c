#include "daemon/collector/slicer.h"

#include <errno.h>
#include <string.h>

#include "common/clock/timer.h"
#include "common/model/slow_ration.h"
#include "daemon/collector/history.h"
#include "daemon/collector/process.h"
#include "daemon/collector/prune.h"
#include "daemon/collector/slice_calls.h"

#define NS_PER_US 1000

/* How long a new process may take to reach the daemon. */
#define ARRIVAL_NS NS_PER_SECOND

/* One user's processes get at most a tenth of a core. Past that, their slices are longer. */
#define USER_PACE 10

/* A round that is later than this part of a slice no longer counts as being at the slice's end. */
#define LATENESS_PARTS 4

/* Requests are answered in between. */
#define TURN_NS (NS_PER_SECOND / 500)

/* The time up to which all that it recorded is in history. */
static uint64_t cut_until_ns(const struct record *process)
{
	uint64_t start_ns = process->identity.start_ns, arrived_ns = process->origin.arrived_ns;

	if (process->cut.until_ns)
		return process->cut.until_ns;
	return start_ns && saturating_sub(arrived_ns, start_ns) > ARRIVAL_NS ? start_ns
									     : arrived_ns;
}

/* Processes are read one after another, and those read in time count as read at a slice's end. */
static uint64_t snap_to_slice(const struct collector *collector, uint64_t now_ns)
{
	uint64_t length_ns = collector->settings->history_slice_ns;

	return now_ns % length_ns < length_ns / LATENESS_PARTS ? round_down(now_ns, length_ns)
							       : now_ns;
}

static uint64_t time_of_cut(const struct collector *collector, const struct record *process)
{
	const struct slicer *slicer = &collector->slicer;
	uint64_t now_ns = clock_ns(CLOCK_REALTIME);
	uint64_t round_ns =
		slicer->queue.count ? slicer->round_ns : snap_to_slice(collector, now_ns);

	return cut_until_ns(process) < round_ns ? round_ns : now_ns;
}

/* Leaves what came after the last cut, as a part of its program's figures. */
static int subtract_cut(const struct record *process, struct entry *entry, uint64_t time_ns)
{
	int error = entry_subtract_packed(entry, &process->cut.reading);

	entry_drop_threads(entry);
	memset(entry->id, 0, sizeof(entry->id));
	entry->pid = entry->ns_pid = 0;
	entry->running = process->state == RECORD_RUNNING;
	entry->processes = 0; /* a sum over slices would count one many times */
	if (process->cut.until_ns)
		entry->wall_ns =
			min_u64(entry->wall_ns, saturating_sub(time_ns, process->cut.until_ns));
	return error ?: entry_prune(entry);
}

/* The system's clock may have been set back since the last cut. */
static struct slice *make_slice(const struct collector *collector, const struct record *process,
				const struct entry *news, uint64_t time_ns)
{
	uint64_t length_ns = collector->settings->history_slice_ns;
	uint64_t start_ns = round_down(min_u64(cut_until_ns(process), time_ns), length_ns);
	struct slice *slice = slice_new();

	if (!slice || entry_pack(news, &slice->figures)) {
		slice_unref(slice);
		return NULL;
	}
	slice->period =
		(struct period){ start_ns, round_up(max_u64(time_ns, start_ns + 1), length_ns) };
	slice->first_read_ns = clock_ns(CLOCK_REALTIME);
	slice->size_when_compact = slice->figures.size;
	return slice;
}

/* Uses up the reading. Gives in `added` what it added, if anything, for the caller to log. */
static int add_news(struct collector *collector, struct record *process, struct entry *reading,
		    uint64_t time_ns, struct slice **added)
{
	struct buffer calls = { 0 };
	struct slice *slice = NULL;
	/* The system's clock may have been set back. */
	uint64_t latest_ns = min_u64(process->cut.latest_call_ns, clock_ns(CLOCK_REALTIME));

	process_read_slow_calls(collector, process, latest_ns, SLOW_BYTES_OF_SLICE, reading);

	int error = slice_calls_take(reading, &calls, &latest_ns)
			    ?: subtract_cut(process, reading, time_ns);

	if (!error && !entry_is_idle(reading) &&
	    !(slice = make_slice(collector, process, reading, time_ns)))
		error = -ENOMEM;
	if (!slice) {
		buffer_clear(&calls);
		return error;
	}
	slice->calls = calls;
	error = history_add(&collector->store, process, slice);
	if (error) {
		slice_unref(slice);
		return error;
	}
	process->cut.latest_call_ns = latest_ns;
	*added = slice;
	return 0;
}

static void put(struct collector *collector, struct record *process, struct slice *slice)
{
	struct store *store = &collector->store;
	uint64_t now_ns = clock_ns(CLOCK_REALTIME);

	store_recount(store, process);
	journal_put_with_slice(&collector->journal, process, slice);
	if (!slice)
		return;
	slice_unref(slice);
	/* Nothing wakes the daemon just for this. */
	if (now_ns - store->history_aged_ns >=
	    history_length_above(store->settings, store->settings->history_slice_ns + 1))
		history_age(store, now_ns);
	history_trim(store, process->user, now_ns);
}

/* After a failure nothing has changed, and the next cut covers a longer time. */
static int cut(struct collector *collector, struct record *process, bool has_changed)
{
	uint64_t time_ns = time_of_cut(collector, process);
	struct entry reading = { 0 };
	struct buffer packed = { 0 };
	struct slice *slice = NULL;
	int error = 0;

	if (has_changed) {
		error = process_peek(collector, process, &reading) ?: entry_pack(&reading, &packed);
		error = error ?: add_news(collector, process, &reading, time_ns, &slice);
		entry_clear(&reading);
	}
	if (!error)
		process->cut.until_ns = time_ns;
	if (slice) {
		buffer_clear(&process->cut.reading);
		process->cut.reading = packed;
		put(collector, process, slice);
		return 0;
	}
	buffer_clear(&packed);
	if (!error)
		journal_idle(&collector->journal, process);
	return error;
}

void slicer_cut(struct collector *collector, struct record *process)
{
	if (!history_is_on(collector->settings) || !process->is_listed ||
	    process->state != RECORD_RUNNING || record_is_awaited(process))
		return;

	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	/* The fingerprint comes first, so that what is recorded meanwhile shows as a change. */
	uint64_t fingerprint = process->cut.fingerprint;
	bool has_changed = process_has_changed(collector, process, &fingerprint);

	if (!cut(collector, process, has_changed || process->origin.submitted))
		process->cut.fingerprint = fingerprint;
	process->cut.cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

void slicer_put_exited(struct collector *collector, struct record *process, bool is_whole)
{
	struct entry reading = { 0 };
	struct slice *slice = NULL;

	if (is_whole && history_is_on(collector->settings)) {
		uint64_t time_ns = time_of_cut(collector, process);

		/* Its own reading now says how much of it is in history. */
		if (!process_peek(collector, process, &reading) &&
		    !add_news(collector, process, &reading, time_ns, &slice)) {
			buffer_clear(&process->cut.reading);
			process->cut = (struct cut){ .until_ns = time_ns };
		}
	}
	entry_clear(&reading);
	put(collector, process, slice);
}

int slicer_resume(const struct collector *collector, struct record *process)
{
	const struct buffer *last = &process->reading;

	if (!history_is_on(collector->settings) || process->cut.reading.size || !last->size)
		return 0;
	return buffer_append(&process->cut.reading, last->bytes, last->size) ? 0 : -ENOMEM;
}

double slicer_load(const struct collector *collector)
{
	const struct record_list *running = &collector->store.lists[RECORD_RUNNING];
	uint64_t cost_ns = 0, measured = 0;

	for (size_t i = 0; i < running->count; i++) {
		cost_ns += running->records[i]->cut.cost_ns;
		measured += running->records[i]->cut.cost_ns != 0;
	}
	if (!measured)
		return 0;
	return (double)cost_ns / (double)measured * (double)running->count /
	       (double)collector->settings->history_slice_ns;
}

static void begin_round(struct collector *collector)
{
	const struct record_list *running = &collector->store.lists[RECORD_RUNNING];
	struct slicer *slicer = &collector->slicer;

	slicer->round_ns = snap_to_slice(collector, clock_ns(CLOCK_REALTIME));
	for (size_t i = 0; i < running->count; i++)
		running->records[i]->user->cut_cost_ns = 0;
	for (size_t i = 0; i < running->count; i++)
		running->records[i]->user->cut_cost_ns += running->records[i]->cut.cost_ns;
	for (size_t i = 0; i < running->count; i++) {
		struct record *process = running->records[i];
		uint64_t length_ns = history_length_above(collector->settings,
							  process->user->cut_cost_ns * USER_PACE);

		if (round_down(cut_until_ns(process), length_ns) !=
		    round_down(slicer->round_ns, length_ns))
			record_list_insert(&slicer->queue, slicer->queue.count, process);
	}
}

/* The timer is monotonic, so that setting the system's clock cannot put it off. */
static void arm(struct slicer *slicer, uint64_t delay_ns)
{
	sd_event_source_set_time(slicer->timer,
				 (clock_ns(CLOCK_MONOTONIC) + delay_ns) / NS_PER_US + !!delay_ns);
	sd_event_source_set_enabled(slicer->timer, SD_EVENT_ONESHOT);
	slicer->is_armed = true;
}

void slicer_wake(struct collector *collector)
{
	uint64_t length_ns = collector->settings->history_slice_ns;

	if (history_is_on(collector->settings) && !collector->slicer.is_armed &&
	    collector->store.lists[RECORD_RUNNING].count)
		arm(&collector->slicer, length_ns - clock_ns(CLOCK_REALTIME) % length_ns);
}

static int on_timer(sd_event_source *source, uint64_t now, void *context)
{
	struct collector *collector = context;
	struct record_list *queue = &collector->slicer.queue;
	uint64_t until_ns = clock_ns(CLOCK_MONOTONIC) + TURN_NS;

	(void)source;
	(void)now;
	collector->slicer.is_armed = false;
	if (!queue->count)
		begin_round(collector);
	while (queue->count && clock_ns(CLOCK_MONOTONIC) < until_ns) {
		struct record *process = queue->records[queue->count - 1];

		/* A request may have cut it meanwhile. */
		if (process->cut.until_ns != collector->slicer.round_ns)
			slicer_cut(collector, process);
		record_list_remove(queue, queue->count - 1);
	}
	if (queue->count)
		arm(&collector->slicer, 0);
	else
		slicer_wake(collector);
	return 0;
}

int slicer_start(struct collector *collector)
{
	int result = sd_event_add_time(collector->loop, &collector->slicer.timer, CLOCK_MONOTONIC,
				       UINT64_MAX, NS_PER_MS / NS_PER_US, on_timer, collector);

	if (result >= 0)
		slicer_wake(collector);
	return result;
}

void slicer_stop(struct collector *collector)
{
	sd_event_source_disable_unref(collector->slicer.timer);
	record_list_clear(&collector->slicer.queue);
}
