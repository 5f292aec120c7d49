/* A sheet is one user's array of scheduling slots: a BPF map that only they are given. */
#pragma once

#include <pthread.h>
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
	int outer_fd;
	struct sheet all[SCHED_USERS_MAX];

	/* Adding a map takes the kernel milliseconds, so a thread prepares one in advance. */
	struct sheet *spare;
	pthread_t preparer;
	bool preparing;
};

void sheets_open(struct sheets *sheets, int outer_fd);
void sheets_close(struct sheets *sheets);

/* The user's sheet, which is made if need be. NULL past the limit. */
struct sheet *sheets_find(struct sheets *sheets, uid_t uid);

/* Finds a slot that has no owner. */
bool sheet_find_free(struct sheet *sheet, __u32 *slot);

/* If every place is taken, gives up a sheet with no threads. None ever passes to another user. */
void sheets_make_room(struct sheets *sheets);
