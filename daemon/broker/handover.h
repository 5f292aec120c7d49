/* The line of connections that wait for the collector. It never blocks, and keeps their order. */
#pragma once

#include "daemon/broker/connection.h"

struct handover {
	STAILQ_HEAD(, connection) line;
	sd_event_source *writable; /* NULL until opened */
	sd_event_source *paused;   /* until the link has room; may be NULL */
	/* Kept from a pause until there is room, so that no second pause follows. */
	sd_event_source *pause_timer;
};

/* The loop ends with an error if the collector goes. Gives 0 or a negative errno. */
int handover_open(struct handover *handover, sd_event *loop, int link_fd);
void handover_close(struct handover *handover);

/* Takes the connection over, with its segment if it has one, and welcomes that once it is sent. */
void handover_add(struct handover *handover, struct connection *connection);

/* Unless the link has plenty of room, turns the source off for a short while, and gives true. */
bool handover_pause(struct handover *handover, sd_event_source *source);
