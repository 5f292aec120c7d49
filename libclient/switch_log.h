/* The ring in which the kernel notes each time that this thread leaves a CPU and comes back. */
#pragma once

#include "libclient/base.h"

#define SWITCH_LOG_PAGES 2

struct switch_log {
	const volatile struct perf_event_mmap_page *page; /* NULL if there is none */
	uint32_t page_size;
};

/* How far the log has been read. */
struct log_position {
	uint32_t head;
	uint64_t back_at_ns; /* when the thread last came back, by CLOCK_MONOTONIC_RAW */
	uint64_t ran_ns;     /* how long it had run by then */
};

struct absence {
	uint64_t switches;
	uint64_t off_ns;
	uint64_t preempted_ns; /* the part of off_ns that is known to have followed a preemption */
};

/* The low half of the ring's head, which moves with every switch. */
static inline const volatile uint32_t *switch_log_word(const struct switch_log *log)
{
	return (const volatile uint32_t *)&log->page->data_head +
	       (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
}

/* For a log that was mapped just now. */
struct log_position switch_log_start(const struct switch_log *log);

/* What happened since the position, which moves on. It holds only if the word equals its head. */
struct absence switch_log_read(const struct switch_log *log, struct log_position *position);
