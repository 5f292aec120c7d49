/* Opening perf events that count for one thread. The library never uses this. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "common/abi/protocol.h"

#define PMU_DIRECTORY "/sys/bus/event_source/devices"

/* How to ask for one event: once for each kind of core that must count it. */
struct counter_recipe {
	size_t count; /* 0 if some kind of core lacks the event */
	struct {
		uint32_t type;
		uint64_t config;
	} pmus[PMUS_MAX];
	/*
	 * It goes ahead of events that take turns. Where other pinned events leave it no counter,
	 * it stops, and its times with it, until it is enabled again.
	 */
	bool is_pinned;
};

/* Looks the PMUs up in `directory`, which is PMU_DIRECTORY outside tests. */
struct counter_recipe counter_recipe_for(const char *directory, const struct event_type *event);

/*
 * What these open cannot sample, and ends when the thread execs. `tid` is 0 for the
 * caller. They give a negative errno on failure, and leave nothing open.
 */

/* Fills recipe->count descriptors, whose counts add up, and gives 0. */
int counter_open_all(const struct counter_recipe *recipe, pid_t tid, bool user_only, int *fds);

/* Opens one event as perf_event_open(2) does, leaving out guests wherever the PMU can. */
int counter_open_event(struct perf_event_attr *attr, pid_t tid, int cpu);

/* Gives the descriptor of a switch log, as common/abi/protocol.h describes it. */
int switch_log_open(pid_t tid);

/*
 * Gives the descriptor of an event that counts nothing. While one is open, others open in
 * microseconds; the first on an idle machine takes milliseconds.
 */
int warm_up_event_open(void);

enum cause cause_of_errno(int error);
