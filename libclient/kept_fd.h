/* Descriptors that stay open in a program, which may close one and reuse its number. */
#pragma once

#include "libclient/base.h"

#define KEPT_FDS_MAX 1024

struct fd_identity {
	uint64_t device, number;
};

struct kept_fd {
	int fd; /* 0 in a free place: the standard streams' numbers are never kept */
	bool is_perf_event;
	struct fd_identity identity;
};

struct kept_fds {
	size_t used;
	struct kept_fd all[KEPT_FDS_MAX];
};

/* A plug-in keeps them outside itself: see reload.c. */
INTERNAL struct kept_fds *kept_fds;

/* Takes over fd, or closes it and gives NULL if too many are kept. The process lock is held. */
struct kept_fd *kept_fd_new(int fd, bool is_perf_event);

/* The descriptor, if it is still the same file; else -1. These take NULL too. */
int kept_fd_get(const struct kept_fd *kept);
void kept_fd_close(struct kept_fd *kept);

/* For a child. It keeps those two, which may be NULL, to reach the daemon through. */
void kept_fd_close_all_but(const struct kept_fd *one, const struct kept_fd *other);

/* Its number and its inode, by which the daemon borrows it. */
void kept_fd_describe(const struct kept_fd *kept, int32_t *fd, uint64_t *inode);
