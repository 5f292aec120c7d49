/* Reading the slot in which BPF keeps this thread's time off the CPU. */
#pragma once

#include "bpf/sched_slot.h"
#include "libclient/base.h"

struct slot_position {
	const volatile struct sched_slot *slot; /* NULL until the thread has left a CPU */
	struct sched_slot copy;
};

/* Takes a new copy. Gives the word that will change when that is out of date, and its value. */
const volatile uint32_t *slot_read(struct slot_position *position, uint32_t tid, uint32_t *seen);

struct off_cpu slot_difference(const struct sched_slot *now, const struct sched_slot *earlier);

/* Ends the absence of a copy that missed the thread's return, as BPF will when it next leaves. */
void slot_come_back(struct sched_slot *copy, uint64_t now_ns, uint64_t cpu_ns);

/* The system call that took most of the last `sleep_ns` of sleep, plus 1; 0 if unknown. */
uint32_t slot_sleep_syscall(const struct sched_slot *copy, uint64_t sleep_ns);
