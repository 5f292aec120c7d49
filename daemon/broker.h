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
};

struct broker;

/* Runs the self-check. Those that return int give 0 or a negative errno. */
int broker_new(const struct broker_settings *settings, struct broker **broker);
void broker_free(struct broker *broker);

const struct clock_facts *broker_clock_facts(const struct broker *broker);

/*
 * Accepts on listen_fd, and passes segments and control connections on over link_fd. Both must be
 * non-blocking, and stay the caller's.
 */
int broker_serve(struct broker *broker, sd_event *loop, int listen_fd, int link_fd);

/* Whether anything is waiting for room on the link. */
bool broker_has_backlog(const struct broker *broker);
