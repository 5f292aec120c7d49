/* Reading a counter through the page that the kernel keeps for a perf event. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "common/clock/timer.h"

/* Tests put a simulated counter here. */
#ifndef PMU_READ
#define PMU_READ pmu_read
#endif

/* Far beyond any real core. */
#define CYCLES_PER_NS_MAX 20

/* The kernel writes the page only on this thread's CPU, so only the compiler needs holding back. */
#define compiler_barrier() __atomic_signal_fence(__ATOMIC_SEQ_CST)

/* How to read the counter, for as long as the page's lock keeps this value. */
struct page_state {
	uint32_t lock;
	uint32_t index; /* 0: it must not be read, and offset may be stale */
	uint32_t unused_bits;
	uint64_t offset;
	uint64_t enabled_ns, running_ns;
};

/* The state may be torn: compare the lock before and after each use of it. */
static inline struct page_state page_state_read(const volatile struct perf_event_mmap_page *page)
{
	struct page_state state = { .lock = page->lock };
	uint32_t width = page->pmc_width;

	if (ARCH_READS_PMU && page->cap_user_rdpmc && width && width <= 8 * sizeof(long)) {
		state.index = page->index;
		state.unused_bits = 64 - width;
	}
	state.offset = (uint64_t)page->offset;
	/*
	 * The offset is the count less the register's start, which is negative. If the kernel read
	 * the register just before the page was mapped, as any PMU interrupt has it do, it takes
	 * that start without its sign.
	 */
	if (state.index && state.unused_bits && (int64_t)state.offset < 0)
		state.offset += UINT64_C(1) << width;
	state.enabled_ns = page->time_enabled;
	state.running_ns = page->time_running;
	return state;
}

/* The hardware counts up from a negative start, and the kernel folds in each overflow. */
static inline uint64_t page_count(uint32_t index, uint32_t unused_bits, uint64_t offset)
{
	return offset + (uint64_t)((int64_t)(PMU_READ(index - 1) << unused_bits) >> unused_bits);
}
