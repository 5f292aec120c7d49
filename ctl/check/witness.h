/* The kernel's own account of a thread, against which the library's samples are judged. */
#pragma once

#include "common/abi/message.h"

struct witness {
	enum clock_id clock;
	struct attachments events; /* perf events that count what the clock does; may be none */
};

/* Cycles for a cycle clock, and otherwise nanoseconds. */
struct testimony {
	bool has_count;
	uint64_t count; /* by read(2) */
	uint64_t cpu_ns, elapsed_ns;
};

struct bounds {
	double least, most;
};

/* For the calling thread. */
void witness_open(struct witness *witness, enum clock_id clock);
void witness_close(struct witness *witness);
struct testimony witness_read(const struct witness *witness);

/* What the clock may have advanced by between two readings, with that many rounds of spin(). */
struct bounds witness_bounds(const struct witness *witness, const struct testimony *from,
			     const struct testimony *to, size_t rounds);
const char *witness_name(const struct witness *witness, const struct testimony *testimony);

/* Opens events on the calling thread that compete for the PMU, as `perf stat` would. */
void rival_open(struct attachments *events);
