#include "daemon/broker/sheets.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define SHEET_SIZE (SCHED_USER_SLOTS * sizeof(struct sched_slot))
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
static struct sheet *sheet_open(struct sheets *sheets, struct sheet *sheet, uid_t uid)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "cyclestat_slots", sizeof(__u32),
				sizeof(struct sched_slot), SCHED_USER_SLOTS, &options);
	struct insertion insertion = { sheets->outer_fd, fd, (__u32)(sheet - sheets->all) };
	void *slots = MAP_FAILED;

	if (fd < 0)
		return NULL;
	if (bpf_map_freeze(fd) == 0 && insert_promptly(insertion))
		slots = mmap(NULL, SHEET_SIZE, PROT_READ, MAP_SHARED, fd, 0);
	if (slots == MAP_FAILED) {
		close(fd);
		return NULL;
	}
	*sheet = (struct sheet){ .slots = slots, .fd = fd, .uid = uid };
	return sheet;
}

static void sheet_close(struct sheet *sheet)
{
	munmap((void *)sheet->slots, SHEET_SIZE);
	close(sheet->fd);
	sheet->slots = NULL;
}

void sheets_close(struct sheets *sheets)
{
	for (size_t i = 0; i < SCHED_USERS_MAX; i++)
		if (sheets->all[i].slots)
			sheet_close(&sheets->all[i]);
}

static struct sheet *find_vacancy(struct sheets *sheets)
{
	for (size_t i = 0; i < SCHED_USERS_MAX; i++)
		if (!sheets->all[i].slots)
			return &sheets->all[i];
	return NULL;
}

struct sheet *sheets_find(struct sheets *sheets, uid_t uid)
{
	for (size_t i = 0; i < SCHED_USERS_MAX; i++)
		if (sheets->all[i].slots && sheets->all[i].uid == uid)
			return &sheets->all[i];

	struct sheet *vacancy = find_vacancy(sheets);

	return vacancy ? sheet_open(sheets, vacancy, uid) : NULL;
}

static bool is_free(const struct sheet *sheet, size_t slot)
{
	return !__atomic_load_n(&sheet->slots[slot].owner, __ATOMIC_RELAXED);
}

static bool is_empty(const struct sheet *sheet)
{
	for (size_t slot = 0; slot < SCHED_USER_SLOTS; slot++)
		if (!is_free(sheet, slot))
			return false;
	return true;
}

void sheets_make_room(struct sheets *sheets)
{
	for (size_t i = 0; i < SCHED_USERS_MAX && !find_vacancy(sheets); i++)
		if (is_empty(&sheets->all[i]))
			sheet_close(&sheets->all[i]);
}

bool sheet_find_free(struct sheet *sheet, __u32 *slot)
{
	for (size_t tried = 0; tried < SCHED_USER_SLOTS; tried++) {
		*slot = sheet->next_slot++ % SCHED_USER_SLOTS;
		if (is_free(sheet, *slot))
			return true;
	}
	return false;
}
