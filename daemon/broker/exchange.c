/* The broker's side of common/abi/protocol.h. */
#include <errno.h>
#include <string.h>
#include <sys/random.h>

#include "common/abi/message.h"
#include "common/clock/assess.h"
#include "daemon/broker/state.h"

#define DEADLINE_US 2000000

enum outcome {
	FINISHED, /* or failed: either way, the connection is to be closed */
	AWAITING, /* the client's next message */
	PASSED_ON,
};

union request {
	struct message_header header;
	struct message_ask ask;
	struct message_nonce proof;
};

static bool is_allowed(const struct connection *connection)
{
	const struct broker_settings *settings = &connection->broker->settings;

	return !settings->restrict_counters || connection->asker.peer.uid == 0 ||
	       asker_is_in_group(&connection->asker, connection->fd, settings->counter_group);
}

static enum outcome answer(struct connection *connection, const void *message, size_t size)
{
	message_send(connection->fd, message, size, NULL, 0);
	return FINISHED;
}

static enum outcome refuse(struct connection *connection, enum cause cause)
{
	struct message_grant grant = grant_refusal(cause);

	return answer(connection, &grant, sizeof(grant));
}

static enum outcome on_hello(struct connection *connection, struct attachments *attachments)
{
	connection->segment_fd = attachments->fds[--attachments->fd_count];
	if (!connection_charge(connection))
		return FINISHED;
	connection->description = link_describe(LINK_SEGMENT, connection->fd);
	handover_add(&connection->broker->handover, connection);
	return PASSED_ON;
}

static int pass_control_on(sd_event_source *source, void *userdata)
{
	struct connection *connection = userdata;

	(void)source;
	handover_add(&connection->broker->handover, connection);
	return 0;
}

static enum outcome on_control(struct connection *connection)
{
	connection->description = link_describe(LINK_CONTROL, connection->fd);
	connection->source = sd_event_source_disable_unref(connection->source);
	connection->deadline = sd_event_source_disable_unref(connection->deadline);
	if (!connection_charge(connection) ||
	    sd_event_add_defer(connection->broker->loop, &connection->source, pass_control_on,
			       connection) < 0 ||
	    sd_event_source_set_priority(connection->source, PRIORITY_FOLLOW_UP) < 0)
		return FINISHED;
	return PASSED_ON;
}

static enum outcome on_status(struct connection *connection)
{
	struct broker *broker = connection->broker;
	struct message_features features =
		catalogue_features(&broker->catalogue, is_allowed(connection));

	if (features.bpf.usable)
		features.bpf = support_of_errno(sched_attach_error(broker->sched));
	return answer(connection, &features, sizeof(features));
}

/*
 * The socket shows who connected, who may since have exited or exec'd. So the events are opened
 * first, and are sent only once that same process has echoed a nonce that was made afterwards.
 */
static enum outcome on_ask(struct connection *connection, const struct message_ask *ask)
{
	struct offer *offer = &connection->offer;
	struct message_nonce *challenge = &offer->challenge;
	const int on = 1;

	if (!ask_is_valid(ask))
		return FINISHED;
	if (!is_allowed(connection))
		return refuse(connection, CAUSE_RESTRICTED);
	if (!asker_find_thread(&connection->asker, ask->tid))
		return refuse(connection, CAUSE_NOT_PERMITTED);
	offer_open(offer, &connection->broker->catalogue, ask, connection->asker.tid);
	if (!offer->fd_count && !offer->wants_slot)
		return answer(connection, &offer->grant, sizeof(offer->grant));
	if (!connection_charge(connection))
		return refuse(connection, CAUSE_LIMIT);

	challenge->header = (struct message_header)MESSAGE_HEADER(MESSAGE_CHALLENGE);
	if (getrandom(challenge->nonce, sizeof(challenge->nonce), GRND_INSECURE) < 0 ||
	    setsockopt(connection->fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)) < 0 ||
	    message_send(connection->fd, challenge, sizeof(*challenge), NULL, 0) < 0)
		return refuse(connection, CAUSE_FAILED);
	connection->challenged = true;
	return AWAITING;
}

static void send_grant(const struct connection *connection, int map_fd)
{
	const struct offer *offer = &connection->offer;
	size_t count = 0, next = 0;
	int fds[GRANT_FDS_MAX];

	if (offer->grant.has_switch_log)
		fds[count++] = offer->fds[next++];
	if (offer->grant.has_sched_slot)
		fds[count++] = map_fd;
	while (next < offer->fd_count)
		fds[count++] = offer->fds[next++];
	message_send(connection->fd, &offer->grant, sizeof(offer->grant), fds, count);
}

static enum outcome on_proof(struct connection *connection, const struct message_nonce *proof,
			     const struct ucred *sender)
{
	struct sched *sched = connection->broker->sched;
	struct offer *offer = &connection->offer;

	if (memcmp(proof->nonce, offer->challenge.nonce, sizeof(proof->nonce)) != 0 ||
	    !asker_sent(&connection->asker, sender))
		return refuse(connection, CAUSE_NOT_PERMITTED);

	/* Like the events, the slot comes before the last check: any later exec or exit ends it. */
	int map_fd =
		offer->wants_slot ? sched_register(sched, &connection->asker, &offer->grant) : -1;

	if (!asker_is_unchanged(&connection->asker)) {
		if (map_fd >= 0)
			sched_unregister(sched, &connection->asker);
		return refuse(connection, CAUSE_NOT_PERMITTED);
	}
	send_grant(connection, map_fd);
	return FINISHED;
}

static enum outcome dispatch(struct connection *connection, const union request *request,
			     size_t size, struct attachments *attachments)
{
	const struct message_header *header = &request->header;

	if (size < sizeof(*header) || attachments->fds_lost ||
	    attachments->fd_count != message_is(header, MESSAGE_HELLO))
		return FINISHED;
	if (connection->challenged)
		return message_is(header, MESSAGE_PROOF) && size >= sizeof(request->proof)
			       ? on_proof(connection, &request->proof, &attachments->sender)
			       : FINISHED;
	if (message_is(header, MESSAGE_ASK) && size >= sizeof(request->ask))
		return on_ask(connection, &request->ask);
	if (message_is(header, MESSAGE_HELLO))
		return on_hello(connection, attachments);
	if (message_is(header, MESSAGE_CONTROL))
		return on_control(connection);
	if (message_is(header, MESSAGE_STATUS))
		return on_status(connection);
	return FINISHED;
}

static enum outcome receive(struct connection *connection)
{
	union request request = { 0 };
	struct attachments attachments;

	interrupt_timer_start(&connection->broker->interrupt_timer);

	ssize_t size = message_receive(connection->fd, &request, sizeof(request), &attachments);

	if (size <= 0)
		return size == -EAGAIN ? AWAITING : FINISHED;

	enum outcome outcome = dispatch(connection, &request, (size_t)size, &attachments);

	attachments_close(&attachments);
	return outcome;
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *connection)
{
	(void)source, (void)fd, (void)events;
	if (receive(connection) == FINISHED)
		connection_free(connection);
	return 0;
}

static int on_deadline(sd_event_source *source, uint64_t now, void *connection)
{
	(void)source, (void)now;
	connection_free(connection);
	return 0;
}

/* Edge-triggered, or each turn of the loop would cost as much as there are clients ready. */
static bool await(struct connection *connection)
{
	sd_event *loop = connection->broker->loop;

	return connection_charge(connection) &&
	       sd_event_add_io(loop, &connection->source, connection->fd, EPOLLIN | EPOLLET,
			       on_readable, connection) >= 0 &&
	       sd_event_add_time_relative(loop, &connection->deadline, CLOCK_MONOTONIC, DEADLINE_US,
					  0, on_deadline, connection) >= 0 &&
	       sd_event_source_set_priority(connection->deadline, PRIORITY_FOLLOW_UP) >= 0;
}

void exchange_begin(struct broker *broker, int fd)
{
	struct connection *connection = connection_new(broker, &broker->quotas, fd);

	if (!connection)
		return;

	enum outcome outcome = receive(connection);

	if (outcome == FINISHED || (outcome == AWAITING && !await(connection)))
		connection_free(connection);
}
