#include "tests/unit/simulated.h"

#include <check.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/abi/message.h"

struct simulation simulation;

static char directory[] = "/tmp/cyclestat-XXXXXX";
static struct sockaddr_un address = { .sun_family = AF_UNIX };
static int page_fds[1 + SIMULATED_PARTS], listen_fd;
static int part_count, running_part = -1;
static uint64_t totals[SIMULATED_PARTS], running_ns[SIMULATED_PARTS], enabled_ns, absent_ns;
static uint64_t register_mask;

uint64_t simulated_pmu_read(uint32_t counter)
{
	void (*interrupt)(void) = simulation.during_read;

	ck_assert_uint_eq(counter, (uint32_t)running_part);
	simulation.reads++;
	simulation.during_read = NULL;
	if (interrupt)
		interrupt();
	return simulation.hardware;
}

void simulate_work(uint64_t cycles)
{
	simulation.hardware = (simulation.hardware + cycles) & register_mask;
	totals[running_part] += cycles;
	running_ns[running_part] += cycles;
	enabled_ns += cycles;
}

void simulate_uncounted_work(uint64_t ns)
{
	enabled_ns += ns;
}

static void update_page(int part, uint32_t index, uint64_t in_register)
{
	struct perf_event_mmap_page *page = simulation.cycles[part];

	page->lock += 2;
	page->index = index;
	page->offset = (int64_t)(totals[part] - in_register);
	page->time_enabled = enabled_ns;
	page->time_running = running_ns[part];
}

void simulate_schedule(int part, uint64_t hardware)
{
	uint64_t sign = register_mask / 2 + 1;

	if (running_part >= 0)
		update_page(running_part, 0, 0);
	running_part = part;
	simulation.hardware = hardware;
	if (part >= 0)
		update_page(part, (uint32_t)part + 1, (hardware ^ sign) - sign);
}

static void log_switch(uint64_t time_ns, uint16_t misc)
{
	size_t page_size = (size_t)getpagesize();
	char *ring = (char *)simulation.log + page_size;
	struct {
		struct perf_event_header header;
		uint64_t time_ns;
	} record = { { PERF_RECORD_SWITCH, misc, sizeof(record) }, time_ns };

	memcpy(ring + simulation.log->data_head % page_size, &record, sizeof(record));
	simulation.log->data_head += sizeof(record);
}

void simulate_absence(uint64_t ns, bool preempted)
{
	log_switch(enabled_ns + absent_ns,
		   PERF_RECORD_MISC_SWITCH_OUT |
			   (preempted ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0));
	absent_ns += ns;
	log_switch(enabled_ns + absent_ns, 0);
	simulation.log->offset = (int64_t)enabled_ns;
}

static void *shared_pages(int *fd, size_t count)
{
	size_t size = count * (size_t)getpagesize();

	*fd = memfd_create("simulated", MFD_CLOEXEC);
	ck_assert_int_eq(ftruncate(*fd, (off_t)size), 0);

	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);

	ck_assert_ptr_ne(pages, MAP_FAILED);
	return pages;
}

static void answer(int fd)
{
	struct message_welcome welcome = { .header = MESSAGE_HEADER(MESSAGE_WELCOME) };
	struct message_grant grant = { .header = MESSAGE_HEADER(MESSAGE_GRANT),
				       .clock = CLK_CYCLES,
				       .has_switch_log = 1,
				       .cycles.fd_count = (uint8_t)part_count };
	struct attachments attachments;
	struct message_ask request;

	while (message_receive(fd, &request, sizeof(request), &attachments) > 0) {
		attachments_close(&attachments);
		if (message_is(&request.header, MESSAGE_HELLO))
			message_send(fd, &welcome, sizeof(welcome), NULL, 0);
		else if (!sem_wait(&simulation.answers))
			message_send(fd, &grant, sizeof(grant), page_fds, 1 + (size_t)part_count);
	}
}

static void *serve(void *unused)
{
	for (int fd; (fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd))
		answer(fd);
	return unused;
}

static void start_serving(void)
{
	pthread_t thread;

	ck_assert_ptr_nonnull(mkdtemp(directory));
	(void)snprintf(address.sun_path, sizeof(address.sun_path), "%s/ipc", directory);
	ck_assert_int_eq(mkdir(address.sun_path, 0700), 0);
	(void)snprintf(address.sun_path, sizeof(address.sun_path), "%s/" SOCKET_PATH, directory);
	listen_fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	ck_assert_int_eq(bind(listen_fd, (struct sockaddr *)&address, sizeof(address)), 0);
	ck_assert_int_eq(listen(listen_fd, 8), 0);
	ck_assert_int_eq(pthread_create(&thread, NULL, serve, NULL), 0);
	pthread_detach(thread);
	setenv("CYCLESTAT_DIR", directory, true);
	setenv("CYCLESTAT_TIMEOUT_MS", simulation.is_slow ? "1" : "60000", true);
}

void simulation_start(int parts, uint16_t width)
{
	part_count = parts;
	register_mask = UINT64_MAX >> (64 - width);
	sem_init(&simulation.answers, 0, simulation.is_slow ? 0 : 1000);
	simulation.log = shared_pages(&page_fds[0], 2);
	for (int part = 0; part < parts; part++) {
		simulation.cycles[part] = shared_pages(&page_fds[1 + part], 1);
		simulation.cycles[part]->cap_user_rdpmc = 1;
		simulation.cycles[part]->pmc_width = width;
	}
	simulate_schedule(0, register_mask / 2 + 2); /* as far from overflow as can be */
	start_serving();
}

void simulation_stop(void)
{
	unlink(address.sun_path);
	*strrchr(address.sun_path, '/') = '\0';
	rmdir(address.sun_path);
	rmdir(directory);
}
