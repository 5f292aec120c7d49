/* Loads bpf/sched.bpf.c, gives threads their slots, and keeps it attached while any has one. */
#pragma once

#include <systemd/sd-event.h>

#include "common/abi/protocol.h"
#include "daemon/broker/asker.h"

struct sched;

/* Gives 0 or a negative errno: -EXDEV if the daemon is not in the machine's own PID namespace. */
int sched_new(sd_event *loop, struct sched **sched);
void sched_free(struct sched *sched);

/* Why the programs could not be attached when last needed, as a negative errno; else 0. */
int sched_attach_error(const struct sched *sched);

/* Puts the thread's slot in the grant, and lends the descriptor of its map; -1 if there is none. */
int sched_register(struct sched *sched, const struct asker *asker, struct message_grant *grant);
void sched_unregister(struct sched *sched, const struct asker *asker);
