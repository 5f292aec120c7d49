#include "daemon/broker/connection.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/clock/timer.h"
#include "daemon/broker/state.h"
#include "daemon/log.h"

/* A running program holds two, and so does a segment that waits for the collector. */
#define DESCRIPTORS_MAX 49152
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
	for (struct connection *next, *each = LIST_FIRST(&quotas->connections); each; each = next) {
		next = LIST_NEXT(each, among_all);
		connection_free(each);
	}
}

static void set_charge(struct connection *connection, size_t charge)
{
	connection->quota->held += charge - connection->charge;
	connection->quota->quotas->held += charge - connection->charge;
	connection->charge = charge;
}

struct connection *connection_new(struct broker *broker, struct ucred peer, int fd)
{
	struct connection *connection = calloc(1, sizeof(*connection));

	if (!connection || !(connection->quota = quota_of(&broker->quotas, peer.uid))) {
		free(connection);
		close(fd);
		return NULL;
	}
	setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int));
	LIST_INSERT_HEAD(&broker->quotas.connections, connection, among_all);
	connection->asker.peer = peer;
	connection->quota_uid = peer.uid;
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
	program_forget_connection(connection);
	LIST_REMOVE(connection, among_all);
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

	set_charge(connection, 1U + (connection->segment_fd >= 0 || connection->is_program) +
				       connection->offer.fd_count);
	while (own->held > quotas->user_limit || quotas->held > quotas->limit) {
		struct fd_quota *payer = own->held > quotas->user_limit ? own : heaviest(quotas);
		struct connection *oldest = payer ? TAILQ_FIRST(&payer->expendable) : NULL;

		complain(quotas, (payer ?: own)->uid);
		if (!oldest || oldest == connection)
			return false;
		connection_free(oldest);
	}
	return true;
}

/* A quarter is kept for what only passes through. */
bool connection_may_stay(struct connection *connection)
{
	const struct fd_quotas *quotas = connection->quota->quotas;

	return connection_charge(connection) &&
	       connection->quota->held <= quotas->user_limit / 4 * 3 &&
	       quotas->held <= quotas->limit / 4 * 3;
}

bool connection_is_allowed(const struct connection *connection)
{
	const struct broker_settings *settings = &connection->broker->settings;

	return !settings->restrict_counters || connection->asker.peer.uid == 0 ||
	       asker_is_in_group(&connection->asker, settings->counter_group);
}
