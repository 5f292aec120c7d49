#include "tests/unit/simulated.h"

#include <check.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/unit/simulated_daemon.h"

struct simulation simulation;

static int page_fds[1 + SIMULATED_PARTS];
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

static bool answer_ask(int fd, const struct message_ask *ask)
{
	struct message_grant grant = { .header = MESSAGE_HEADER(MESSAGE_GRANT),
				       .clock = CLK_CYCLES,
				       .has_switch_log = 1,
				       .cycles.fd_count = (uint8_t)part_count };

	(void)ask;
	if (!sem_wait(&simulation.answers))
		message_send(fd, &grant, sizeof(grant), page_fds, 1 + (size_t)part_count);
	return true;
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
	simulated_daemon_start(answer_ask);
	if (simulation.is_slow)
		setenv("CYCLESTAT_TIMEOUT_MS", "1", true);
}
