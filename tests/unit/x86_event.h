/* What the two halves of the model of the x86 kernel share. */
#pragma once

#include "tests/unit/x86_kernel.h"

#define EVENTS 16

struct event {
	enum {
		UNUSED,
		FAILED,
		DISABLED,
		WAITING,
		ACTIVE
	} state;
	int fd; /* the opener's, or -1 */
	ino_t inode;
	struct perf_event_mmap_page *page;
	void *mapping; /* the user's */
	bool is_hardware, is_pinned;
	unsigned core_kind, counter;
	uint64_t count, last_read, enabled_ns, running_ns;
	int64_t period_left;
};

extern struct event events[EVENTS];

bool event_is_counting(const struct event *event);
void event_publish(const struct event *event);
void event_update(struct event *event);
void event_stop(struct event *event);
void take_ns(uint64_t ns);
void maybe_disturb(void);
