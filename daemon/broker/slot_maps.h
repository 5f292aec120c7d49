/* A slot_map is one user's array of scheduling slots: a BPF map that only they are given. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "bpf/sched.h"

struct slot_map {
	const struct sched_slot *slots; /* NULL if there is no such slot_map */
	int fd;
	uid_t uid;
	__u32 next_slot;
};

struct slot_maps {
	int outer_fd; /* of the map in which the programs find them, by their place in `all` */
	struct slot_map all[SCHED_USERS_MAX];
};

void slot_maps_close(struct slot_maps *slot_maps);

/* The user's slot_map, which is made if need be. NULL past the limit. */
struct slot_map *slot_maps_find(struct slot_maps *slot_maps, uid_t uid);

/* If every place is taken, gives up a slot_map with no threads. None ever passes to another user.
 */
void slot_maps_make_room(struct slot_maps *slot_maps);

/* Finds a slot that has no owner. */
bool slot_map_find_free(struct slot_map *slot_map, __u32 *slot);
