#include "daemon/collector/recall.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock/timer.h"
#include "daemon/collector/history.h"

static const char *name_of(const struct store *store, const struct caller *caller, char *target)
{
	const struct query query = { .targets = &target, .target_count = 1 };

	for (size_t state = RECORD_RUNNING; state <= RECORD_EXITED; state++) {
		const struct record_list *list = &store->lists[state];

		for (size_t i = list->count; i--;)
			if (caller_sees(caller, list->records[i]) &&
			    caller_names(caller, &query, list->records[i]))
				return list->records[i]->identity.name;
	}
	return target;
}

int recall_name_targets(const struct collector *collector, const struct caller *caller,
			struct control_request *request)
{
	for (size_t i = 0; i < request->target_count; i++) {
		char *name = strdup(name_of(&collector->store, caller, request->targets[i]));

		if (!name)
			return -ENOMEM;
		free(request->targets[i]);
		request->targets[i] = name;
	}
	return 0;
}

void recall_note_process(struct recall *recall, const struct record *process)
{
	if (process->segment.fd >= 0)
		recall->earliest_arrival_ns = min_u64(recall->earliest_arrival_ns ?: UINT64_MAX,
						      process->origin.arrived_ns);
}

/* What was read before the caller's namespace is known to have begun may be another's. */
static uint64_t hidden_until_ns(const struct caller *caller, const struct recall *recall,
				const struct slice_list *list)
{
	uint64_t since_ns =
		min_u64(caller->namespace_since_ns, recall->earliest_arrival_ns ?: UINT64_MAX);

	for (size_t i = list->count; caller->is_contained && i--;)
		if (list->slices[i]->first_read_ns < since_ns)
			return list->slices[i]->period.end_ns;
	return 0;
}

static bool take_slices(struct recall *recall, const struct slice_list *list)
{
	for (size_t i = slice_list_place(list, recall->covered.start_ns);
	     i < list->count && list->slices[i]->period.end_ns <= recall->covered.end_ns; i++)
		if (!slice_list_splice(&recall->slices, recall->slices.count, 0, list->slices[i]))
			return false;
	return true;
}

static int select_slices(struct store *store, const struct caller *caller,
			 const struct control_request *request, struct recall *recall)
{
	const struct query query = { .targets = request->targets,
				     .target_count = request->target_count };
	struct record_list chosen = { 0 };
	uint64_t earliest_ns = 0;
	bool whole = true;

	for (size_t i = 0; whole && i < store->series.count; i++) {
		struct record *series = store->series.records[i];

		if (caller_shares_with(caller, series) && caller_names(caller, &query, series)) {
			earliest_ns = max_u64(earliest_ns,
					      hidden_until_ns(caller, recall, &series->slices));
			whole = record_list_insert(&chosen, chosen.count, series);
		}
	}
	recall->covered = history_cover(store, &chosen, request->period, earliest_ns);
	for (size_t i = 0; whole && i < chosen.count; i++)
		whole = take_slices(recall, &chosen.records[i]->slices);
	record_list_clear(&chosen);
	return whole ? 0 : -ENOMEM;
}

static int begin(struct store *store, const struct caller *caller,
		 const struct control_request *request, struct recall *recall, struct buffer *out)
{
	uint64_t now_ns = clock_ns(CLOCK_REALTIME);

	recall->has_begun = true;
	history_age(store, now_ns);

	int error = select_slices(store, caller, request, recall);
	struct wire wire = frame_begin(out, REPLY_PERIOD);
	struct period *covered = &recall->covered;

	*covered = (struct period){ min_u64(covered->start_ns, now_ns),
				    min_u64(covered->end_ns, now_ns) };
	wire_period(&wire, covered);
	return frame_end(&wire) ?: error;
}

int recall_step(struct collector *collector, const struct caller *caller,
		const struct control_request *request, struct recall *recall, struct buffer *out)
{
	if (!recall->has_begun)
		return begin(&collector->store, caller, request, recall, out);

	struct slice *slice = recall->slices.slices[recall->done];
	struct period period = slice->period;
	struct wire wire = frame_begin(out, REPLY_SLICE);

	/* The last slice is not over yet. */
	if (period.start_ns < recall->covered.end_ns)
		period.end_ns = min_u64(period.end_ns, recall->covered.end_ns);
	wire_period(&wire, &period);
	wire_buffer(&wire, SLICE_FIGURES_TAG, &slice->figures);
	if (request->slow_calls)
		wire_buffer(&wire, SLICE_CALLS_TAG, &slice->calls);
	recall->slices.slices[recall->done++] = NULL;
	slice_unref(slice);
	return frame_end(&wire);
}
