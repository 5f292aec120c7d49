/* Probes that exist only as descriptors, so that the kernel removes them however we end. */
#pragma once

#include <pthread.h>

#include "ctl/attach/plan.h"

/* BPF_TRACE_UPROBE_MULTI, which headers before Linux 6.6 lack. */
#define UPROBE_MULTI 48

/* A probe that does nothing, placed in the background. */
struct primer {
	bool is_started;
	pthread_t thread;
	int program_fd, link_fd;
	uint64_t offset;
};

struct uprobe_link {
	int fd;
	pid_t task;
	uint32_t cookie; /* of its first probe */
};

struct uprobes {
	int program_fd;
	bool in_bulk; /* one link holds a file's probes: the program must be of type UPROBE_MULTI */
	struct primer primer;
	struct uprobe_link *links;
	size_t link_count;
};

/*
 * Finds out whether probes can go in bulk. Placing the first makes the kernel wait for an RCU
 * grace period, so this also gets that under way, on an instruction of ours that never runs.
 */
void uprobes_prepare(struct uprobes *uprobes, struct location unused);

/* The probes must be ordered by module. False, with the cause printed unless the task has ended. */
bool uprobes_place(struct uprobes *uprobes, pid_t pid, const struct probe *probes, size_t count);

void uprobes_remove_if(struct uprobes *uprobes,
		       bool (*is_unwanted)(const struct uprobe_link *link, const void *context),
		       const void *context);

/* On return, the program has stopped running. */
void uprobes_remove(struct uprobes *uprobes);
