/* Holding a new command between the loading of its libraries and its first code. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* For the child, just before it execs. */
void launch_prepare(void);

/* False if the child ended first, with `wait_status`. While it is held, it dies if we do. */
bool launch_hold(pid_t child, int *wait_status);

/* From here on the child is not traced. */
void launch_release(pid_t child);
