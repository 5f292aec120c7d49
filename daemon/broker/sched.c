#include "daemon/broker/sched.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bpf/sched.h"
#include "bpf/sched.skel.h"
#include "common/clock/timer.h"
#include "daemon/broker/slot_maps.h"

#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU
/* Attaching patches the kernel's code, so stay attached between one short program and the next. */
#define LINGER_US 1000000

struct sched {
	struct sched_bpf *bpf;
	struct slot_maps slot_maps;
	struct ring_buffer *endings;
	sd_event_source *doorbell, *review;
	uint64_t last_owner;
	bool attached;
	int attach_error;
};

static bool set_owner(const struct sched *sched, const struct sched_place *place, __u64 owner)
{
	__u64 arguments[] = { place->slot_map, place->slot, owner };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));

	return bpf_prog_test_run_opts(bpf_program__fd(sched->bpf->progs.set_owner), &run) == 0 &&
	       run.retval;
}

static bool is_owned(const struct sched *sched, const struct sched_place *place)
{
	const struct sched_slot *slots = sched->slot_maps.all[place->slot_map].slots;

	return slots && slots[place->slot].owner == place->owner;
}

static bool find_place(const struct sched *sched, __u64 thread, struct sched_place *place)
{
	return bpf_map_lookup_elem(bpf_map__fd(sched->bpf->maps.by_thread), &thread, place) == 0;
}

static void forget(struct sched *sched, __u64 thread)
{
	struct sched_place place;

	if (!find_place(sched, thread, &place))
		return;
	if (is_owned(sched, &place))
		set_owner(sched, &place, 0);
	bpf_map_delete_elem(bpf_map__fd(sched->bpf->maps.by_thread), &thread);
}

/* A thread that was already exiting when it was registered is still listed: forget those. */
static bool is_needed(struct sched *sched)
{
	__u64 thread;

	while (bpf_map_get_next_key(bpf_map__fd(sched->bpf->maps.by_thread), NULL, &thread) == 0) {
		if (thread_exists((pid_t)(thread >> 32), (pid_t)(uint32_t)thread))
			return true;
		forget(sched, thread);
	}
	return false;
}

static void detach(struct sched *sched)
{
	int by_task = bpf_map__fd(sched->bpf->maps.by_task);
	__u64 task;

	sched_bpf__detach(sched->bpf);
	sched->attached = false;
	while (bpf_map_get_next_key(by_task, NULL, &task) == 0)
		bpf_map_delete_elem(by_task, &task);
	memset(&sched->bpf->bss->filters, 0, sizeof(struct sched_filters));
}

static int on_review(sd_event_source *source, uint64_t now, void *userdata)
{
	struct sched *sched = userdata;

	(void)source, (void)now;
	ring_buffer__consume(sched->endings);
	if (!is_needed(sched))
		detach(sched);
	slot_maps_make_room(&sched->slot_maps);
	return sd_event_source_set_enabled(sched->doorbell, SD_EVENT_ON);
}

/* The doorbell is off until then, so threads that end by the thousand cost one wake-up. */
static void review_soon(struct sched *sched)
{
	if (sd_event_source_get_enabled(sched->review, NULL) > 0)
		return;
	sd_event_source_set_enabled(sched->doorbell, SD_EVENT_OFF);
	sd_event_source_set_time_relative(sched->review, LINGER_US);
	sd_event_source_set_enabled(sched->review, SD_EVENT_ONESHOT);
}

static int on_doorbell(sd_event_source *source, int fd, uint32_t events, void *sched)
{
	(void)source, (void)fd, (void)events;
	review_soon(sched);
	return 0;
}

static int ignore_ending(void *context, void *data, size_t size)
{
	(void)context, (void)data, (void)size;
	return 0;
}

static int load(struct sched *sched, sd_event *loop)
{
	struct stat namespace;

	/* BPF knows threads by the numbers that they have there. */
	if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != INITIAL_PID_NAMESPACE)
		return -EXDEV;
	if (!getenv("LIBBPF_LOG_LEVEL"))
		libbpf_set_print(NULL);
	sched->bpf = sched_bpf__open_and_load();
	if (!sched->bpf)
		return -errno;

	int endings = bpf_map__fd(sched->bpf->maps.endings);

	sched->endings = ring_buffer__new(endings, ignore_ending, NULL, NULL);
	if (!sched->endings)
		return -errno;

	int error = sd_event_add_io(loop, &sched->doorbell, endings, EPOLLIN, on_doorbell, sched);

	if (!error)
		error = sd_event_add_time(loop, &sched->review, CLOCK_MONOTONIC, 0, 0, on_review,
					  sched);
	if (!error)
		error = sd_event_source_set_enabled(sched->review, SD_EVENT_OFF);
	return error;
}

int sched_new(sd_event *loop, struct sched **sched)
{
	struct sched *made = calloc(1, sizeof(*made));
	int error = made ? load(made, loop) : -ENOMEM;

	if (error) {
		sched_free(made);
		return error;
	}
	made->slot_maps.outer_fd = bpf_map__fd(made->bpf->maps.slot_maps);
	/* No owner is used twice, even by the next daemon. */
	made->last_owner = clock_ns(CLOCK_BOOTTIME);
	*sched = made;
	return 0;
}

void sched_free(struct sched *sched)
{
	if (!sched)
		return;
	slot_maps_close(&sched->slot_maps);
	sd_event_source_disable_unref(sched->doorbell);
	sd_event_source_disable_unref(sched->review);
	ring_buffer__free(sched->endings);
	sched_bpf__destroy(sched->bpf);
	free(sched);
}

static bool attach(struct sched *sched)
{
	if (!sched->attached)
		sched->attach_error = sched_bpf__attach(sched->bpf);
	sched->attached = !sched->attach_error;
	return sched->attached;
}

int sched_attach_error(const struct sched *sched)
{
	return sched->attach_error;
}

/* A thread that asks again keeps its slot, unless it has become another user's. */
static bool place_thread(struct sched *sched, struct slot_map *slot_map, __u64 thread,
			 struct sched_place *place)
{
	__u32 slot_map_index = (__u32)(slot_map - sched->slot_maps.all);

	if (find_place(sched, thread, place)) {
		if (place->slot_map == slot_map_index && is_owned(sched, place))
			return true;
		forget(sched, thread);
	}
	*place = (struct sched_place){ thread, ++sched->last_owner, slot_map_index, 0 };
	if (!slot_map_find_free(slot_map, &place->slot) || !set_owner(sched, place, place->owner))
		return false;
	sched->bpf->bss->filters.threads[sched_filter_index(thread)] = 1;
	if (bpf_map_update_elem(bpf_map__fd(sched->bpf->maps.by_thread), &thread, place, 0) == 0)
		return true;
	set_owner(sched, place, 0);
	return false;
}

static __u64 key_of(const struct asker *asker)
{
	return sched_thread_key((__u32)asker->peer.pid, (__u32)asker->tid);
}

int sched_register(struct sched *sched, const struct asker *asker, struct message_grant *grant)
{
	struct slot_map *slot_map = slot_maps_find(&sched->slot_maps, asker->peer.uid);
	struct sched_place place;

	review_soon(sched);
	if (!slot_map || !attach(sched) || !place_thread(sched, slot_map, key_of(asker), &place))
		return -1;
	grant->has_sched_slot = true;
	grant->slot_offset = place.slot * (uint32_t)sizeof(struct sched_slot);
	grant->slot_owner = place.owner;
	return slot_map->fd;
}

void sched_unregister(struct sched *sched, const struct asker *asker)
{
	forget(sched, key_of(asker));
}
