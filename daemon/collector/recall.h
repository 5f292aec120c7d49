/* The answer to a request for history. */
#pragma once

#include "daemon/collector/caller.h"

/* Zeroed, it is ready for recall_step(). */
struct recall {
	bool has_begun;
	uint64_t earliest_arrival_ns; /* see recall_note_process() */
	struct period covered;
	struct slice_list slices; /* those within it when the reply began */
	size_t done;
};

/* History is kept by program, so this puts its name in the place of a PID or id. 0 or -ENOMEM. */
int recall_name_targets(const struct collector *collector, const struct caller *caller,
			struct control_request *request);

/* A running process that the caller sees shows how long the caller's namespace has existed. */
void recall_note_process(struct recall *recall, const struct record *process);

static inline bool recall_is_done(const struct recall *recall)
{
	return recall->has_begun && recall->done == recall->slices.count;
}

/* Adds a frame to the reply. 0 or a negative errno. */
int recall_step(struct collector *collector, const struct caller *caller,
		const struct control_request *request, struct recall *recall, struct buffer *out);
