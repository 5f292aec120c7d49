#include "daemon/collector/answer.h"

#include <errno.h>

#include "common/base/saturate.h"
#include "common/model/slow_ration.h"
#include "daemon/collector/admission.h"
#include "daemon/collector/history.h"
#include "daemon/collector/process.h"
#include "daemon/collector/slicer.h"
#include "daemon/collector/sweep.h"
#include "daemon/collector/totals.h"

#define REQUEST_SIZE_MAX (128U << 10)
#define SUBMISSION_SIZE_MAX (64U << 20)

static bool may_submit(const struct caller *caller)
{
	return caller->is_administrator && !caller->is_contained;
}

uint64_t request_size_max(const struct caller *caller)
{
	return may_submit(caller) ? SUBMISSION_SIZE_MAX : REQUEST_SIZE_MAX;
}

static bool matches(const struct caller *caller, const struct control_request *request,
		    const struct record *record)
{
	const struct query query = { .targets = request->targets,
				     .target_count = request->target_count };

	/* Only the run's own processes know the tag, so it stands in for the namespace. */
	if (request->type == REQUEST_RUN)
		return request->run_tag && record->origin.run_tag == request->run_tag &&
		       caller_sees_user(caller, record->identity.uid);
	if (!caller_sees(caller, record))
		return false;
	if (request->type == REQUEST_LIFETIME && record_is_one_off(record) != request->one_off)
		return false;
	if (record->state == RECORD_TOTAL && !record->recent.size &&
	    request->type != REQUEST_LIFETIME)
		return false;
	return caller_names(caller, &query, record);
}

/* Totals come first: a reset must not wipe what is folded into them while it proceeds. */
static int select_records(struct collector *collector, const struct caller *caller,
			  struct answer *answer)
{
	for (size_t state = RECORD_STATE_COUNT; state--;) {
		const struct record_list *list = &collector->store.lists[state];

		for (size_t i = 0; i < list->count; i++)
			if (matches(caller, &answer->request, list->records[i]) &&
			    !record_list_insert(&answer->records, answer->records.count,
						list->records[i]))
				return -ENOMEM;
	}
	return 0;
}

/* The running processes are cut first, so that history reaches the present. */
static int start_history(struct collector *collector, const struct caller *caller,
			 struct answer *answer)
{
	if (!history_is_on(collector->settings))
		return -EOPNOTSUPP;
	return recall_name_targets(collector, caller, &answer->request)
		       ?: select_records(collector, caller, answer);
}

static void update_history(struct collector *collector, struct answer *answer,
			   struct record *record)
{
	recall_note_process(&answer->recall, record);
	if (answer->request.period.end_ns > record->cut.until_ns)
		slicer_cut(collector, record);
}

static int start(struct collector *collector, const struct caller *caller, struct answer *answer)
{
	switch (answer->request.type) {
	case REQUEST_LIFETIME:
		return totals_list_full(&collector->store, &answer->full_totals)
			       ?: select_records(collector, caller, answer);
	case REQUEST_FETCH:
	case REQUEST_RUN:
	case REQUEST_RESET:
		return select_records(collector, caller, answer);
	case REQUEST_HISTORY:
		return start_history(collector, caller, answer);
	case REQUEST_STATUS:
		return 0;
	case REQUEST_SUBMIT:
		return may_submit(caller) ? admit_submission(collector, &answer->request.entry,
							     answer->request.run_tag)
					  : -EPERM;
	default:
		return -EBADMSG;
	}
}

void answer_begin(struct collector *collector, const struct caller *caller, struct answer *answer,
		  const uint8_t *frame)
{
	struct wire wire = frame_open(frame, &answer->request.type);

	wire_request(&wire, &answer->request);
	answer->error = wire.error ?: start(collector, caller, answer);
}

static int put_entry(struct collector *collector, const struct caller *caller,
		     const struct answer *answer, struct record *record, struct buffer *out)
{
	enum view view = answer->request.type == REQUEST_FETCH ? VIEW_RECENT : VIEW_LIFETIME;
	struct entry entry;
	int error = answer->request.by_thread
			    ? process_read_by_thread(collector, record, view, &entry)
			    : process_read(collector, record, view, &entry);

	if (!error && record->state != RECORD_TOTAL)
		error = totals_restrict(&answer->full_totals, record, &entry);
	if (error) {
		entry_clear(&entry);
		return error;
	}
	if (answer->request.slow_calls)
		process_read_slow_calls(collector, record, record->reset_ns, SLOW_BYTES_OF_PROCESS,
					&entry);
	else
		entry_drop_slow_calls(&entry);
	caller_translate(caller, &entry);

	struct wire wire = frame_begin(out, REPLY_ENTRY);

	wire_entry(&wire, REPLY_ENTRY_TAG, &entry);
	entry_clear(&entry);
	return frame_end(&wire);
}

static int put_status(struct collector *collector, const struct caller *caller, struct buffer *out)
{
	struct store *store = &collector->store;
	const struct usage *usage = caller->sees_all_users && !caller->is_contained
					    ? &store->all
					    : store_user(store, caller->uid);
	struct daemon_status status = {
		.user_processes_max =
			min_u64(collector->settings->user_processes, collector->processes_max),
		.user_programs_max = collector->settings->user_programs,
		.exited_max = collector->settings->exited_count,
	};
	uint64_t *const counts[] = { &status.running, &status.exited, &status.programs };

	for (size_t state = 0; state < RECORD_STATE_COUNT; state++)
		for (size_t i = 0; i < store->lists[state].count; i++)
			*counts[state] += caller_sees(caller, store->lists[state].records[i]);
	for (size_t i = 0; usage && i < REFUSAL_COUNT; i++)
		status.refused[i] = usage->refused[i];

	struct wire wire = frame_begin(out, REPLY_STATUS);

	wire_status(&wire, &status);
	return frame_end(&wire);
}

static void forget_run(struct collector *collector, const struct caller *caller, uint64_t run_tag)
{
	uid_t uid = caller->sees_all_users ? NO_USER : caller->uid;

	store_forget_run(&collector->store, run_tag, uid);
	journal_forget_run(&collector->journal, run_tag, uid);
}

static void finish(struct collector *collector, const struct caller *caller, struct answer *answer,
		   struct buffer *out)
{
	uint64_t matched = answer->records.count;

	if (!answer->error && answer->request.type == REQUEST_STATUS)
		answer->error = put_status(collector, caller, out);
	if (!answer->error && answer->request.type == REQUEST_RUN && matched)
		forget_run(collector, caller, answer->request.run_tag);
	if (journal_lags(&collector->journal))
		sweep_wake(collector);

	struct wire wire = frame_begin(out, REPLY_END);

	wire_outcome(&wire, answer->error, &matched);
	frame_end(&wire);
}

bool answer_step(struct collector *collector, const struct caller *caller, struct answer *answer,
		 struct buffer *out)
{
	uint32_t type = answer->request.type;
	bool has_records = answer->done < answer->records.count;

	if (!answer->error && !has_records && type == REQUEST_HISTORY &&
	    !recall_is_done(&answer->recall)) {
		answer->error =
			recall_step(collector, caller, &answer->request, &answer->recall, out);
		return true;
	}
	if (answer->error || !has_records) {
		finish(collector, caller, answer, out);
		return false;
	}

	struct record *record = answer->records.records[answer->done];

	answer->records.records[answer->done++] = NULL;
	process_check(collector, record);
	if (type == REQUEST_RESET)
		answer->error = process_reset(collector, record);
	else if (type == REQUEST_HISTORY)
		update_history(collector, answer, record);
	else
		answer->error = put_entry(collector, caller, answer, record, out);
	record_unref(record);
	return true;
}

void answer_clear(struct answer *answer)
{
	request_clear(&answer->request);
	record_list_clear(&answer->records);
	record_list_clear(&answer->full_totals);
	slice_list_clear(&answer->recall.slices);
	*answer = (struct answer){ 0 };
}
