/* A stand-in for the daemon, in the test's own process, whose grants the test makes. */
#pragma once

#include "common/abi/message.h"

/* Sends a grant on `fd`. If it gives false, what comes later waits for simulated_daemon_serve(). */
typedef bool ask_handler(int fd, const struct message_ask *ask);

/* Sets CYCLESTAT_DIR, and answers the library from a thread of its own. */
void simulated_daemon_start(ask_handler *handler);

/* Answers what has come, on the calling thread. */
void simulated_daemon_serve(void);

/* Removes the socket. The library stays connected. */
void simulated_daemon_stop(void);
