/* The ring in which the kernel notes each time that this thread leaves a CPU and comes back. */
#pragma once

#include "libclient/base.h"

#define SWITCH_LOG_PAGES 2

struct switch_log {
	const volatile struct perf_event_mmap_page *page; /* NULL if there is none */
	uint32_t page_size;
	uint64_t mapped_at_ns;
};

/* How far the log has been read. */
struct log_position {
	uint32_t head;
	uint64_t back_at_ns; /* when the thread last came back, by CLOCK_MONOTONIC */
	uint64_t ran_ns;     /* how long it had run by then */
};

/* The low half of the ring's head, which moves with every switch. */
static inline const volatile uint32_t *switch_log_word(const struct switch_log *log)
{
	return (const volatile uint32_t *)&log->page->data_head +
	       (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
}

struct log_position switch_log_start(const struct switch_log *log);

/*
 * Gives what happened since the position, which moves on; that holds only if the word still equals
 * its head. False if the thread is off the CPU, so that the caller must be a child of vfork().
 */
bool switch_log_read(const struct switch_log *log, struct log_position *position,
		     struct off_cpu *off_cpu);
