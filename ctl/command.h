/* Running the user's command, one at a time, as if the shell had run it. */
#pragma once

#include <sys/types.h>

#include "common/model/model.h"

/*
 * The child calls `prepare`, unless that is NULL, just before exec. From then on, signals that
 * would end this process go to the command instead. Gives the PID, or else prints the cause and
 * gives the status to exit with, 126 or 127, negated.
 */
pid_t command_start(char *const argv[], void (*prepare)(void));

/* Gives the wait status. */
int command_wait(pid_t pid);

/* The last signal that asked this process to end since a command was started, or 0. */
int command_interruption(void);

/* The mark for a snapshot, which is none if the wait status is 0. */
struct failure command_failure(int wait_status, uint32_t run);

/* The status to exit with, as a shell gives it. After ^C it ends this process in the same way. */
int command_exit_status(int wait_status);
