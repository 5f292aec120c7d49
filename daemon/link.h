/* What the broker passes to the collector, over a SOCK_SEQPACKET socket pair, in order of arrival.
 */
#pragma once

#include <stdint.h>

enum link_type {
	LINK_SEGMENT = 1, /* with the program's connection, then its memfd, which is unchecked */
	LINK_CONTROL,	  /* with a connection whose CONTROL message has been read */
};

/* The collector asks the connection itself who is at its other end. */
struct link_message {
	uint32_t type;
};
