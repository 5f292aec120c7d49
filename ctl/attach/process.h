/* The process to be probed, and the files that it runs. */
#pragma once

#include "ctl/attach/module.h"

struct target_process {
	pid_t pid;  /* 0 if there are only files */
	pid_t task; /* its main thread, or another if that has ended */
	int pidfd;
	int proc_fd; /* its directory in /proc */
	int root_fd;
	int memory_fd;
	struct module **modules; /* the executable comes first */
	size_t module_count;
};

#define PROCESS_NONE                                                       \
	{                                                                  \
		.pidfd = -1, .proc_fd = -1, .root_fd = -1, .memory_fd = -1 \
	}

/* With pid 0, one that has no modules yet. False, with the cause printed, on failure. */
bool process_open(struct target_process *process, pid_t pid);
void process_close(struct target_process *process);

/* Takes fd, and gives the module that it is, new or known. NULL unless it is ELF. */
struct module *process_add_module(struct target_process *process, int fd, const char *path);

/* A file that it may load later, unless it has already. NULL, with the cause printed. */
struct module *process_add_file(struct target_process *process, const char *path);

/* Reads the process's own copy of part of a module. False if it has none. */
bool process_read(const struct target_process *process, struct location from, void *buffer,
		  size_t size);

/* Whether the process has changed this code in memory, other than by being probed. */
bool process_has_patched(const struct target_process *process, struct module *module,
			 struct code code);

/* Each module takes descriptors, as does each probe on an older kernel. */
void raise_descriptor_limit(void);

/* In binding.c. What the loader has put, or will put, in a GOT slot; no module if unknown. */
struct location process_follow_slot(const struct target_process *process, struct location slot);

/*
 * The implementations that an IFUNC may stand for: just one, if the process has chosen. Gives why
 * they cannot be timed, or NULL.
 */
#define IFUNC_CHOICES_MAX 16
const char *process_resolve_ifunc(const struct target_process *process, struct module *module,
				  const struct symbol *ifunc, uint64_t choices[IFUNC_CHOICES_MAX],
				  size_t *count);
