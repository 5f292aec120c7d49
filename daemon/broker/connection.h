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
	size_t held, limit, user_limit; /* descriptors */
	uint64_t next_complaint_ns;
};

struct connection {
	struct broker *broker;
	struct asker asker;
	int fd;
	int segment_fd; /* -1 unless HELLO brought one */
	struct link_message description;
	bool challenged;
	struct offer offer;
	sd_event_source *source, *deadline;

	struct fd_quota *quota;
	size_t charge;
	bool expendable;
	TAILQ_ENTRY(connection) by_age;	  /* among its user's expendable ones */
	STAILQ_ENTRY(connection) in_line; /* for the collector */
};

/* Shares out the descriptors that this process may have. */
void quotas_init(struct fd_quotas *quotas);

/* Frees every expendable connection. */
void quotas_clear(struct fd_quotas *quotas);

/* Takes over a socket that was just accepted. NULL, with it closed, on failure. */
struct connection *connection_new(struct broker *broker, struct fd_quotas *quotas, int fd);
void connection_free(struct connection *connection);

/*
 * Charges its user for all that it now holds. Past a limit, the oldest expendable connections of
 * the user with most make way; false if that is not enough.
 */
bool connection_charge(struct connection *connection);

/* Ends its deadline, and keeps it from making way for others. */
void connection_keep(struct connection *connection);
