/* A thread's call paths. */
#pragma once

#include "common/segment/walk.h"

/* Adds them to `into`, merged with those that it has. */
void thread_read_paths(struct walk *walk, const struct segment_thread *thread, struct paths *into);

void path_read_name(struct walk *walk, const struct segment_path *path, char name[UINT8_MAX + 1]);

struct off_cpu off_cpu_read(const struct segment_off_cpu *cells);
