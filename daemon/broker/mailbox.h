/* Giving a program a new connection, with no call on its part. The program can make these block. */
#pragma once

#include <stdbool.h>

/* Leaves one end of a connection in the mailbox, and gives the other; or -1. */
int mailbox_post_connection(int mailbox_fd);

/*
 * Rings the doorbell of a process's segment, having left a connection in its mailbox if that can be
 * borrowed. Gives the daemon's end, or -1. `proc_fd` is /proc/TID, of one of its threads.
 */
int mailbox_reach(int proc_fd, int tid, int segment_fd, const char *mapping);
