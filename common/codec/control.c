#include "common/codec/control.h"

#include <stdlib.h>

#define ERRNO_BOUND 4096

const char *const refusal_texts[REFUSAL_COUNT] = {
	[REFUSED_UNSEALED] = "segments refused: not a sealed memfd",
	[REFUSED_MALFORMED] = "segments refused: malformed",
	[REFUSED_VERSION] = "segments refused: from a newer libcyclestat",
	[REFUSED_PROCESSES] = "processes refused: too many (user-processes)",
	[REFUSED_MEMORY] = "segments refused: too much memory (user-segment-bytes)",
	[REFUSED_TOTALS] =
		"totals dropped: too many or too large (user-programs, user-total-bytes)",
	[REFUSED_CONNECTIONS] = "requests refused: too many at once",
	[REFUSED_FILES] = "files not written: no room (file-bytes, or the file system)",
	[REFUSED_OLD_LIBRARY] =
		"segments refused: from an older libcyclestat; restart or relink the program",
	[REFUSED_HISTORY] =
		"times history was cut short: no room (user-history-bytes, history-bytes)",
};

static void take_targets(struct wire *wire, uint32_t tag, struct control_request *request)
{
	size_t room = 0;
	char *target = NULL;

	for (wire_text(wire, tag, &target); target; wire_text(wire, tag, &target)) {
		char **targets = (char **)array_extend(
			(void *)request->targets, request->target_count, &room, sizeof(char *));

		if (!targets) {
			free(target);
			wire_allocated(wire, false);
			return;
		}
		request->targets = targets;
		targets[request->target_count++] = target;
		wire_require(wire, request->target_count <= REQUEST_TARGETS_MAX);
	}
}

void wire_request(struct wire *wire, struct control_request *request)
{
	wire_u64(wire, 1, &request->run_tag);
	if (!wire->out)
		take_targets(wire, 2, request);
	for (size_t i = 0; wire->out && i < request->target_count; i++)
		wire_text(wire, 2, &request->targets[i]);
	if (request->type == REQUEST_SUBMIT)
		wire_entry(wire, 3, &request->entry);
	wire_bool(wire, 4, &request->one_off);
	wire_bool(wire, 5, &request->by_thread);
	wire_u64(wire, 6, &request->period.start_ns);
	wire_u64(wire, 7, &request->period.end_ns);
	wire_bool(wire, 8, &request->slow_calls);
	wire_finish(wire);
}

void wire_status(struct wire *wire, struct daemon_status *status)
{
	wire_u64(wire, 1, &status->running);
	wire_u64(wire, 2, &status->exited);
	wire_u64(wire, 3, &status->programs);
	wire_u64(wire, 4, &status->user_processes_max);
	wire_u64(wire, 5, &status->user_programs_max);
	wire_u64(wire, 6, &status->exited_max);
	wire_list(wire, 7, status->refused, REFUSAL_COUNT);
	wire_finish(wire);
}

void wire_period(struct wire *wire, struct period *period)
{
	wire_u64(wire, 1, &period->start_ns);
	wire_u64(wire, 2, &period->end_ns);
}

int entries_unpack(struct snapshot *snapshot, const uint8_t *bytes, size_t size)
{
	struct wire wire = wire_reader(bytes, size);

	while (wire.next < wire.end) {
		struct entry *entry = snapshot_add_entry(snapshot);

		if (wire_allocated(&wire, entry))
			wire_entry(&wire, 1, entry);
	}
	return wire.error;
}

int wire_outcome(struct wire *wire, int error, uint64_t *matched)
{
	error = -(int)wire_below(wire, 1, (size_t)-error, ERRNO_BOUND);
	wire_u64(wire, 2, matched);
	wire_finish(wire);
	return wire->error ?: error;
}

void request_clear(struct control_request *request)
{
	for (size_t i = 0; i < request->target_count; i++)
		free(request->targets[i]);
	free((void *)request->targets);
	entry_clear(&request->entry);
	*request = (struct control_request){ 0 };
}
