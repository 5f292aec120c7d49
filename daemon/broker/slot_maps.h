/* Each user's map of scheduling slots, which only they are given, and only to read. */
#pragma once

#include <sys/types.h>

#include "bpf/sched.h"

struct slot_map {
	int fd; /* 0 if there is no such map */
	uid_t uid;
	size_t processes; /* that use it */
};

/* The BPF programs find a map by its place here. */
struct slot_maps {
	struct slot_map all[SCHED_USERS_MAX];
};

struct slot_map *slot_maps_find(struct slot_maps *maps, uid_t uid);

/* An empty place, made by closing an unused map if need be. NULL past the limit. */
struct slot_map *slot_maps_vacate(struct slot_maps *maps);

void slot_maps_close(struct slot_maps *maps);

/* Makes a map and puts it in the outer one. Gives its descriptor or a negative errno. It blocks. */
int slot_map_create(int outer_fd, __u32 index);
