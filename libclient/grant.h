/* Choosing a thread's clock, and what it must ask the daemon for. The process lock is held. */
#pragma once

#include "common/abi/message.h"
#include "libclient/clocks.h"

enum grant_state {
	GRANT_IDLE,
	GRANT_WANTED,
	GRANT_ANSWERED,
};

/* Whichever thread receives the answer opens it here, for the thread that asked to take. */
struct grant {
	enum grant_state state;
	struct message_ask ask;
	bool keeps_clock;	     /* it is only for a log, or to replace a counter */
	struct message_grant answer; /* its causes also say what could not be opened here */
	struct switch_log log;
	struct counter cycles;
	struct counter events[EVENTS_MAX];
};

/* The clock that a thread is to have; CLK_NONE if it must ask. */
enum clock_id grant_clock_unasked(void);

void grant_want_all(struct grant *grant, uint32_t tid);

/* Wants a switch log, if nothing else is wanted and the daemon has turned out to give no slots. */
void grant_want_log(struct grant *grant, const struct clocks *clocks);

/* Wants a counter, if nothing else is wanted and the thread's own has stopped. */
void grant_want_counter(struct grant *grant, struct clocks *clocks);

/* Takes the descriptors that it keeps out of `attachments`. */
void grant_receive(struct grant *grant, const struct message_grant *answer,
		   struct attachments *attachments);

/*
 * For the thread that asked: the best clock that the grant allows so far, or `unasked` if it is not
 * about that. Notes whatever was wanted and cannot be had.
 */
enum clock_id grant_choose_clock(struct grant *grant, enum clock_id unasked);

/* Empties an answered grant into a thread on that clock. Gives a bit for each event that came. */
uint8_t grant_take(struct grant *grant, struct clocks *clocks, struct counter *events);

void grant_clear(struct grant *grant);
void grant_give_back(struct clocks *clocks, struct counter *events);
