/* Learning when a thread was off the CPU, from the best source that it has at the time. */
#pragma once

#include "common/clock/timer.h"
#include "libclient/slot.h"
#include "libclient/switch_log.h"

enum watch_source {
	WATCH_NONE,
	WATCH_POLL, /* the thread's CPU-time clock, by system call */
	WATCH_LOG,
	WATCH_SLOT,
};

struct watch {
	uint32_t tid;
	bool needs_time_off; /* its clock depends on that, so it polls if it has to */
	struct switch_log log;
};

struct poll_position {
	uint64_t since_ns, cost_ns; /* of this stretch of polling */
	bool has_schedstat;
	uint64_t switches, wait_ns; /* as that last gave them */
};

/* How far the thread's absences are known. */
struct watch_position {
	enum watch_source source;
	uint32_t link_generation;
	const volatile uint32_t *word; /* it equals `seen` until the source has more to tell */
	uint32_t seen;
	struct timer_pair pair;
	uint64_t cpu_ns;
	uint64_t cpu_at_ns; /* when its CPU time was that, plus the known time off the CPU since */
	union {
		struct poll_position poll;
		struct log_position log;
		struct slot_position slot;
	};
};

struct absence {
	struct off_cpu off_cpu;
	uint64_t ticks;	    /* that the thread did not spend on its own work */
	bool is_incomplete; /* off_cpu does not cover all of the time */
	enum drop_reason fault;
};

/* Roughly: for limits, and never for a figure. */
uint64_t ticks_per_us(void);

void watch_start(const struct watch *watch, struct watch_position *position);

/*
 * What happened since the position, which moves on. That holds only if its word is unchanged
 * afterwards. The source is known to have worked until the timer read `sound_until`.
 */
struct absence watch_catch_up(const struct watch *watch, struct watch_position *position,
			      uint64_t sound_until);

/* Whether an unchanged word means that there is nothing to catch up with. */
bool watch_sees_all(const struct watch *watch, const struct watch_position *position);

/* How long that may be assumed. */
uint64_t watch_patience_ticks(const struct watch_position *position);

/* Whether polling has gone on for seconds, and has cost more than a hundredth of them. */
bool watch_is_too_costly(const struct watch_position *position);

static inline bool watch_counts_switches(const struct watch_position *position)
{
	return position->source == WATCH_POLL ? position->poll.has_schedstat
					      : position->source != WATCH_NONE;
}

/* As segment_scope has it, for the thread's last `sleep_ns` of sleep. */
static inline uint32_t watch_sleep_syscall(const struct watch_position *position, uint64_t sleep_ns)
{
	return sleep_ns && position->source == WATCH_SLOT
		       ? slot_sleep_syscall(&position->slot.copy, sleep_ns)
		       : 0;
}
