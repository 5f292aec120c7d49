/* What the kernel tells of a process's end to one who is not its parent. */
#pragma once

#include <sys/types.h>

enum exit_news {
	EXIT_UNKNOWN,
	EXIT_NOT_DYING, /* it runs on, as after exec */
	EXIT_PENDING,	/* ask again when the pidfd hangs up, as its parent reaps it */
	EXIT_KNOWN,
};

/* If that is known, `status` is as from wait(). */
enum exit_news exit_status_ask(int pidfd, pid_t pid, int *status);
