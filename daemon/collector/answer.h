/* What a request does, and what the reply says. It is made a step at a time. */
#pragma once

#include "daemon/collector/recall.h"

/* Zeroed, it is ready for answer_begin(). */
struct answer {
	struct control_request request;
	struct record_list records;	/* those that the request matched when it came */
	struct record_list full_totals; /* as of then too, in a request for lifetime figures */
	size_t done;
	struct recall recall; /* follows them, in a request for history */
	int error;
};

/* The greatest frame that the caller may send. */
uint64_t request_size_max(const struct caller *caller);

/* Takes a whole frame, which may be garbage. */
void answer_begin(struct collector *collector, const struct caller *caller, struct answer *answer,
		  const uint8_t *frame);

/* Deals with one record, or else ends the reply. Gives whether there is more to come. */
bool answer_step(struct collector *collector, const struct caller *caller, struct answer *answer,
		 struct buffer *out);

void answer_clear(struct answer *answer);
