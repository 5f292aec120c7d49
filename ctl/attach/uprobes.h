/* Probes that exist only as descriptors, so that the kernel removes them however we end. */
#pragma once

#include "ctl/attach/plan.h"

struct uprobes {
	int program_fd;
	bool in_bulk; /* the program was loaded with UPROBE_MULTI */
	int *fds;
	size_t fd_count;
};

/* BPF_TRACE_UPROBE_MULTI, which headers before Linux 6.6 lack. */
#define UPROBE_MULTI 48

/* Whether the kernel can place a file's probes in one call, which also removes them far faster. */
bool uprobes_work_in_bulk(void);

/* The probes must be ordered by module. Cookies count up. False, with the cause printed. */
bool uprobes_place(struct uprobes *uprobes, pid_t pid, const struct probe *probes, size_t count,
		   uint32_t first_cookie);

/* On return, the program has stopped running. */
void uprobes_remove(struct uprobes *uprobes);
