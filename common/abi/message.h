/* Messages with descriptors, over the daemon's socket. Nothing here raises SIGPIPE. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/types.h>

#include "common/abi/protocol.h"

/* What came with a message. The receiver closes the descriptors, which are close-on-exec. */
struct attachments {
	int fds[GRANT_FDS_MAX];
	size_t fd_count;
	bool fds_lost;	     /* there was no room for some */
	struct ucred sender; /* with SO_PASSCRED; else zeroes */
};

/* $CYCLESTAT_DIR, or the default. */
const char *runtime_dir(void);

/* These return a negative errno on failure. The socket is non-blocking. */
int message_connect(const char *directory);
int message_send(int socket_fd, const void *message, size_t size, const int *fds, size_t fd_count);

/* The same to an address, with no wait even if the socket is a blocking one. */
int message_send_to(int socket_fd, const void *address, socklen_t address_size, const void *message,
		    size_t size, const int *fds, size_t fd_count);

/* Gives the message's size: 0 at the end of the connection. What does not fit is left out. */
ssize_t message_receive(int socket_fd, void *message, size_t size, struct attachments *attachments);

/* The same with recvmsg()'s flags. With no `attachments`, the descriptors are not received. */
ssize_t message_receive_with(int socket_fd, void *message, size_t size,
			     struct attachments *attachments, int flags);

/* A grant of nothing, for this cause. */
struct message_grant grant_refusal(enum cause cause);

bool message_is(const struct message_header *header, enum message_type type);
void attachments_close(struct attachments *attachments);
