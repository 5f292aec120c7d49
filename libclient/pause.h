/* What ending a scope needs to know of its pauses. */
#pragma once

#include "libclient/thread.h"

/* A scope that was paused while it was the innermost has no frame. */
static inline bool span_is_set_aside(const struct span *span)
{
	return span->scope && !span->home && !span->extras.has_strayed;
}

/* Pushes a frame for a scope that has lost its own. NULL if there is no memory. */
struct frame *span_reopen(struct thread *thread, struct span *span, uintptr_t sp);

/* If the frame is paused, gives its self time since then to the scope around it. */
void frame_end_pause(struct thread *thread, struct frame *frame, uint64_t now);
