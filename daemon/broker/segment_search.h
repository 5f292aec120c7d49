/* Finding one process's segments through /proc. The process can make this block. */
#pragma once

#include <sys/socket.h>

#include "common/base/buffer.h"

struct found_segment {
	struct ucred peer;
	int segment_fd;
	int connection_fd; /* -1 if it could not be given one */
};

/* Appends those that are for the daemon of that directory, and rings their doorbells. */
void segment_search(pid_t pid, uid_t uid, const char *directory, struct buffer *found);
