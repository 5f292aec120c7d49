/* A perf event that the daemon granted: one part for each kind of core, added up. */
#pragma once

#include "common/abi/protocol.h"
#include "libclient/base.h"

/* How to read a clock, for as long as *word equals seen. */
struct clock_source {
	const volatile uint32_t *word;
	uint32_t seen;
	uint32_t index; /* of the PMU counter, from 1; 0 for the timer */
	uint32_t unused_bits;
	uint64_t offset;
};

struct counter {
	uint32_t part_count; /* 0 if there is no such counter */
	bool by_read;
	union {
		const volatile struct perf_event_mmap_page *page;
		struct kept_fd *file;
	} parts[PMUS_MAX];
};

struct count {
	uint64_t value;
	uint32_t missed_ns; /* moves whenever the thread ran uncounted */
	bool is_counting;   /* if not, the value may be stale */
};

/* False if the source is out of date. Reading a counter that was withdrawn may trap. */
ALWAYS_INLINE bool source_read(const struct clock_source *source, uint32_t seen, uint64_t *value)
{
	uint32_t index = source->index;

	if (!index)
		*value = timer_read() + source->offset;
	else if (likely(*source->word == seen))
		*value = page_count(index, source->unused_bits, source->offset);
	else
		return false;
	compiler_barrier();
	return likely(*source->word == seen);
}

/* Takes over the descriptors, whatever happens. The process lock is held. */
enum cause counter_open(struct counter *counter, const struct granted_counter *granted,
			const int *fds);
void counter_close(struct counter *counter);

/* For one that is read through pages. The index is 0 if it cannot be read now. */
struct clock_source counter_source(const struct counter *counter, uint32_t *missed_ns);

struct count counter_read(const struct counter *counter);

/* Maps what perf keeps for an event, and closes the descriptor. NULL, with the cause. */
const volatile struct perf_event_mmap_page *perf_map(int fd, size_t pages, enum cause *cause);
void perf_unmap(const volatile struct perf_event_mmap_page *page, size_t pages);
