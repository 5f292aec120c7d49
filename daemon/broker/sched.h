/* Loads bpf/sched.bpf.c, and keeps it attached while it has a process to follow. */
#pragma once

#include "daemon/broker/background.h"

struct sched;

/* What a process is followed with. */
struct sched_grant {
	uint32_t owner; /* 0 if it is not */
	uint32_t slot_map;
	int map_fd; /* lent */
};

/*
 * Gives 0 or a negative errno: -EXDEV if the daemon is not in the machine's own PID namespace.
 * on_ready() is called whenever it is worth trying again what gave -EINPROGRESS.
 */
int sched_new(sd_event *loop, struct background *background, void (*on_ready)(void *),
	      void *context, struct sched **sched);
void sched_free(struct sched *sched);

/* Why the programs could not be attached when last needed, as a negative errno; else 0. */
int sched_attach_error(const struct sched *sched);

/* Gives 0 if sched_follow() can serve this user now, -EINPROGRESS, or another negative errno. */
int sched_prepare(struct sched *sched, uid_t uid);

/* Keeps the programs attached from then on, whether they are needed or not. */
void sched_stay_attached(struct sched *sched);

/* Until the process execs. Call sched_release() once, when it has ended or done that. */
struct sched_grant sched_follow(struct sched *sched, pid_t pid, uid_t uid);
bool sched_is_following(const struct sched *sched, pid_t pid);
void sched_release(struct sched *sched, pid_t pid, struct sched_grant grant);
