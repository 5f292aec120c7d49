#include "libclient/grant.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libclient/link.h"
#include "libclient/process.h"
#include "libclient/settings.h"

static bool is_sound(const struct grant *grant)
{
	const struct message_grant *message = &grant->message;
	size_t promised = (size_t)message->has_switch_log + message->has_sched_slot;

	for (size_t i = 0; i <= EVENTS_MAX; i++) {
		const struct granted_counter *counter =
			i ? &message->events[i - 1] : &message->cycles;

		if (counter->fd_count > PMUS_MAX)
			return false;
		promised += counter->fd_count;
	}
	return message->clock < CLK_COUNT && message->has_switch_log <= 1 &&
	       message->has_sched_slot <= 1 && promised == grant->attachments.fd_count;
}

static ssize_t exchange(int fd, const void *request, size_t size, struct grant *grant,
			uint64_t deadline_ns)
{
	int error = message_send(fd, request, size, NULL, 0);

	attachments_close(&grant->attachments);
	if (error)
		return error;
	return link_receive(fd, &grant->message, sizeof(grant->message), &grant->attachments,
			    deadline_ns);
}

static enum cause converse(int fd, const struct message_ask *ask, struct grant *grant,
			   uint64_t deadline_ns)
{
	const struct message_header *header = &grant->message.header;
	ssize_t size = exchange(fd, ask, sizeof(*ask), grant, deadline_ns);

	if (size == sizeof(struct message_nonce) && message_is(header, MESSAGE_CHALLENGE)) {
		grant->message.header.type = MESSAGE_PROOF;
		size = exchange(fd, header, sizeof(struct message_nonce), grant, deadline_ns);
	}
	if (size == -ETIMEDOUT)
		return CAUSE_TIMEOUT;
	if (grant->attachments.fds_lost)
		return CAUSE_LIMIT;
	if (size == sizeof(grant->message) && message_is(header, MESSAGE_GRANT) && is_sound(grant))
		return CAUSE_NONE;
	return CAUSE_FAILED;
}

void grant_ask(struct grant *grant, const struct message_ask *ask, uint64_t deadline_ns)
{
	int fd = message_connect(settings.directory);

	*grant = (struct grant){ .refusal = fd == -EMFILE ? CAUSE_LIMIT : CAUSE_NO_DAEMON };
	if (fd < 0)
		return;
	grant->refusal = converse(fd, ask, grant, deadline_ns);
	close(fd);
	if (grant->refusal != CAUSE_NONE) {
		attachments_close(&grant->attachments);
		grant->message = (struct message_grant){ 0 };
	}
}

static enum cause cause_of(const struct grant *grant, const struct granted_counter *counter)
{
	if (grant->refusal != CAUSE_NONE)
		return grant->refusal;
	return counter->cause < CAUSE_COUNT ? (enum cause)counter->cause : CAUSE_FAILED;
}

static void *slot_page(const volatile struct sched_slot *cells)
{
	return (char *)cells - (uintptr_t)cells % (uintptr_t)getpagesize();
}

/* The next thread's slot is likely to be on the same page, so one is kept mapped for it. */
static void unmap_slot(struct slot *slot)
{
	if (slot->cells && process->spare_slot_page)
		munmap(process->spare_slot_page, (size_t)getpagesize());
	if (slot->cells)
		process->spare_slot_page = slot_page(slot->cells);
	slot->cells = NULL;
}

static char *page_for_slot(const struct message_grant *message, int fd)
{
	uint32_t size = (uint32_t)getpagesize();
	uint32_t within = message->slot_offset % size;
	char *page = process->spare_slot_page;

	if (page && ((const struct sched_slot *)(page + within))->owner == message->slot_owner) {
		process->spare_slot_page = NULL;
		return page;
	}
	page = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, message->slot_offset - within);
	if (page == MAP_FAILED)
		return NULL;
	madvise(page, size, MADV_DONTFORK);
	return page;
}

static void map_slot(const struct grant *grant, struct slot *slot)
{
	int fd = grant->attachments.fds[grant->message.has_switch_log];
	char *page = page_for_slot(&grant->message, fd);

	close(fd);
	if (page)
		slot->cells =
			(const void *)(page + grant->message.slot_offset % (uint32_t)getpagesize());
	slot->owner = grant->message.slot_owner;
}

static enum cause take_watch(const struct grant *grant, struct clocks *clocks)
{
	enum cause cause = CAUSE_NONE;

	unmap_slot(&clocks->slot);
	clocks->slot.link_generation = daemon_link.generation;
	if (grant->message.has_sched_slot)
		map_slot(grant, &clocks->slot);
	if (grant->message.has_switch_log) {
		clocks->log.page = perf_map(grant->attachments.fds[0], SWITCH_LOG_PAGES, &cause);
		clocks->log.page_size = (uint32_t)getpagesize();
	}
	return cause;
}

void grant_take_watch(struct grant *grant, struct clocks *clocks)
{
	bool had_log = clocks->log.page;

	take_watch(grant, clocks);
	clocks_rewatch(clocks, !had_log && clocks->log.page);
}

/* A counter that does not count from the start is better replaced than dropped from. */
static enum cause open_cycles(const struct grant *grant, struct counter *cycles, const int *fds)
{
	enum cause cause = counter_open(cycles, &grant->message.cycles, fds);

	if (!cycles->part_count || counter_read(cycles).is_counting)
		return cause;
	cause = CAUSE_TAKEN;
	if (!cycles->by_read &&
	    cycles->parts[0].page->time_running == cycles->parts[0].page->time_enabled)
		cause = CAUSE_NO_USER_ACCESS;
	counter_close(cycles);
	return cause;
}

static enum clock_id best_clock(const struct grant *grant, const struct clocks *clocks)
{
	enum clock_id granted = (enum clock_id)grant->message.clock;

	if (clocks->cycles.part_count && clock_counts_cycles(granted))
		return granted;
	return clocks->log.page && granted != CLK_TICKS ? CLK_CPUTICKS : CLK_TICKS;
}

/* With no clock asked for, only falling short of what the daemon would give needs explaining. */
static void note_clock(const struct grant *grant, enum clock_id clock, enum cause own_cause)
{
	enum clock_id wanted = settings.clock;
	enum cause cause = own_cause ? own_cause : cause_of(grant, &grant->message.cycles);
	enum clock_id granted = (enum clock_id)grant->message.clock;

	if (wanted == CLK_NONE)
		wanted = cause && !clock_counts_cycles(granted) ? CLK_CPUTICKS : granted;
	if (wanted != clock)
		process_note_clock(wanted, cause ? cause : CAUSE_FAILED);
}

static void open_events(const struct grant *grant, struct counter *events, const int *fds)
{
	for (size_t i = 0; i < EVENTS_MAX; i++) {
		const struct granted_counter *granted = &grant->message.events[i];
		enum cause cause = counter_open(&events[i], granted, fds);

		fds += granted->fd_count;
		if (!granted->fd_count)
			cause = cause_of(grant, granted);
		else if (!cause && !counter_read(&events[i]).is_counting)
			cause = CAUSE_TAKEN;
		if (i < settings.event_count && cause)
			process_note_event(settings.events[i], cause);
	}
}

/* Locked memory may run out, so the clock's own page comes first. */
void grant_take_all(struct grant *grant, struct clocks *clocks, struct counter *events)
{
	const struct message_grant *message = &grant->message;
	const int *fds = grant->attachments.fds + message->has_switch_log + message->has_sched_slot;
	enum cause cycles_cause = open_cycles(grant, &clocks->cycles, fds);
	enum cause log_cause = take_watch(grant, clocks);

	clocks->clock = best_clock(grant, clocks);
	note_clock(grant, clocks->clock, cycles_cause ? cycles_cause : log_cause);
	open_events(grant, events, fds + message->cycles.fd_count);
}

void grant_give_back(struct clocks *clocks, struct counter *events)
{
	for (size_t i = 0; i < EVENTS_MAX; i++)
		counter_close(&events[i]);
	counter_close(&clocks->cycles);
	perf_unmap(clocks->log.page, SWITCH_LOG_PAGES);
	unmap_slot(&clocks->slot);
}
