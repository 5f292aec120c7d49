#include "daemon/broker/handover.h"

#include <errno.h>

#include "common/abi/message.h"

/* The link outlives the daemon under systemd, so whatever has been welcomed is safe. */
static int pass_on(const struct handover *handover, const struct connection *connection)
{
	bool has_segment = connection->segment_fd >= 0;
	const int fds[] = { connection->fd, connection->segment_fd };
	struct message_welcome welcome = {
		.header = MESSAGE_HEADER(MESSAGE_WELCOME),
		.alive = handover->liveness->alive,
	};
	int error = message_send(sd_event_source_get_io_fd(handover->writable),
				 &connection->description, sizeof(connection->description), fds,
				 has_segment ? 2 : 1);

	/* This fails if the program has already exited. Its samples count all the same. */
	if (!error && has_segment)
		message_send(connection->fd, &welcome, sizeof(welcome), &handover->liveness->fd, 1);
	return error;
}

static void drop_first(struct handover *handover)
{
	struct connection *first = STAILQ_FIRST(&handover->line);

	STAILQ_REMOVE_HEAD(&handover->line, in_line);
	connection_free(first);
}

/* Gives the error that stopped it, if the line is not empty. */
static int send_what_fits(struct handover *handover)
{
	while (!STAILQ_EMPTY(&handover->line)) {
		int error = pass_on(handover, STAILQ_FIRST(&handover->line));

		if (error == -EAGAIN || error == -EPIPE || error == -ECONNRESET)
			return error;
		drop_first(handover);
	}
	return 0;
}

static int on_writable(sd_event_source *source, int fd, uint32_t events, void *handover)
{
	int error = send_what_fits(handover);

	(void)fd, (void)events;
	if (error && error != -EAGAIN)
		return sd_event_exit(sd_event_source_get_event(source), error);
	return sd_event_source_set_enabled(source, error ? SD_EVENT_ON : SD_EVENT_OFF);
}

int handover_open(struct handover *handover, sd_event *loop, int link_fd,
		  const struct liveness *liveness)
{
	STAILQ_INIT(&handover->line);
	handover->liveness = liveness;
	return sd_event_add_io(loop, &handover->writable, link_fd, EPOLLOUT, on_writable, handover);
}

void handover_close(struct handover *handover)
{
	if (!handover->writable)
		return;
	send_what_fits(handover);
	while (!STAILQ_EMPTY(&handover->line))
		drop_first(handover);
	handover->writable = sd_event_source_disable_unref(handover->writable);
}

void handover_add(struct handover *handover, struct connection *connection)
{
	bool blocked = !STAILQ_EMPTY(&handover->line);

	connection_keep(connection);
	STAILQ_INSERT_TAIL(&handover->line, connection, in_line);
	if (!blocked && send_what_fits(handover))
		sd_event_source_set_enabled(handover->writable, SD_EVENT_ON);
}
