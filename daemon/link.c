#include "daemon/link.h"

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/procfs.h"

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

	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0)
		message.pid_namespace = procfs_pid_namespace(peer.pid);
	/* A caller's namespace decides what it may see; a program's only labels it. */
	if (type == LINK_CONTROL && peer_has_exited(connection))
		message.pid_namespace = 0;
	return message;
}

ssize_t link_peek(int link, struct link_message *message, int fds[2])
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(2 * sizeof(int))];
	} control = { .bytes = { 0 } };
	struct msghdr header = {
		.msg_iov = &(struct iovec){ message, sizeof(*message) },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t size = recvmsg(link, &header, MSG_PEEK | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	fds[0] = fds[1] = -1;
	if (size < 0)
		return -errno;
	if (control.header.cmsg_type == SCM_RIGHTS)
		memcpy(fds, control.bytes + CMSG_LEN(0), control.header.cmsg_len - CMSG_LEN(0));
	return size;
}
