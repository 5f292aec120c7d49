/* Answers HTTP requests for /metrics. */
#pragma once

#include "ctl/prometheus/exposition.h"
#include "ctl/serve/token.h"

struct endpoint {
	const char *directory; /* the daemon's */
	struct token token;
	struct exposition exposition;
	bool serves_one_offs;
	int last_error; /* so that an outage is logged once */
	struct MHD_Daemon *server;
};

/* Answers on a thread of its own, and takes over the socket. False on failure. */
bool endpoint_start(struct endpoint *endpoint, int listener);
void endpoint_stop(struct endpoint *endpoint);
