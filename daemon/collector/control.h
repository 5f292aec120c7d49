/* Control connections: each brings one request and takes its reply, as fast as it reads. */
#pragma once

#include "daemon/collector/collector.h"

/* Each holds a descriptor, so the collector keeps this many spare. */
#define CONNECTIONS_MAX 512

/* Takes over the descriptor. */
void control_accept(struct collector *collector, int fd, uint64_t pid_namespace);
void control_close_all(struct collector *collector);
