/* The daemon's privileged half: it answers the socket, and grants counters. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <systemd/sd-event.h>

#include "common/segment/reader.h"

struct broker_settings {
	enum clock_id clock; /* for programs that leave the choice; CLK_NONE is `auto` */
	bool restrict_counters;
	gid_t counter_group; /* if restricted, only root and its members get counters */
	bool use_bpf;
	bool socket_is_kept;   /* by systemd, for the next daemon */
	bool is_private;       /* it serves one command of its own user */
	const char *directory; /* absolute; NULL not to look for programs */
};

struct broker;

/* Runs the self-check. Those that return int give 0 or a negative errno. */
int broker_new(const struct broker_settings *settings, struct broker **broker);
void broker_free(struct broker *broker);

const struct clock_facts *broker_clock_facts(const struct broker *broker);

/* For a user who is, or is not, allowed counters. */
struct daemon_defaults broker_defaults(const struct broker *broker, bool allowed);

/*
 * Does all that is slow, and finds the programs that are running already. Segments and control
 * connections will go over link_fd, which must be non-blocking and stays the caller's.
 */
int broker_prepare(struct broker *broker, sd_event *loop, int link_fd);

/*
 * Each HELLO that waits in the socket's queue holds a descriptor in flight. Past 1,024 of those,
 * their user's other programs could pass none.
 */
#define BROKER_BACKLOG 768

/* Accepts on listen_fd, which must be non-blocking and stays the caller's. */
int broker_listen(struct broker *broker, int listen_fd);

void broker_stop_accepting(struct broker *broker);

/* Whether a client has connected, and may have yet to say what for. */
bool broker_awaits_hello(const struct broker *broker);

/* Whether anything is waiting for room on the link. */
bool broker_has_backlog(const struct broker *broker);
