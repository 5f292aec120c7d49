#include "daemon/broker/slot_maps.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define SLOT_MAP_SIZE (SCHED_USER_SLOTS * sizeof(struct sched_slot))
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
static struct slot_map *slot_map_open(struct slot_maps *slot_maps, struct slot_map *slot_map,
				      uid_t uid)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "cyclestat_slots", sizeof(__u32),
				sizeof(struct sched_slot), SCHED_USER_SLOTS, &options);
	struct insertion insertion = { slot_maps->outer_fd, fd,
				       (__u32)(slot_map - slot_maps->all) };
	void *slots = MAP_FAILED;

	if (fd < 0)
		return NULL;
	if (bpf_map_freeze(fd) == 0 && insert_promptly(insertion))
		slots = mmap(NULL, SLOT_MAP_SIZE, PROT_READ, MAP_SHARED, fd, 0);
	if (slots == MAP_FAILED) {
		close(fd);
		return NULL;
	}
	*slot_map = (struct slot_map){ .slots = slots, .fd = fd, .uid = uid };
	return slot_map;
}

static void slot_map_close(struct slot_map *slot_map)
{
	munmap((void *)slot_map->slots, SLOT_MAP_SIZE);
	close(slot_map->fd);
	slot_map->slots = NULL;
}

void slot_maps_close(struct slot_maps *slot_maps)
{
	for (size_t i = 0; i < SCHED_USERS_MAX; i++)
		if (slot_maps->all[i].slots)
			slot_map_close(&slot_maps->all[i]);
}

static struct slot_map *find_vacancy(struct slot_maps *slot_maps)
{
	for (size_t i = 0; i < SCHED_USERS_MAX; i++)
		if (!slot_maps->all[i].slots)
			return &slot_maps->all[i];
	return NULL;
}

struct slot_map *slot_maps_find(struct slot_maps *slot_maps, uid_t uid)
{
	for (size_t i = 0; i < SCHED_USERS_MAX; i++)
		if (slot_maps->all[i].slots && slot_maps->all[i].uid == uid)
			return &slot_maps->all[i];

	struct slot_map *vacancy = find_vacancy(slot_maps);

	return vacancy ? slot_map_open(slot_maps, vacancy, uid) : NULL;
}

static bool is_free(const struct slot_map *slot_map, size_t slot)
{
	return !__atomic_load_n(&slot_map->slots[slot].owner, __ATOMIC_RELAXED);
}

static bool is_empty(const struct slot_map *slot_map)
{
	for (size_t slot = 0; slot < SCHED_USER_SLOTS; slot++)
		if (!is_free(slot_map, slot))
			return false;
	return true;
}

void slot_maps_make_room(struct slot_maps *slot_maps)
{
	for (size_t i = 0; i < SCHED_USERS_MAX && !find_vacancy(slot_maps); i++)
		if (is_empty(&slot_maps->all[i]))
			slot_map_close(&slot_maps->all[i]);
}

bool slot_map_find_free(struct slot_map *slot_map, __u32 *slot)
{
	for (size_t tried = 0; tried < SCHED_USER_SLOTS; tried++) {
		*slot = slot_map->next_slot++ % SCHED_USER_SLOTS;
		if (is_free(slot_map, *slot))
			return true;
	}
	return false;
}
