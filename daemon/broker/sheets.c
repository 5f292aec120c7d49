#include "daemon/broker/sheets.h"

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#define SHEET_SIZE (SCHED_USER_SLOTS * sizeof(struct sched_slot))

/* Once frozen, a map can be written by BPF programs alone. */
static void *prepare_spare(void *argument)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
	struct sheets *sheets = argument;
	__u32 index = (__u32)(sheets->spare - sheets->all);
	int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "cyclestat_slots", sizeof(__u32),
				sizeof(struct sched_slot), SCHED_USER_SLOTS, &options);

	if (fd < 0)
		return NULL;

	void *slots = MAP_FAILED;

	if (!bpf_map_freeze(fd) && !bpf_map_update_elem(sheets->outer_fd, &index, &fd, BPF_ANY))
		slots = mmap(NULL, SHEET_SIZE, PROT_READ, MAP_SHARED, fd, 0);
	if (slots == MAP_FAILED)
		close(fd);
	else
		*sheets->spare = (struct sheet){ .slots = slots, .fd = fd };
	return NULL;
}

static void begin_spare(struct sheets *sheets)
{
	for (size_t i = 0; i < SCHED_USERS_MAX && !sheets->spare; i++)
		if (!sheets->all[i].slots)
			sheets->spare = &sheets->all[i];
	sheets->preparing = sheets->spare &&
			    pthread_create(&sheets->preparer, NULL, prepare_spare, sheets) == 0;
}

static struct sheet *take_spare(struct sheets *sheets)
{
	struct sheet *spare = sheets->spare;

	if (sheets->preparing)
		pthread_join(sheets->preparer, NULL);
	sheets->preparing = false;
	sheets->spare = NULL;
	return spare && spare->slots ? spare : NULL;
}

void sheets_open(struct sheets *sheets, int outer_fd)
{
	sheets->outer_fd = outer_fd;
	begin_spare(sheets);
}

static void sheet_close(struct sheet *sheet)
{
	munmap((void *)sheet->slots, SHEET_SIZE);
	close(sheet->fd);
	sheet->slots = NULL;
}

void sheets_close(struct sheets *sheets)
{
	take_spare(sheets);
	for (size_t i = 0; i < SCHED_USERS_MAX; i++)
		if (sheets->all[i].slots)
			sheet_close(&sheets->all[i]);
}

struct sheet *sheets_find(struct sheets *sheets, uid_t uid)
{
	for (struct sheet *sheet = sheets->all; sheet < sheets->all + SCHED_USERS_MAX; sheet++)
		if (sheet != sheets->spare && sheet->slots && sheet->uid == uid)
			return sheet;

	struct sheet *sheet = take_spare(sheets);

	if (sheet)
		sheet->uid = uid;
	begin_spare(sheets);
	return sheet;
}

bool sheet_find_free(struct sheet *sheet, __u32 *slot)
{
	for (size_t tried = 0; tried < SCHED_USER_SLOTS; tried++) {
		*slot = sheet->next_slot++ % SCHED_USER_SLOTS;
		if (!__atomic_load_n(&sheet->slots[*slot].owner, __ATOMIC_RELAXED))
			return true;
	}
	return false;
}

static bool is_empty(const struct sheet *sheet)
{
	for (size_t i = 0; i < SCHED_USER_SLOTS; i++)
		if (__atomic_load_n(&sheet->slots[i].owner, __ATOMIC_RELAXED))
			return false;
	return true;
}

void sheets_make_room(struct sheets *sheets)
{
	for (size_t i = 0; i < SCHED_USERS_MAX && !sheets->spare; i++) {
		if (is_empty(&sheets->all[i])) {
			sheet_close(&sheets->all[i]);
			begin_spare(sheets);
		}
	}
}
