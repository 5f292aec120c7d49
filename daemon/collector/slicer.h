/*
 * Makes history. At the end of each slice of time, and when a process ends, what it has recorded
 * since its last cut goes to its program's series. The reading that it was cut at is in the same
 * write to the journal, so a crash counts no sample twice, and leaves none out.
 */
#pragma once

#include "daemon/collector/collector.h"

/* Gives 0 or a negative errno. */
int slicer_start(struct collector *collector);
void slicer_stop(struct collector *collector);

/* Says that a process is running. */
void slicer_wake(struct collector *collector);

/* The part of a core that cutting the running processes takes, going by those cut so far. */
double slicer_load(const struct collector *collector);

/* Brings history up to date with a running process. It ignores any other record. */
void slicer_cut(struct collector *collector, struct record *process);

/* Cuts at the last reading of a process that has just been listed as exited, and logs both. */
void slicer_put_exited(struct collector *collector, struct record *process, bool is_whole);

/* Call it before an exited process runs again. 0 or -ENOMEM. */
int slicer_resume(const struct collector *collector, struct record *process);
