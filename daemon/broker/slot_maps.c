#include "daemon/broker/slot_maps.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define POLL_US 50

struct insertion {
	int outer_fd, fd;
	__u32 index;
};

static void *insert(void *argument)
{
	struct insertion *insertion = argument;

	bpf_map_update_elem(insertion->outer_fd, &insertion->index, &insertion->fd, BPF_ANY);
	free(insertion);
	return NULL;
}

static bool is_inserted(const struct insertion *insertion)
{
	struct bpf_map_info info = { 0 };
	__u32 size = sizeof(info), found_id;

	return !bpf_obj_get_info_by_fd(insertion->fd, &info, &size) &&
	       !bpf_map_lookup_elem(insertion->outer_fd, &insertion->index, &found_id) &&
	       found_id == info.id;
}

/* The kernel inserts a map at once, and then keeps the caller waiting for many milliseconds. */
static bool insert_promptly(struct insertion insertion)
{
	struct insertion *copy = malloc(sizeof(*copy));
	pthread_t thread;

	if (!copy)
		return false;
	*copy = insertion;
	if (pthread_create(&thread, NULL, insert, copy) != 0) {
		free(copy);
		return false;
	}
	while (!is_inserted(&insertion)) {
		if (pthread_tryjoin_np(thread, NULL) == 0)
			return is_inserted(&insertion);
		usleep(POLL_US);
	}
	pthread_detach(thread);
	return true;
}

/* Once frozen, a map can be written by BPF programs alone. */
int slot_map_create(int outer_fd, __u32 index)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "cyclestat_slots", sizeof(__u32),
				sizeof(struct sched_bucket), SCHED_BUCKETS, &options);

	if (fd < 0 ||
	    (!bpf_map_freeze(fd) && insert_promptly((struct insertion){ outer_fd, fd, index })))
		return fd;
	close(fd);
	return -ENOMEM;
}

struct slot_map *slot_maps_find(struct slot_maps *maps, uid_t uid)
{
	for (struct slot_map *map = maps->all; map < maps->all + SCHED_USERS_MAX; map++)
		if (map->fd && map->uid == uid)
			return map;
	return NULL;
}

/* Programs may still have it mapped, so a map never passes to another user. */
struct slot_map *slot_maps_vacate(struct slot_maps *maps)
{
	struct slot_map *unused = NULL;

	for (struct slot_map *map = maps->all; map < maps->all + SCHED_USERS_MAX; map++) {
		if (!map->fd)
			return map;
		if (!map->processes)
			unused = map;
	}
	if (unused) {
		close(unused->fd);
		unused->fd = 0;
	}
	return unused;
}

void slot_maps_close(struct slot_maps *maps)
{
	for (size_t i = 0; i < SCHED_USERS_MAX; i++)
		if (maps->all[i].fd)
			close(maps->all[i].fd);
}
