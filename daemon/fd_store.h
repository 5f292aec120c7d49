/* What systemd holds over a restart or a crash. Without systemd, all this does nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct stored_segment {
	uint32_t serial;
	int fd;
};

/* What the daemon was started with. A descriptor that it was not given is -1. */
struct inheritance {
	int listener;
	int link[2]; /* the broker's end, then the collector's */
	struct stored_segment *segments;
	size_t segment_count;
};

/* A name keeps only these bits of a serial, since all must fit in one environment variable. */
#define SERIAL_MASK 0xffffffU

bool fd_store_exists(void);

/* Also makes the link, and stores it so that what is on its way outlives both halves. */
int fd_store_inherit(struct inheritance *inheritance);

void fd_store_add(uint64_t serial, int fd);
void fd_store_remove(uint64_t serial);
