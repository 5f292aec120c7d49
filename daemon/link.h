/* What the broker passes to the collector, in order, over a SOCK_SEQPACKET socket pair. */
#pragma once

#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>

enum link_type {
	LINK_SEGMENT =
		1,    /* with a memfd, which is unchecked; with nothing if it was some other file */
	LINK_CONTROL, /* with a connection whose CONTROL message has been read */
};

struct link_message {
	uint32_t type;
	uint32_t reserved;
	uint64_t pid_namespace; /* the peer's, as an inode number; 0 if it is gone or hidden */
	struct ucred peer;
	uint32_t reserved2;
};

/* Call it in the broker, which alone may look into other users' processes. */
struct link_message link_describe(enum link_type type, struct ucred peer, int connection);

/*
 * Gives the next message and a copy of its descriptor, and leaves it on the link. The copy is
 * -EBADF if there was none, or -EMFILE. Gives its size: 0 at the link's end, or a negative errno.
 */
ssize_t link_peek(int link, struct link_message *message, int *fd);
