#include "daemon/broker/sched.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bpf/sched.h"
#include "bpf/sched.skel.h"
#include "bpf/sched_no_btf.skel.h"
#include "common/clock/timer.h"
#include "daemon/broker/slot_maps.h"
#include "daemon/procfs.h"

#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU

/* Attaching patches the kernel's code, so stay attached between one short program and the next. */
#define LINGER_US 1000000

/* Attaching, detaching and adding a map each wait for the other CPUs, so they are a job. */
struct sched_job {
	struct job job;
	struct sched_bpf *bpf;
	bool attaches, detaches;
	struct slot_map *place; /* for a new map; may be NULL */
	__u32 index;
	int attach_error, map_fd;
};

struct sched {
	struct sched_job change;
	bool is_changing;
	struct background *background;
	void (*on_ready)(void *context);
	void *context;
	sd_event_source *linger;

	struct slot_maps maps;
	uint16_t filter_counts[1 << SCHED_FILTER_BITS];
	size_t processes;
	uint32_t last_owner;
	bool is_attached, stays_attached;
	int attach_error;
	int failure; /* of the job that has just ended */
};

static void empty_map(const struct bpf_map *map)
{
	__u64 key;

	while (bpf_map_get_next_key(bpf_map__fd(map), NULL, &key) == 0)
		bpf_map_delete_elem(bpf_map__fd(map), &key);
}

static void do_change(struct job *job)
{
	struct sched_job *change = (struct sched_job *)job;
	struct sched_bpf *bpf = change->bpf;

	if (change->attaches)
		change->attach_error = sched_bpf__attach(bpf);
	if (change->detaches || change->attach_error) {
		sched_bpf__detach(bpf);
		empty_map(bpf->maps.by_task);
		empty_map(bpf->maps.taken);
		memset(bpf->bss->filters.tasks, 0, sizeof(bpf->bss->filters.tasks));
	}
	if (change->place)
		change->map_fd = slot_map_create(bpf_map__fd(bpf->maps.slot_maps), change->index);
}

static void linger(struct sched *sched)
{
	sd_event_source_set_time_relative(sched->linger, LINGER_US);
	sd_event_source_set_enabled(sched->linger, SD_EVENT_ONESHOT);
}

static void end_change(struct job *job)
{
	struct sched *sched = (struct sched *)job;
	const struct sched_job *change = &sched->change;

	sched->is_changing = false;
	sched->is_attached = !change->detaches && !change->attach_error;
	if (change->attaches)
		sched->attach_error = change->attach_error;
	if (change->map_fd > 0)
		change->place->fd = change->map_fd;
	if (sched->is_attached)
		linger(sched);
	sched->failure = change->attach_error ?: change->map_fd < 0 ? change->map_fd : 0;
	sched->on_ready(sched->context);
	sched->failure = 0;
}

static int begin_change(struct sched *sched, bool detaches, struct slot_map *place)
{
	sched->change = (struct sched_job){
		.job = { .work = do_change, .done = end_change, .uid = (uid_t)-1 },
		.bpf = sched->change.bpf,
		.attaches = !sched->is_attached,
		.detaches = detaches,
		.place = place,
		.index = place ? (__u32)(place - sched->maps.all) : 0,
	};

	int error = background_start(sched->background, &sched->change.job);

	sched->is_changing = !error;
	if (!error && detaches)
		sched->is_attached = false;
	return error ?: -EINPROGRESS;
}

static int on_lingered(sd_event_source *source, uint64_t now, void *userdata)
{
	struct sched *sched = userdata;

	(void)source, (void)now;
	if (sched->is_attached && !sched->processes && !sched->is_changing &&
	    !sched->stays_attached)
		begin_change(sched, true, NULL);
	return 0;
}

/* Both objects have the same maps and programs, so one skeleton serves. */
static struct sched_bpf *load(const void *(*object_bytes)(size_t *size))
{
	struct sched_bpf *bpf = calloc(1, sizeof(*bpf));
	int error = bpf ? sched_bpf__create_skeleton(bpf) : -ENOMEM;

	if (!error) {
		bpf->skeleton->data = object_bytes(&bpf->skeleton->data_sz);
		error = bpf_object__open_skeleton(bpf->skeleton, NULL) ?: sched_bpf__load(bpf);
	}
	if (error)
		sched_bpf__destroy(bpf);
	errno = -error;
	return error ? NULL : bpf;
}

/* Debian's 32-bit ARM kernels have no BTF, and some others cannot attach by it. */
static struct sched_bpf *load_best(void)
{
	if (!getenv("LIBBPF_LOG_LEVEL"))
		libbpf_set_print(NULL);
	return load(sched_bpf__elf_bytes) ?: load(sched_no_btf_bpf__elf_bytes);
}

int sched_new(sd_event *loop, struct background *background, void (*on_ready)(void *),
	      void *context, struct sched **sched)
{
	struct stat namespace;

	/* BPF knows processes by the numbers that they have there. */
	if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != INITIAL_PID_NAMESPACE)
		return -EXDEV;

	struct sched *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	made->change.bpf = load_best();

	int error = made->change.bpf ? sd_event_add_time(loop, &made->linger, CLOCK_MONOTONIC,
							 UINT64_MAX, 0, on_lingered, made)
				     : -errno;

	if (error) {
		sched_free(made);
		return error;
	}
	made->background = background;
	made->on_ready = on_ready;
	made->context = context;
	*sched = made;
	return 0;
}

void sched_free(struct sched *sched)
{
	if (!sched)
		return;
	slot_maps_close(&sched->maps);
	sd_event_source_disable_unref(sched->linger);
	sched_bpf__destroy(sched->change.bpf);
	free(sched);
}

int sched_attach_error(const struct sched *sched)
{
	return sched->attach_error;
}

int sched_prepare(struct sched *sched, uid_t uid)
{
	bool has_map = slot_maps_find(&sched->maps, uid);

	if (sched->is_attached && has_map)
		return 0;
	if (sched->failure || sched->is_changing)
		return sched->failure ?: -EINPROGRESS;

	struct slot_map *place = has_map ? NULL : slot_maps_vacate(&sched->maps);

	if (!has_map && !place)
		return -EUSERS;
	if (place)
		place->uid = uid;
	return begin_change(sched, false, place);
}

void sched_stay_attached(struct sched *sched)
{
	sched->stays_attached = true;
}

static int processes_fd(const struct sched *sched)
{
	return bpf_map__fd(sched->change.bpf->maps.processes);
}

static void count_in_filter(struct sched *sched, pid_t pid, int change)
{
	__u32 index = sched_process_filter_index((__u32)pid);

	sched->filter_counts[index] = (uint16_t)(sched->filter_counts[index] + change);
	sched->change.bpf->bss->filters.processes[index] = sched->filter_counts[index] != 0;
}

struct sched_grant sched_follow(struct sched *sched, pid_t pid, uid_t uid)
{
	struct slot_map *map = slot_maps_find(&sched->maps, uid);
	struct sched_process process = { .slot_map = (__u32)(map - sched->maps.all) };
	struct stat namespace;
	int64_t offset_ns;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/ns/pid", pid);
	if (stat(path, &namespace) < 0 || !procfs_monotonic_offset(pid, &offset_ns))
		return (struct sched_grant){ 0 };
	if (namespace.st_ino != INITIAL_PID_NAMESPACE) {
		process.namespace_device = namespace.st_dev;
		process.namespace_inode = namespace.st_ino;
	}
	process.clock_offset_ns = offset_ns;
	process.owner = ++sched->last_owner ?: ++sched->last_owner;
	if (bpf_map_update_elem(processes_fd(sched), &pid, &process, BPF_ANY))
		return (struct sched_grant){ 0 };
	count_in_filter(sched, pid, 1);
	sched->processes++;
	map->processes++;
	return (struct sched_grant){ process.owner, process.slot_map, map->fd };
}

bool sched_is_following(const struct sched *sched, pid_t pid)
{
	return !bpf_map_lookup_elem(processes_fd(sched), &pid, &(struct sched_process){ 0 });
}

void sched_release(struct sched *sched, pid_t pid, struct sched_grant grant)
{
	bpf_map_delete_elem(processes_fd(sched), &pid);
	count_in_filter(sched, pid, -1);
	sched->maps.all[grant.slot_map].processes--;
	if (!--sched->processes)
		linger(sched);
}
