/* What the broker passes to the collector, in order, over a SOCK_SEQPACKET socket pair. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum link_type {
	LINK_SEGMENT = 1, /* with the program's connection, then its memfd, which is unchecked */
	LINK_CONTROL,	  /* with a connection whose CONTROL message has been read */
};

/* The collector asks the connection itself who is at its other end. */
struct link_message {
	uint32_t type;
	uint32_t reserved;
	uint64_t pid_namespace; /* the peer's, as an inode number; 0 if it is gone or hidden */
};

/* Call it in the broker, which alone may look into other users' processes, while the peer waits. */
struct link_message link_describe(enum link_type type, int connection);

/*
 * Gives the next message and copies of its descriptors, or -1 for each that it lacks, and leaves
 * it on the link. Gives its size, which is 0 at the link's end, or a negative errno.
 */
ssize_t link_peek(int link, struct link_message *message, int fds[2]);
