/* The connections that the broker holds, and each user's share of its descriptors. */
#pragma once

#include <sys/queue.h>
#include <sys/socket.h>
#include <systemd/sd-event.h>

#include "daemon/broker/grant.h"
#include "daemon/link.h"

struct fd_quota;

struct fd_quotas {
	LIST_HEAD(, fd_quota) list;
	LIST_HEAD(, connection) connections;
	size_t held, limit, user_limit; /* descriptors */
	uint64_t next_complaint_ns;
};

struct connection {
	struct broker *broker;
	struct asker asker;
	int fd;		/* -1 for a segment that was found, with no way to its program */
	int segment_fd; /* -1 unless HELLO brought one */
	uint64_t stated_pid_namespace; /* by HELLO, for a program that is gone before it is seen */
	struct link_message description;
	bool challenged;
	struct offer offer;
	sd_event_source *source, *deadline;

	bool is_program; /* it said HELLO, and stays */
	bool awaits_welcome, has_slots;
	struct program *program; /* NULL if its process cannot be seen */
	TAILQ_ENTRY(connection) among_unwelcomed;

	struct fd_quota *quota;
	uid_t quota_uid;
	size_t charge;
	LIST_ENTRY(connection) among_all;
	bool expendable;
	TAILQ_ENTRY(connection) by_age;	  /* among its user's expendable ones */
	STAILQ_ENTRY(connection) in_line; /* for the collector */
};

/* Shares out the descriptors that this process may have. */
void quotas_init(struct fd_quotas *quotas);

/* Frees every connection. */
void quotas_clear(struct fd_quotas *quotas);

/* Takes over a socket. NULL, with it closed, on failure. */
struct connection *connection_new(struct broker *broker, struct ucred peer, int fd);
void connection_free(struct connection *connection);

/*
 * Charges its user for all that it now holds. Past a limit, the oldest expendable connections of
 * the user with most make way; false if that is not enough.
 */
bool connection_charge(struct connection *connection);

/* Whether there is room for it to stay for as long as its program runs. */
bool connection_may_stay(struct connection *connection);

/* Whether the settings let its user have counters. */
bool connection_is_allowed(const struct connection *connection);

/* Ends its deadline, and keeps it from making way for others. */
void connection_keep(struct connection *connection);
