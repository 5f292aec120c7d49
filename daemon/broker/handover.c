#include "daemon/broker/handover.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "common/abi/message.h"
#include "daemon/broker/program.h"

/* Past this, the socket's short queue might fill, and that would hold programs up. */
#define PAUSE_MAX_US 500000

static int pass_on(const struct handover *handover, const struct connection *connection)
{
	int fd = connection->description.type == LINK_SEGMENT ? connection->segment_fd
							      : connection->fd;

	return message_send(sd_event_source_get_io_fd(handover->writable), &connection->description,
			    sizeof(connection->description), &fd, fd >= 0);
}

/* The link outlives the daemon under systemd, so whatever has been welcomed is safe. */
static void finish_first(struct handover *handover, bool was_sent)
{
	struct connection *first = STAILQ_FIRST(&handover->line);

	STAILQ_REMOVE_HEAD(&handover->line, in_line);
	if (!was_sent || first->segment_fd < 0 || first->fd < 0) {
		connection_free(first);
		return;
	}
	close(first->segment_fd);
	first->segment_fd = -1;
	program_welcome(first);
}

/* Gives the error that stopped it, if the line is not empty. */
static int send_what_fits(struct handover *handover)
{
	while (!STAILQ_EMPTY(&handover->line)) {
		int error = pass_on(handover, STAILQ_FIRST(&handover->line));

		if (error == -EAGAIN || error == -EPIPE || error == -ECONNRESET)
			return error;
		finish_first(handover, !error);
	}
	return 0;
}

static void resume(struct handover *handover)
{
	if (handover->paused)
		sd_event_source_set_enabled(handover->paused, SD_EVENT_ON);
	handover->paused = NULL;
}

static int on_pause_over(sd_event_source *source, uint64_t now, void *handover)
{
	(void)source, (void)now;
	resume(handover);
	return 0;
}

static int on_writable(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct handover *handover = userdata;
	int error = send_what_fits(handover);

	(void)fd, (void)events;
	if (error && error != -EAGAIN)
		return sd_event_exit(sd_event_source_get_event(source), error);
	if (!error) {
		resume(handover);
		handover->pause_timer = sd_event_source_disable_unref(handover->pause_timer);
	}
	return sd_event_source_set_enabled(source, error ? SD_EVENT_ON : SD_EVENT_OFF);
}

int handover_open(struct handover *handover, sd_event *loop, int link_fd)
{
	STAILQ_INIT(&handover->line);
	return sd_event_add_io(loop, &handover->writable, link_fd, EPOLLOUT, on_writable, handover);
}

void handover_close(struct handover *handover)
{
	if (!handover->writable)
		return;
	send_what_fits(handover);
	while (!STAILQ_EMPTY(&handover->line))
		finish_first(handover, false);
	handover->writable = sd_event_source_disable_unref(handover->writable);
	handover->pause_timer = sd_event_source_disable_unref(handover->pause_timer);
}

void handover_add(struct handover *handover, struct connection *connection)
{
	bool blocked = !STAILQ_EMPTY(&handover->line);

	connection_keep(connection);
	STAILQ_INSERT_TAIL(&handover->line, connection, in_line);
	if (!blocked && send_what_fits(handover))
		sd_event_source_set_enabled(handover->writable, SD_EVENT_ON);
}

/* A socket counts as writable only while three quarters of its buffer are free. */
bool handover_pause(struct handover *handover, sd_event_source *source)
{
	struct pollfd link = { sd_event_source_get_io_fd(handover->writable), POLLOUT, 0 };

	if (handover->pause_timer || poll(&link, 1, 0) == 1 ||
	    sd_event_add_time_relative(sd_event_source_get_event(source), &handover->pause_timer,
				       CLOCK_MONOTONIC, PAUSE_MAX_US, 1000, on_pause_over,
				       handover) < 0)
		return false;
	handover->paused = source;
	sd_event_source_set_enabled(source, SD_EVENT_OFF);
	sd_event_source_set_enabled(handover->writable, SD_EVENT_ON);
	return true;
}
