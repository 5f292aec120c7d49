#include "daemon/link.h"

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/abi/message.h"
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

struct link_message link_describe(enum link_type type, struct ucred peer, int connection)
{
	struct link_message message = { .type = type,
					.pid_namespace = procfs_pid_namespace(peer.pid),
					.peer = peer };

	/* A caller's namespace decides what it may see; a program's only labels it. */
	if (type == LINK_CONTROL && peer_has_exited(connection))
		message.pid_namespace = 0;
	return message;
}

ssize_t link_peek(int link, struct link_message *message, int *fd)
{
	struct attachments attachments;
	ssize_t size = message_receive_with(link, message, sizeof(*message), &attachments,
					    MSG_PEEK | MSG_DONTWAIT);

	*fd = attachments.fds_lost ? -EMFILE : -EBADF;
	if (size > 0 && attachments.fd_count)
		*fd = attachments.fds[--attachments.fd_count];
	attachments_close(&attachments);
	return size;
}
