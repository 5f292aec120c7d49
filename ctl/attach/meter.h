/* The BPF programs, loaded for one plan, and the figures that they keep. */
#pragma once

#include "common/base/saturate.h"
#include "common/model/model.h"
#include "ctl/attach/budget.h"
#include "ctl/attach/clock.h"
#include "ctl/attach/family.h"
#include "ctl/attach/uprobes.h"

/* It needs the types from bpf/attach.h. */
#include "bpf/attach.skel.h"

/* The tool times two empty functions of its own. Their rows and probes follow the plan's. */
#define DECOY_COUNT 2

struct meter {
	const struct plan *plan;
	struct module *self; /* this executable */
	struct probe_clock clock;
	struct attach_bpf *bpf;
	struct uprobes uprobes;
	struct family family;
	volatile struct site *sites; /* the BPF program's own */
	struct probe_budget budget;
	uint32_t generation; /* see placement.c */
	bool has_stopped;
};

/* These print the cause of a failure. Close the meter whatever they give. */
bool meter_open(struct meter *meter);
bool meter_start(struct meter *meter, const struct target_process *process, const struct plan *plan,
		 enum clock_id clock);
void meter_stop(struct meter *meter);
void meter_close(struct meter *meter);

/* In placement.c. Probes the family's new members; false if that failed for any. */
bool meter_follow_forks(struct meter *meter);
/* As budget_check(), and takes the probes out. */
void meter_keep_budget(struct meter *meter, uint32_t budget_ppm, uint64_t passed_ns);

/* In calibrate.c. The instruction set of this build; NULL if it is not supported. */
extern const struct isa *const native_isa;
void unused_decoy(void);
bool meter_calibrate(struct meter *meter);

/* In readout.c. They give 0 or a negative errno. */
int meter_read_function(const struct meter *meter, uint32_t function, struct histogram *histogram,
			struct totals *totals);
int meter_read(const struct meter *meter, struct entry *entry);
/* In call_paths.c. */
int meter_read_paths(const struct meter *meter, struct paths *paths);

static inline struct off_cpu off_cpu_from(struct off_time off)
{
	uint64_t wait_ns = min_u64(off.wait_ns, off.off_ns);

	return (struct off_cpu){ off.switches, off.off_ns, wait_ns, off.off_ns - wait_ns };
}

/* Where some of the tool's own code is. */
static inline struct location meter_locate(const struct meter *meter, uintptr_t code)
{
	return (struct location){ meter->self, code - meter->self->bias };
}
