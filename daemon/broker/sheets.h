/* A sheet is one user's array of scheduling slots: a BPF map that only they are given. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "bpf/sched.h"

struct sheet {
	const struct sched_slot *slots; /* NULL if there is no such sheet */
	int fd;
	uid_t uid;
	__u32 next_slot;
};

struct sheets {
	int outer_fd; /* of the map in which the programs find them, by their place in `all` */
	struct sheet all[SCHED_USERS_MAX];
};

void sheets_close(struct sheets *sheets);

/* The user's sheet, which is made if need be. NULL past the limit. */
struct sheet *sheets_find(struct sheets *sheets, uid_t uid);

/* If every place is taken, gives up a sheet with no threads. None ever passes to another user. */
void sheets_make_room(struct sheets *sheets);

/* Finds a slot that has no owner. */
bool sheet_find_free(struct sheet *sheet, __u32 *slot);
