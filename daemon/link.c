#include "daemon/link.h"

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

/* If so, its PID may be another's by now. Kernels before 6.5 cannot tell. */
static bool peer_has_exited(int connection)
{
	struct pollfd peer = { .events = POLLIN };
	socklen_t size = sizeof(peer.fd);

	if (getsockopt(connection, SOL_SOCKET, SO_PEERPIDFD, &peer.fd, &size) < 0)
		return errno != ENOPROTOOPT;

	bool exited = poll(&peer, 1, 0) != 0;

	close(peer.fd);
	return exited;
}

struct link_message link_describe(enum link_type type, int connection)
{
	struct link_message message = { .type = type };
	struct ucred peer;
	socklen_t size = sizeof(peer);
	struct stat namespace;
	char path[32];

	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return message;
	snprintf(path, sizeof(path), "/proc/%d/ns/pid", peer.pid);
	if (stat(path, &namespace) < 0)
		return message;
	/* A caller's namespace decides what it may see; a program's only labels it. */
	if (type == LINK_SEGMENT || !peer_has_exited(connection))
		message.pid_namespace = namespace.st_ino;
	return message;
}
