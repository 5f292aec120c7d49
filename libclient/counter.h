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

/* A clock's stamps are believed for this many cycles, about 100 us, after counter_read(). */
#define TRUSTED_CYCLES (UINT64_C(1) << 18)

union counter_part {
	const volatile struct perf_event_mmap_page *page;
	struct kept_fd *file;
};

struct counter {
	uint32_t part_count; /* 0 if there is no such counter */
	bool by_read;
	bool is_clock; /* so its readings are held against the timer */
	bool has_counted;
	union counter_part parts[PMUS_MAX];

	uint32_t gaps; /* moves whenever the count may have missed some of the thread */
	uint32_t missed_ns[PMUS_MAX]; /* as last seen while each part ran */

	uint64_t base; /* added to the count, to carry a clock over a leap or onto new parts */
	uint64_t last_value, last_ticks;
};

struct count {
	uint64_t value;
	uint32_t gaps;
	bool is_counting; /* if not, the value may be stale */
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
struct clock_source counter_source(struct counter *counter, uint32_t *gaps);

struct count counter_read(struct counter *counter);

/* Why a new counter does not count. */
enum cause counter_obstacle(const struct counter *counter);

/* Has a clock go on with the parts of `fresh`, which is left to be closed. The lock is held. */
void counter_replace(struct counter *counter, struct counter *fresh);

/* Maps what perf keeps for an event, and closes the descriptor. NULL, with the cause. */
const volatile struct perf_event_mmap_page *perf_map(int fd, size_t pages, enum cause *cause);
void perf_unmap(const volatile struct perf_event_mmap_page *page, size_t pages);
