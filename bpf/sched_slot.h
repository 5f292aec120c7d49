/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* One thread's scheduling totals: BPF writes them, and the thread maps them to read. */
#pragma once

#include <linux/types.h>

/* Only the thread itself reads this, while it runs: it retries if `switches` moved meanwhile. */
struct sched_slot {
	__u64 owner;	  /* the grant's slot_owner, for as long as the totals are kept */
	__u64 switches;	  /* counted as the thread comes back on a CPU */
	__u64 wait_ns;	  /* runnable, after preemption or a wake-up */
	__u64 scratch[5]; /* the BPF programs' own */
};
