/* Finding the instructions where a function begins and ends. */
#pragma once

#include "ctl/attach/module.h"

#define BODY_PARTS_MAX 16

enum exit_kind {
	EXIT_RETURN,
	EXIT_LOOP,	/* a jump back to the entry */
	EXIT_TAIL_CALL, /* to `destination` */
	EXIT_SLOT_CALL, /* to wherever the pointer at `destination` leads */
	EXIT_POINTER,	/* a tail call through a register */
};

struct exit {
	enum exit_kind kind;
	struct instruction instruction;
	uint64_t destination;
};

struct body {
	struct instruction entry; /* the first, or a better one to probe that always follows it */
	struct exit *exits;
	size_t exit_count;
	bool has_indirect_jump;
	bool may_leave_unseen; /* by one of those that is not among the exits */
	struct code parts[BODY_PARTS_MAX];
	size_t part_count;
	char refusal[128]; /* why it must not be probed; else empty */
};

/* False if the function is refused. Either way, free the body's exits. */
bool body_trace(struct location start, struct body *body);
