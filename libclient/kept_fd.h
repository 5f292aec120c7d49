/* Descriptors that stay open in a program, which may close one and reuse its number. */
#pragma once

#include <stdbool.h>

struct kept_fd;

/* Takes over fd, or closes it and gives NULL if too many are kept. The process lock is held. */
struct kept_fd *kept_fd_new(int fd, bool is_perf_event);

/* The descriptor, if it is still the same file; else -1. These take NULL too. */
int kept_fd_get(const struct kept_fd *kept);
void kept_fd_close(struct kept_fd *kept);

void kept_fd_close_all(void);
