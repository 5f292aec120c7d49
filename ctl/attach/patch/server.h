/* Gives the patcher, in each of the command's processes, the plans for the files that it loads. */
#pragma once

#include "common/clock/timer.h"
#include "ctl/attach/patch/planner.h"
#include "ctl/recorder.h"

enum verdict {
	VERDICT_NONE, /* no process has asked yet */
	VERDICT_RUN,
	/* With these, the command was ended before it ran any code of its own. */
	VERDICT_LISTED,
	VERDICT_NO_MATCH,
	VERDICT_NO_DAEMON,
	VERDICT_REFUSED, /* a function that was named cannot be patched */
};

/* Set the planner's request and the next four, and zero the rest. */
struct server {
	struct planner planner;
	struct recorder *recorder; /* whose daemon may still be starting */
	uint32_t budget_ppm;
	uint64_t duration_ns; /* 0 for no limit */
	bool lists_only;

	enum verdict verdict;
	struct patch_board *board;

	char secret[PATCH_SECRET_LENGTH + 1];
	int listen_fd, board_fd;
	struct cached_plan *plans;
	size_t plan_count;
	struct timer_pair began;
};

/* Sets PATCH_VARIABLE. False, with the cause printed. */
bool server_open(struct server *server);
/* Returns when the command has ended. The context is the server. */
void server_serve(pid_t command, void *context);
void server_clear(struct server *server);
