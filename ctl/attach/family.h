/* The processes that are being probed: those named or in a unit, and their descendants. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Each takes probes of its own, which are slow to remove. */
#define FAMILY_MAX 256

struct member {
	pid_t pid;
	pid_t task; /* a live thread, by which the kernel finds its memory */
	int pidfd;
	bool is_probed;
};

struct family {
	const char *cgroup; /* the directory of one whose processes all belong, or NULL */
	struct member *members;
	size_t count;
	size_t ever_count; /* with those that have ended */
	bool was_full;
};

void family_add(struct family *family, pid_t pid, pid_t task);

/* Adds the processes that are new, and forgets the members that have ended. */
void family_refresh(struct family *family);

/* The process with the lowest id; 0 if there is none. */
pid_t family_lowest(const struct family *family);
bool family_has_task(const struct family *family, pid_t task);
void family_clear(struct family *family);
