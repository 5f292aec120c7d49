#include "ctl/attach/uprobes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock/counters.h"
#include "ctl/attach/complain.h"
#include "ctl/attach/memory.h"

#define CLOSERS_MAX 32

/* The part of union bpf_attr that makes a link of type UPROBE_MULTI. */
struct bulk_request {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	uint64_t path, offsets, semaphore_offsets, cookies;
	uint32_t count, flags;
	int32_t pid;
	uint32_t reserved;
};

static int link_in_bulk(struct bulk_request *request)
{
	request->attach_type = UPROBE_MULTI;
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, request, sizeof(*request));
}

static bool links_work_in_bulk(int program_fd)
{
	uint64_t offset = 0;
	struct bulk_request request = { .program_fd = (uint32_t)program_fd,
					.path = (uintptr_t) "/",
					.offsets = (uintptr_t)&offset,
					.count = 1 };

	/* A kernel that has such links objects to the directory. */
	if (link_in_bulk(&request) >= 0 || errno != EBADF)
		return false;
	/* Before 6.10 the PID matched one thread only. The fix also rejects a negative PID. */
	request.pid = -1;
	return link_in_bulk(&request) < 0 && errno == EINVAL;
}

static void *place_primer(void *argument)
{
	struct primer *primer = argument;

	primer->link_fd = link_in_bulk(&(struct bulk_request){
		.program_fd = (uint32_t)primer->program_fd,
		.path = (uintptr_t) "/proc/self/exe",
		.offsets = (uintptr_t)&primer->offset,
		.count = 1,
		.pid = getpid(),
	});
	close(primer->program_fd);
	return NULL;
}

void uprobes_prepare(struct uprobes *uprobes, struct location unused)
{
	static const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						       { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = UPROBE_MULTI);
	struct primer *primer = &uprobes->primer;

	primer->offset = module_file_offset(unused.module, unused.address);
	primer->program_fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", return_zero,
					   ARRAY_SIZE(return_zero), &options);
	if (primer->program_fd < 0)
		return;
	uprobes->in_bulk = links_work_in_bulk(primer->program_fd);
	primer->is_started =
		uprobes->in_bulk && !pthread_create(&primer->thread, NULL, place_primer, primer);
	if (!primer->is_started)
		close(primer->program_fd);
}

static bool keep(struct uprobes *uprobes, int fd, pid_t task, uint32_t cookie)
{
	if (fd >= 0)
		APPEND(uprobes->links, uprobes->link_count,
		       (struct uprobe_link){ fd, task, cookie });
	return fd >= 0;
}

static uint64_t file_offset(const struct probe *probe)
{
	return module_file_offset(probe->location.module, probe->location.address);
}

static bool place_in_bulk(struct uprobes *uprobes, pid_t pid, const char *path,
			  const struct probe *probes, size_t count)
{
	uint64_t *offsets = must(calloc(2 * count, sizeof(*offsets))), *cookies = offsets + count;
	struct bulk_request request = {
		.program_fd = (uint32_t)uprobes->program_fd,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)offsets,
		.cookies = (uintptr_t)cookies,
		.count = (uint32_t)count,
		.pid = pid,
	};

	for (size_t i = 0; i < count; i++) {
		offsets[i] = file_offset(&probes[i]);
		cookies[i] = probes[i].cookie;
	}

	bool placed = keep(uprobes, link_in_bulk(&request), pid, probes->cookie);

	if (!placed && errno != ESRCH)
		complain("cannot probe %s: %m", probes->location.module->path);
	free(offsets);
	return placed;
}

/* 0 if the kernel has no uprobes. */
static uint32_t uprobe_event_type(void)
{
	FILE *file = fopen(PMU_DIRECTORY "/uprobe/type", "re");
	char text[16] = "";

	if (file) {
		if (!fgets(text, sizeof(text), file))
			*text = '\0';
		fclose(file);
	}
	return (uint32_t)strtoul(text, NULL, 10);
}

static bool place_singly(struct uprobes *uprobes, pid_t pid, const char *path,
			 const struct probe *probes, size_t count)
{
	struct perf_event_attr event = { .size = sizeof(event),
					 .type = uprobe_event_type(),
					 .uprobe_path = (uintptr_t)path };

	if (!event.type) {
		complain("this kernel has no uprobes (CONFIG_UPROBE_EVENTS), or /sys is not "
			 "mounted");
		return false;
	}
	for (size_t i = 0; i < count; i++) {
		LIBBPF_OPTS(bpf_link_create_opts, options,
			    .perf_event.bpf_cookie = probes[i].cookie);

		/* An event for one thread probes its whole address space. */
		event.probe_offset = file_offset(&probes[i]);

		int fd = (int)syscall(SYS_perf_event_open, &event, pid, -1, -1,
				      PERF_FLAG_FD_CLOEXEC);
		bool placed = fd >= 0 && keep(uprobes,
					      bpf_link_create(uprobes->program_fd, fd,
							      BPF_PERF_EVENT, &options),
					      pid, probes[i].cookie);

		if (!placed && errno != ESRCH)
			complain("cannot probe %s at %#" PRIx64 ": %m",
				 probes[i].location.module->path, probes[i].location.address);
		if (fd >= 0)
			close(fd); /* the link holds the event */
		if (!placed)
			return false;
	}
	return true;
}

bool uprobes_place(struct uprobes *uprobes, pid_t pid, const struct probe *probes, size_t count)
{
	for (size_t first = 0, end = 0; first < count; first = end) {
		const struct module *module = probes[first].location.module;
		char path[32];

		while (end < count && probes[end].location.module == module)
			end++;
		snprintf(path, sizeof(path), "/proc/self/fd/%d", module->fd);
		if (!(uprobes->in_bulk ? place_in_bulk : place_singly)(uprobes, pid, path,
								       probes + first, end - first))
			return false;
	}
	return true;
}

struct closing {
	int *fds;
	size_t count, next;
};

static void *close_until_done(void *argument)
{
	struct closing *closing = argument;
	size_t i;

	while ((i = __atomic_fetch_add(&closing->next, 1, __ATOMIC_RELAXED)) < closing->count)
		close(closing->fds[i]);
	return NULL;
}

/* Each close waits for RCU grace periods, and waits that overlap can share them. */
static void close_all(struct closing *closing)
{
	pthread_t closers[CLOSERS_MAX];
	size_t count = 0;

	while (count < CLOSERS_MAX && count + 1 < closing->count &&
	       !pthread_create(&closers[count], NULL, close_until_done, closing))
		count++;
	close_until_done(closing);
	while (count)
		pthread_join(closers[--count], NULL);
}

void uprobes_remove_if(struct uprobes *uprobes,
		       bool (*is_unwanted)(const struct uprobe_link *link, const void *context),
		       const void *context)
{
	struct closing closing = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < uprobes->link_count; i++) {
		if (!is_unwanted || is_unwanted(&uprobes->links[i], context))
			APPEND(closing.fds, closing.count, uprobes->links[i].fd);
		else
			uprobes->links[kept++] = uprobes->links[i];
	}
	uprobes->link_count = kept;
	close_all(&closing);
	free(closing.fds);
}

void uprobes_remove(struct uprobes *uprobes)
{
	if (uprobes->primer.is_started && !pthread_join(uprobes->primer.thread, NULL))
		keep(uprobes, uprobes->primer.link_fd, 0, 0);
	uprobes_remove_if(uprobes, NULL, NULL);
	free(uprobes->links);
	*uprobes = (struct uprobes){ 0 };
}
