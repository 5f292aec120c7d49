#include "daemon/collector/control.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/saturate.h"
#include "common/clock/timer.h"
#include "daemon/collector/answer.h"

#define USER_CONNECTIONS_MAX 32
#define USER_UNREAD_MAX (128U << 20)
#define BUFFER_KEPT_MAX (1U << 20)
#define SILENCE_US_MAX (UINT64_C(30) * 1000000)
#define TIME_SLICE_NS (NS_PER_SECOND / 500)

enum stage {
	STAGE_RECEIVING,
	STAGE_ANSWERING,
	STAGE_FLUSHING,
};

struct control_connection {
	struct control_connection *next;
	struct collector *collector;
	struct usage *user;
	struct caller caller;
	int fd;
	sd_event_source *io, *deadline;
	enum stage stage;
	struct buffer buffer; /* the request, then the reply */
	size_t sent;
	struct answer answer;
};

static void hang_up(struct control_connection *connection)
{
	struct control_connection **link = &connection->collector->connections;

	while (*link != connection)
		link = &(*link)->next;
	*link = connection->next;
	connection->user->connections--;
	connection->collector->store.all.connections--;
	sd_event_source_disable_unref(connection->io);
	sd_event_source_disable_unref(connection->deadline);
	interrupt_timer_start(&connection->collector->interrupt_timer);
	close(connection->fd);
	buffer_clear(&connection->buffer);
	answer_clear(&connection->answer);
	free(connection);
}

void control_close_all(struct collector *collector)
{
	while (collector->connections)
		hang_up(collector->connections);
}

/* This, flush() and reply() give whether the connection is to go on. */
static bool receive(struct control_connection *connection)
{
	struct buffer *in = &connection->buffer;

	if (!buffer_reserve(in, CONTROL_PACKET_SIZE))
		return false;
	interrupt_timer_start(&connection->collector->interrupt_timer);

	ssize_t size =
		recv(connection->fd, in->bytes + in->size, CONTROL_PACKET_SIZE, MSG_DONTWAIT);

	if (size <= 0)
		return size < 0 && errno == EAGAIN;
	in->size += (size_t)size;

	uint64_t needed = frame_size(in->bytes, in->size);

	if (needed > request_size_max(&connection->caller))
		connection->answer.error = -E2BIG;
	else if (needed > in->size)
		return true;
	else
		answer_begin(connection->collector, &connection->caller, &connection->answer,
			     in->bytes);
	in->size = 0;
	connection->stage = STAGE_ANSWERING;
	return true;
}

static bool flush(struct control_connection *connection)
{
	struct buffer *out = &connection->buffer;

	while (connection->sent < out->size) {
		size_t part = (size_t)min_u64(out->size - connection->sent, CONTROL_PACKET_SIZE);

		if (send(connection->fd, out->bytes + connection->sent, part,
			 MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
			return errno == EAGAIN;
		connection->sent += part;
	}
	connection->sent = out->size = 0;
	if (out->room > BUFFER_KEPT_MAX)
		buffer_clear(out);
	return connection->stage != STAGE_FLUSHING;
}

static size_t bytes_unread(const struct collector *collector, const struct usage *user)
{
	size_t bytes = 0;

	for (const struct control_connection *each = collector->connections; each;
	     each = each->next)
		bytes += each->user == user ? each->buffer.size : 0;
	return bytes;
}

/* Makes the reply only as fast as the caller reads it, and for a time slice at most. */
static bool reply(struct control_connection *connection)
{
	uint64_t until_ns = clock_ns(CLOCK_MONOTONIC) + TIME_SLICE_NS;
	struct buffer *out = &connection->buffer;

	if (!out->size && bytes_unread(connection->collector, connection->user) > USER_UNREAD_MAX)
		connection->answer.error = -EBUSY;
	while (connection->stage == STAGE_ANSWERING && out->size < CONTROL_PACKET_SIZE &&
	       clock_ns(CLOCK_MONOTONIC) < until_ns)
		if (!answer_step(connection->collector, &connection->caller, &connection->answer,
				 out))
			connection->stage = STAGE_FLUSHING;
	return flush(connection) && sd_event_source_set_io_events(connection->io, EPOLLOUT) >= 0;
}

static int on_ready(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct control_connection *connection = context;
	bool goes_on = connection->stage != STAGE_RECEIVING || receive(connection);

	(void)source;
	(void)fd;
	(void)events;
	if (goes_on && connection->stage != STAGE_RECEIVING)
		goes_on = reply(connection);
	if (goes_on)
		sd_event_source_set_time_relative(connection->deadline, SILENCE_US_MAX);
	else
		hang_up(connection);
	return 0;
}

static int on_deadline(sd_event_source *source, uint64_t now, void *connection)
{
	(void)source;
	(void)now;
	hang_up(connection);
	return 0;
}

/* The last places are kept for the administrator. */
static bool is_one_too_many(const struct control_connection *connection)
{
	uint64_t kept = connection->caller.is_administrator ? 0 : USER_CONNECTIONS_MAX;

	return connection->user->connections > USER_CONNECTIONS_MAX ||
	       connection->collector->store.all.connections > CONNECTIONS_MAX - kept;
}

static bool begin(struct control_connection *connection)
{
	struct collector *collector = connection->collector;

	if (is_one_too_many(connection)) {
		store_refuse(&collector->store, connection->caller.uid, REFUSED_CONNECTIONS);
		connection->answer.error = -EBUSY;
		answer_step(collector, &connection->caller, &connection->answer,
			    &connection->buffer);
		flush(connection);
		return false;
	}
	return sd_event_add_io(collector->loop, &connection->io, connection->fd, EPOLLIN, on_ready,
			       connection) >= 0 &&
	       sd_event_add_time_relative(collector->loop, &connection->deadline, CLOCK_MONOTONIC,
					  SILENCE_US_MAX, 0, on_deadline, connection) >= 0;
}

void control_accept(struct collector *collector, int fd, uint64_t pid_namespace)
{
	struct control_connection *connection = calloc(1, sizeof(*connection));

	if (!connection || caller_identify(collector, fd, pid_namespace, &connection->caller) ||
	    !(connection->user = store_user(&collector->store, connection->caller.uid))) {
		free(connection);
		close(fd);
		return;
	}
	connection->collector = collector;
	connection->fd = fd;
	connection->next = collector->connections;
	collector->connections = connection;
	connection->user->connections++;
	collector->store.all.connections++;
	if (!begin(connection))
		hang_up(connection);
}
