/* Asking the daemon for this thread's counters, and taking what it grants. */
#pragma once

#include "common/abi/message.h"
#include "libclient/clocks.h"

struct grant {
	struct message_grant message;
	struct attachments attachments;
	enum cause refusal; /* why there is no message; it is zeroed then */
};

/* Waits for the answer. The process lock is not held, so that other threads may ask too. */
void grant_ask(struct grant *grant, const struct message_ask *ask, uint64_t deadline_ns);

/* For these, the process lock is held. Each takes over all of the descriptors. */

/* Chooses the clock, and notes whatever was asked for and cannot be had. */
void grant_take_all(struct grant *grant, struct clocks *clocks, struct counter *events);

/* For a thread that has its clock. The clocks' guard is held. */
void grant_take_watch(struct grant *grant, struct clocks *clocks);

void grant_give_back(struct clocks *clocks, struct counter *events);
