/* The ways in which a program reaches a daemon. The process lock is held. */
#pragma once

#include "common/abi/message.h"
#include "libclient/kept_fd.h"

/* Opens the mailbox, and names it in the segment. NULL if that fails. */
struct kept_fd *hello_open_mailbox(void);

/* Gives the connection that a daemon has left in a mailbox, or -1. With MSG_PEEK, a copy. */
int hello_take_mail(const struct kept_fd *mailbox, int flags);

/* These connect, and send HELLO with the segment if that is open. A socket or a negative errno. */
int hello_send(uint64_t patience_ns);
int hello_send_again(void);

/* For a child that cannot reach the socket, as after chroot(). The answer comes by its mailbox. */
bool hello_send_through_parent(const struct kept_fd *parents_connection,
			       const struct kept_fd *parents_mailbox,
			       const struct kept_fd *mailbox);

/* Zeroes if the daemon has published none. */
struct daemon_defaults hello_read_defaults(void);
