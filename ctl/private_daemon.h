/* A cyclestatd for one run. It ends, and removes its directory, however this process ends. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Zeroed, there is none. */
struct private_daemon {
	pid_t pid;
	int socket_fd; /* to its standard input: it exits once this is closed */
	bool is_ready;
	char directory[sizeof("/tmp/cyclestat-XXXXXX")];
};

/* These give false with the cause printed. The second waits until it is ready. */
bool private_daemon_start(struct private_daemon *daemon);
bool private_daemon_await(struct private_daemon *daemon);

/* Ending takes it some milliseconds, which the first lets pass while the caller works. */
void private_daemon_dismiss(struct private_daemon *daemon);
void private_daemon_stop(struct private_daemon *daemon);
