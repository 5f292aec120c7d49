#include "daemon/broker/connection.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/timer.h"
#include "daemon/broker/state.h"
#include "daemon/log.h"

/* A segment that waits for the collector holds two, so one user can have over 4,096 waiting. */
#define DESCRIPTORS_MAX 16384
/* For the broker's own use, and for what one message can bring before it is charged. */
#define DESCRIPTORS_RESERVED 256
#define COMPLAINT_INTERVAL_NS (10 * NS_PER_SECOND)

/* A user who has connections. */
struct account {
	struct accounts *accounts;
	uid_t uid;
	size_t held;
	TAILQ_HEAD(, connection) expendable;
	LIST_ENTRY(account) link;
};

void accounts_init(struct accounts *accounts)
{
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);

	rlim_t spare = files.rlim_cur - MIN(files.rlim_cur / 2, DESCRIPTORS_RESERVED);

	*accounts = (struct accounts){ .limit = (size_t)MIN(spare, DESCRIPTORS_MAX) };
	accounts->user_limit = accounts->limit / 4 * 3;
}

static struct account *account_of(struct accounts *accounts, uid_t uid)
{
	struct account *account;

	LIST_FOREACH(account, &accounts->list, link)
	if (account->uid == uid)
		return account;
	account = calloc(1, sizeof(*account));
	if (!account)
		return NULL;
	account->accounts = accounts;
	account->uid = uid;
	TAILQ_INIT(&account->expendable);
	LIST_INSERT_HEAD(&accounts->list, account, link);
	return account;
}

static struct account *heaviest(const struct accounts *accounts)
{
	struct account *account, *found = NULL;

	LIST_FOREACH(account, &accounts->list, link)
	if (!TAILQ_EMPTY(&account->expendable) && (!found || account->held >= found->held))
		found = account;
	return found;
}

void accounts_clear(struct accounts *accounts)
{
	for (struct account *account; (account = heaviest(accounts));)
		connection_free(TAILQ_FIRST(&account->expendable));
}

static void set_charge(struct connection *connection, size_t charge)
{
	connection->account->held += charge - connection->charge;
	connection->account->accounts->held += charge - connection->charge;
	connection->charge = charge;
}

struct connection *connection_new(struct broker *broker, struct accounts *accounts, int fd)
{
	struct connection *connection = calloc(1, sizeof(*connection));
	socklen_t size = sizeof(struct ucred);

	if (!connection ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &connection->asker.peer, &size) ||
	    !(connection->account = account_of(accounts, connection->asker.peer.uid))) {
		free(connection);
		close(fd);
		return NULL;
	}
	connection->broker = broker;
	connection->fd = fd;
	connection->segment_fd = -1;
	connection->expendable = true;
	TAILQ_INSERT_TAIL(&connection->account->expendable, connection, by_age);
	set_charge(connection, 1);
	return connection;
}

void connection_keep(struct connection *connection)
{
	if (connection->expendable)
		TAILQ_REMOVE(&connection->account->expendable, connection, by_age);
	connection->expendable = false;
	connection->source = sd_event_source_disable_unref(connection->source);
	connection->deadline = sd_event_source_disable_unref(connection->deadline);
}

void connection_free(struct connection *connection)
{
	nudge_start(&connection->broker->nudge);
	connection_keep(connection);
	offer_close(&connection->offer);
	if (connection->segment_fd >= 0)
		close(connection->segment_fd);
	close(connection->fd);
	set_charge(connection, 0);
	if (!connection->account->held) {
		LIST_REMOVE(connection->account, link);
		free(connection->account);
	}
	free(connection);
}

static void complain(struct accounts *accounts, uid_t uid)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (now < accounts->next_complaint_ns)
		return;
	accounts->next_complaint_ns = now + COMPLAINT_INTERVAL_NS;
	log_line("user %u has too many connections waiting; closing some", uid);
}

bool connection_charge(struct connection *connection)
{
	struct account *own = connection->account;
	struct accounts *accounts = own->accounts;

	set_charge(connection, 1U + (connection->segment_fd >= 0) + connection->offer.fd_count);
	while (own->held > accounts->user_limit || accounts->held > accounts->limit) {
		struct account *payer = own->held > accounts->user_limit ? own : heaviest(accounts);
		struct connection *oldest = TAILQ_FIRST(&payer->expendable);

		complain(accounts, payer->uid);
		if (oldest == connection)
			return false;
		connection_free(oldest);
	}
	return true;
}
