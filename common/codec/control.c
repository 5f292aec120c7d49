#include "common/codec/control.h"

#include <stdlib.h>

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
};

void wire_request(struct wire *wire, struct control_request *request)
{
	if (request->type == REQUEST_SUBMIT) {
		wire_entry(wire, &request->entry);
		return;
	}
	wire_u64(wire, &request->run_tag);

	size_t count = wire_below(wire, request->target_count, REQUEST_TARGETS_MAX + 1);

	if (!wire->out) {
		request->targets = (char **)calloc(count + 1, sizeof(char *));
		request->target_count = request->targets ? count : 0;
		wire_allocated(wire, request->targets);
	}
	for (size_t i = 0; i < request->target_count; i++) {
		wire_text(wire, &request->targets[i]);
		wire_require(wire, request->targets[i]);
	}
}

void wire_status(struct wire *wire, struct daemon_status *status)
{
	wire_u64(wire, &status->running);
	wire_u64(wire, &status->exited);
	wire_u64(wire, &status->programs);
	wire_u64(wire, &status->user_processes_max);
	wire_u64(wire, &status->user_programs_max);
	wire_u64(wire, &status->exited_max);
	for (size_t i = 0; i < REFUSAL_COUNT; i++)
		wire_u64(wire, &status->refused[i]);
}

void request_clear(struct control_request *request)
{
	for (size_t i = 0; i < request->target_count; i++)
		free(request->targets[i]);
	free((void *)request->targets);
	entry_clear(&request->entry);
	*request = (struct control_request){ 0 };
}
