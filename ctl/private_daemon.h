/* A cyclestatd for one run. It ends, and removes its directory, however this process ends. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Zeroed, there is none. */
struct private_daemon {
	pid_t pid;
	int socket_fd; /* to its standard input: it exits once this is closed */
	char directory[sizeof("/tmp/cyclestat-XXXXXX")];
};

/* Gives whether it is ready, and else prints why not. */
bool private_daemon_start(struct private_daemon *daemon);

void private_daemon_stop(struct private_daemon *daemon);
