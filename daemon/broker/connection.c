#include "daemon/broker/connection.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/clock/timer.h"
#include "daemon/broker/state.h"
#include "daemon/log.h"

/* A segment that waits for the collector holds two, so one user can have over 4,096 waiting. */
#define DESCRIPTORS_MAX 16384
/* For the broker's own use, and for what one message can bring before it is charged. */
#define DESCRIPTORS_RESERVED 256
#define COMPLAINT_INTERVAL_NS (10 * NS_PER_SECOND)

/* A user who has connections. */
struct fd_quota {
	struct fd_quotas *quotas;
	uid_t uid;
	size_t held;
	TAILQ_HEAD(, connection) expendable;
	LIST_ENTRY(fd_quota) link;
};

void quotas_init(struct fd_quotas *quotas)
{
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);

	rlim_t spare = files.rlim_cur - MIN(files.rlim_cur / 2, DESCRIPTORS_RESERVED);

	*quotas = (struct fd_quotas){ .limit = (size_t)MIN(spare, DESCRIPTORS_MAX) };
	quotas->user_limit = quotas->limit / 4 * 3;
}

static struct fd_quota *quota_of(struct fd_quotas *quotas, uid_t uid)
{
	struct fd_quota *quota;

	LIST_FOREACH(quota, &quotas->list, link)
	if (quota->uid == uid)
		return quota;
	quota = calloc(1, sizeof(*quota));
	if (!quota)
		return NULL;
	quota->quotas = quotas;
	quota->uid = uid;
	TAILQ_INIT(&quota->expendable);
	LIST_INSERT_HEAD(&quotas->list, quota, link);
	return quota;
}

static struct fd_quota *heaviest(const struct fd_quotas *quotas)
{
	struct fd_quota *quota, *found = NULL;

	LIST_FOREACH(quota, &quotas->list, link)
	if (!TAILQ_EMPTY(&quota->expendable) && (!found || quota->held >= found->held))
		found = quota;
	return found;
}

void quotas_clear(struct fd_quotas *quotas)
{
	for (struct fd_quota *quota; (quota = heaviest(quotas));)
		connection_free(TAILQ_FIRST(&quota->expendable));
}

static void set_charge(struct connection *connection, size_t charge)
{
	connection->quota->held += charge - connection->charge;
	connection->quota->quotas->held += charge - connection->charge;
	connection->charge = charge;
}

struct connection *connection_new(struct broker *broker, struct fd_quotas *quotas, int fd)
{
	struct connection *connection = calloc(1, sizeof(*connection));
	socklen_t size = sizeof(struct ucred);

	if (!connection ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &connection->asker.peer, &size) ||
	    !(connection->quota = quota_of(quotas, connection->asker.peer.uid))) {
		free(connection);
		close(fd);
		return NULL;
	}
	connection->broker = broker;
	connection->fd = fd;
	connection->segment_fd = -1;
	connection->expendable = true;
	TAILQ_INSERT_TAIL(&connection->quota->expendable, connection, by_age);
	set_charge(connection, 1);
	return connection;
}

void connection_keep(struct connection *connection)
{
	if (connection->expendable)
		TAILQ_REMOVE(&connection->quota->expendable, connection, by_age);
	connection->expendable = false;
	connection->source = sd_event_source_disable_unref(connection->source);
	connection->deadline = sd_event_source_disable_unref(connection->deadline);
}

void connection_free(struct connection *connection)
{
	interrupt_timer_start(&connection->broker->interrupt_timer);
	connection_keep(connection);
	offer_close(&connection->offer);
	if (connection->segment_fd >= 0)
		close(connection->segment_fd);
	close(connection->fd);
	set_charge(connection, 0);
	if (!connection->quota->held) {
		LIST_REMOVE(connection->quota, link);
		free(connection->quota);
	}
	free(connection);
}

static void complain(struct fd_quotas *quotas, uid_t uid)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (now < quotas->next_complaint_ns)
		return;
	quotas->next_complaint_ns = now + COMPLAINT_INTERVAL_NS;
	log_line("user %u has too many connections waiting; closing some", uid);
}

bool connection_charge(struct connection *connection)
{
	struct fd_quota *own = connection->quota;
	struct fd_quotas *quotas = own->quotas;

	set_charge(connection, 1U + (connection->segment_fd >= 0) + connection->offer.fd_count);
	while (own->held > quotas->user_limit || quotas->held > quotas->limit) {
		struct fd_quota *payer = own->held > quotas->user_limit ? own : heaviest(quotas);
		struct connection *oldest = TAILQ_FIRST(&payer->expendable);

		complain(quotas, payer->uid);
		if (oldest == connection)
			return false;
		connection_free(oldest);
	}
	return true;
}
