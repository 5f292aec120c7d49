/* How records of running processes come to be. */
#pragma once

#include <sys/socket.h>

#include "daemon/collector/collector.h"

/* Takes over the memfd of a HELLO. */
void admit_segment(struct collector *collector, struct ucred peer, uint64_t pid_namespace, int fd);

/* Shows figures that were measured from outside. Gives 0 or a negative errno. */
int admit_submission(struct collector *collector, const struct entry *entry, uint64_t run_tag);

/* Gives the journal's running processes their segments back, and takes over the descriptors. */
void admit_survivors(struct collector *collector, const struct inheritance *inheritance);

/* Ends those of them that are gone. Call it after their waiting HELLOs have had a moment. */
void admit_watch_survivors(struct collector *collector);
