/* The page by which programs notice, with no system call, that this daemon has ended. */
#pragma once

#include <linux/futex.h>
#include <stdint.h>

struct liveness {
	int fd;
	uint32_t alive;
	uint32_t *word; /* NULL until opened */
	struct robust_list_head held_locks;
	struct robust_list link;
};

/* Takes over the calling thread's robust list. Gives 0 or a negative errno. */
int liveness_open(struct liveness *liveness);
void liveness_close(struct liveness *liveness);
