/* The broker's side of common/abi/protocol.h. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/clock/assess.h"
#include "daemon/broker/state.h"
#include "daemon/procfs.h"

#define DEADLINE_US 2000000

enum outcome {
	FINISHED, /* or failed: either way, the connection is to be closed */
	AWAITING, /* the client's next message */
	PASSED_ON,
};

union request {
	struct message_header header;
	struct message_hello hello;
	struct message_ask ask;
	struct message_nonce proof;
};

static void end_ask(struct connection *connection)
{
	offer_close(&connection->offer);
	connection->challenged = false;
	connection->deadline = sd_event_source_disable_unref(connection->deadline);
	connection_charge(connection);
}

/* A program's connection stays for its other threads. */
static enum outcome answer(struct connection *connection, const void *message, size_t size,
			   size_t fd_count)
{
	int error = message_send(connection->fd, message, size, connection->offer.fds, fd_count);

	if (error || !connection->is_program)
		return FINISHED;
	end_ask(connection);
	return AWAITING;
}

static enum outcome refuse(struct connection *connection, enum cause cause)
{
	struct message_grant grant = grant_refusal(cause);

	/* Only the settings keep `cputicks` from a thread, which can have it unaided. */
	if (cause != CAUSE_RESTRICTED && connection->is_program &&
	    connection->broker->catalogue.features.default_clock != CLK_TICKS)
		grant.clock = CLK_CPUTICKS;
	return answer(connection, &grant, sizeof(grant), 0);
}

static int on_deadline(sd_event_source *source, uint64_t now, void *userdata)
{
	struct connection *connection = userdata;

	(void)source, (void)now;
	if (connection->is_program)
		end_ask(connection);
	else
		connection_free(connection);
	return 0;
}

static bool set_deadline(struct connection *connection)
{
	return connection->deadline ||
	       (sd_event_add_time_relative(connection->broker->loop, &connection->deadline,
					   CLOCK_MONOTONIC, DEADLINE_US, 0, on_deadline,
					   connection) >= 0 &&
		sd_event_source_set_priority(connection->deadline, PRIORITY_FOLLOW_UP) >= 0);
}

static enum outcome hand_over(struct connection *connection, enum link_type type)
{
	if (!connection_charge(connection))
		return FINISHED;
	connection->description = link_describe(type, connection->asker.peer, connection->fd);
	/* A container must not pass for the daemon's own namespace. */
	if (!connection->description.pid_namespace &&
	    connection->stated_pid_namespace != procfs_pid_namespace(getpid()))
		connection->description.pid_namespace = connection->stated_pid_namespace;
	handover_add(&connection->broker->handover, connection);
	return PASSED_ON;
}

/* Only a memfd is sure to close at once, so nothing else goes to the collector. -1 for those. */
static int screen_segment(struct connection *connection, int fd)
{
	if (fcntl(fd, F_GET_SEALS) >= 0)
		return fd;
	background_close_fd(&connection->broker->background, connection->asker.peer.uid, fd);
	return -1;
}

/* With no segment, the program has closed its own and the daemon has found it. */
static enum outcome on_hello(struct connection *connection, const struct message_hello *hello,
			     struct attachments *attachments)
{
	connection->stated_pid_namespace = hello->pid_namespace;
	if (!attachments->fd_count) {
		program_welcome(connection);
		return PASSED_ON;
	}
	connection->segment_fd =
		screen_segment(connection, attachments->fds[--attachments->fd_count]);
	return hand_over(connection, LINK_SEGMENT);
}

static enum outcome on_childs_hello(struct connection *connection, struct attachments *attachments)
{
	if (attachments->fd_count != 2 || !attachments->sender.pid)
		return FINISHED;
	attachments->fd_count = 0;

	int segment_fd = screen_segment(connection, attachments->fds[0]);

	discover_child(connection->broker, attachments->sender, segment_fd, attachments->fds[1]);
	return AWAITING;
}

void exchange_adopt(struct broker *broker, struct ucred peer, int segment_fd, int fd)
{
	struct connection *connection =
		fd < 0 && segment_fd < 0 ? NULL : connection_new(broker, peer, fd);

	if (!connection) {
		if (segment_fd >= 0)
			close(segment_fd);
		return;
	}
	connection->segment_fd = segment_fd;
	if (segment_fd < 0)
		program_welcome(connection);
	else if (hand_over(connection, LINK_SEGMENT) == FINISHED)
		connection_free(connection);
}

static int pass_control_on(sd_event_source *source, void *connection)
{
	(void)source;
	if (hand_over(connection, LINK_CONTROL) == FINISHED)
		connection_free(connection);
	return 0;
}

static enum outcome on_control(struct connection *connection)
{
	connection->source = sd_event_source_disable_unref(connection->source);
	connection->deadline = sd_event_source_disable_unref(connection->deadline);
	if (sd_event_add_defer(connection->broker->loop, &connection->source, pass_control_on,
			       connection) < 0 ||
	    sd_event_source_set_priority(connection->source, PRIORITY_FOLLOW_UP) < 0)
		return FINISHED;
	return PASSED_ON;
}

static enum outcome on_status(struct connection *connection)
{
	struct broker *broker = connection->broker;
	broker_check_again(broker);

	struct message_features features =
		catalogue_features(&broker->catalogue, connection_is_allowed(connection));

	if (features.bpf.usable)
		features.bpf = support_of_errno(sched_attach_error(broker->sched));
	return answer(connection, &features, sizeof(features), 0);
}

/*
 * A message shows who sent it, who may since have exited or exec'd. So the events are opened
 * first, and are sent only once that same process has echoed a nonce that was made afterwards.
 */
static enum outcome on_ask(struct connection *connection, struct message_ask ask,
			   const struct ucred *sender)
{
	struct offer *offer = &connection->offer;
	struct message_nonce *challenge = &offer->challenge;

	if (!ask_is_valid(&ask))
		return FINISHED;
	/* A program may have given up its privilege since it connected. */
	if (connection->is_program && sender->pid == connection->asker.peer.pid)
		connection->asker.peer = *sender;
	if (!connection_is_allowed(connection))
		return refuse(connection, CAUSE_RESTRICTED);
	if (!asker_find_thread(&connection->asker, ask.tid))
		return refuse(connection, CAUSE_NOT_PERMITTED);
	if (ask.flags & ASK_SWITCH_LOG_UNLESS_BPF && !connection->has_slots &&
	    !connection->awaits_welcome)
		ask.flags |= ASK_SWITCH_LOG;
	broker_check_again(connection->broker);
	offer_open(offer, &connection->broker->catalogue, &ask, connection->asker.tid);
	if (!offer->fd_count)
		return answer(connection, &offer->grant, sizeof(offer->grant), 0);
	if (!connection_charge(connection))
		return refuse(connection, CAUSE_LIMIT);

	challenge->header = (struct message_header)MESSAGE_HEADER(MESSAGE_CHALLENGE);
	if (getrandom(challenge->nonce, sizeof(challenge->nonce), GRND_INSECURE) < 0 ||
	    !set_deadline(connection) ||
	    message_send(connection->fd, challenge, sizeof(*challenge), NULL, 0) < 0)
		return refuse(connection, CAUSE_FAILED);
	connection->challenged = true;
	return AWAITING;
}

static enum outcome on_proof(struct connection *connection, const struct message_nonce *proof,
			     const struct ucred *sender)
{
	struct offer *offer = &connection->offer;

	if (!connection->challenged)
		return connection->is_program ? refuse(connection, CAUSE_TIMEOUT) : FINISHED;
	if (memcmp(proof->nonce, offer->challenge.nonce, sizeof(proof->nonce)) != 0 ||
	    !asker_sent(&connection->asker, sender) || !asker_is_unchanged(&connection->asker))
		return refuse(connection, CAUSE_NOT_PERMITTED);
	return answer(connection, &offer->grant, sizeof(offer->grant), offer->fd_count);
}

static enum outcome dispatch(struct connection *connection, const union request *request,
			     size_t size, struct attachments *attachments)
{
	const struct message_header *header = &request->header;
	bool is_hello = message_is(header, MESSAGE_HELLO);

	if (size < sizeof(*header) || attachments->fds_lost)
		return FINISHED;
	if (is_hello && connection->is_program)
		return on_childs_hello(connection, attachments);
	if (attachments->fd_count > is_hello)
		return FINISHED;
	if (message_is(header, MESSAGE_PROOF) && size >= sizeof(request->proof))
		return on_proof(connection, &request->proof, &attachments->sender);
	if (connection->challenged)
		return FINISHED;
	if (message_is(header, MESSAGE_ASK) && size >= sizeof(request->ask))
		return on_ask(connection, request->ask, &attachments->sender);
	if (connection->is_program)
		return FINISHED;
	if (is_hello)
		return on_hello(connection, &request->hello, attachments);
	if (message_is(header, MESSAGE_CONTROL))
		return on_control(connection);
	return message_is(header, MESSAGE_STATUS) ? on_status(connection) : FINISHED;
}

static enum outcome receive(struct connection *connection)
{
	struct broker *broker = connection->broker;
	uid_t uid = connection->quota_uid;
	union request request = { 0 };
	struct attachments attachments;

	if (background_is_stalled_by(&broker->background, uid))
		return FINISHED;
	interrupt_timer_start(&broker->interrupt_timer);

	ssize_t size = message_receive(connection->fd, &request, sizeof(request), &attachments);

	if (size <= 0)
		return size == -EAGAIN ? AWAITING : FINISHED;

	enum outcome outcome = dispatch(connection, &request, (size_t)size, &attachments);

	while (attachments.fd_count)
		background_close_fd(&broker->background, uid,
				    attachments.fds[--attachments.fd_count]);
	return outcome;
}

static bool has_more(int fd)
{
	return recv(fd, NULL, 0, MSG_PEEK | MSG_DONTWAIT) >= 0;
}

/* Edge-triggered, or each turn of the loop would cost as much as there are clients ready. */
static int on_readable(sd_event_source *source, int fd, uint32_t events, void *connection)
{
	enum outcome outcome = receive(connection);

	(void)events;
	if (outcome == FINISHED)
		connection_free(connection);
	else if (outcome == AWAITING && has_more(fd))
		sd_event_source_set_io_events(source, EPOLLIN | EPOLLET); /* it is reported again */
	return 0;
}

static bool await(struct connection *connection)
{
	return sd_event_add_io(connection->broker->loop, &connection->source, connection->fd,
			       EPOLLIN | EPOLLET, on_readable, connection) >= 0;
}

bool exchange_listen(struct connection *connection)
{
	connection_keep(connection);
	connection->is_program = true;
	return connection_may_stay(connection) && await(connection);
}

void exchange_begin(struct broker *broker, int fd)
{
	struct ucred peer;

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) < 0) {
		close(fd);
		return;
	}

	struct connection *connection = connection_new(broker, peer, fd);
	enum outcome outcome = connection ? receive(connection) : PASSED_ON;

	if (outcome == FINISHED ||
	    (outcome == AWAITING &&
	     !(connection_charge(connection) && set_deadline(connection) && await(connection))))
		connection_free(connection);
}
