/* Who is asking, and which of their threads for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* Numbered as the daemon's PID namespace has them. */
struct asker {
	struct ucred peer; /* who connected, with their effective ids */
	pid_t tid;
};

/* Sets `tid` to the thread of the asker's process that knows itself as `own_tid`, if any does. */
bool asker_find_thread(struct asker *asker, uint32_t own_tid);

/* Whether a message with these credentials came from the asker. */
bool asker_sent(const struct asker *asker, const struct ucred *sender);

/* Whether the asker still has that thread, with the ids that it connected with. */
bool asker_is_unchanged(const struct asker *asker);

/* Whether that user could signal the process, which may have given up privilege since. */
bool asker_may_be_followed(const struct asker *asker);

bool asker_is_in_group(const struct asker *asker, gid_t group);
