/* A client of the broker that can stop at any step, and a daemon for it to talk to. */
#pragma once

#include "bpf/sched_slot.h"
#include "common/abi/message.h"

#define NOBODY 65534

struct reply {
	union {
		struct message_header header;
		struct message_welcome welcome;
		struct message_nonce challenge;
		struct message_grant grant;
		struct message_features features;
	};
	ssize_t size; /* 0 or less if the connection was closed instead */
	struct attachments attachments;
};

/*
 * Makes a runtime directory for $CYCLESTAT_DIR, and starts the build's cyclestatd there, or else
 * the PATH's. It ends when the caller does. `option` may be NULL. Gives its PID.
 */
pid_t daemon_start(const char *option);

/* Whether it exited cleanly. */
bool daemon_stop(void);

/* These exit if the daemon cannot be reached, or neither answers nor hangs up. */
int door_connect(void);
int door_knock(enum message_type type, int attached_fd);
struct reply door_reply(int fd);

struct message_ask ask_for(enum clock_id clock, uint8_t flags);
struct message_features door_features(void);

/* Asks on a new connection, which it gives, and takes the first reply. */
int door_ask(const struct message_ask *ask, struct reply *reply);
struct reply door_prove(int fd, struct message_nonce challenge);

/* The whole exchange. */
struct reply door_grant(struct message_ask ask);

/* Says HELLO with an empty segment, and gives the WELCOME. The connection stays open. */
struct reply door_hello(void);

void become(uid_t user);
