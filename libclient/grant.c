#include "libclient/grant.h"

#include <string.h>
#include <unistd.h>

#include "libclient/link.h"
#include "libclient/process.h"
#include "libclient/settings.h"

enum clock_id grant_clock_unasked(void)
{
	enum clock_id offered = (enum clock_id)daemon_link.defaults.clock;
	enum clock_id wanted = settings.clock ? settings.clock : offered;

	if (settings.event_count)
		return CLK_NONE;
	if (wanted == CLK_TICKS || (!daemon_link.has_daemon && !settings.clock))
		return CLK_TICKS;
	return wanted == CLK_CPUTICKS && offered != CLK_NONE ? CLK_CPUTICKS : CLK_NONE;
}

static void want(struct grant *grant, uint32_t tid, enum clock_id clock, uint8_t flags)
{
	grant->ask = (struct message_ask){
		.header = MESSAGE_HEADER(MESSAGE_ASK),
		.tid = tid,
		.flags = (uint8_t)(flags | (settings.timer_is_usable ? 0 : ASK_NO_TIMER)),
		.clock = (uint8_t)clock,
	};
	STORE(grant->state, GRANT_WANTED);
}

void grant_want_all(struct grant *grant, uint32_t tid)
{
	want(grant, tid, settings.clock, ASK_SWITCH_LOG_UNLESS_BPF);
	grant->keeps_clock = false;
	grant->ask.event_count = settings.event_count;
	memcpy(grant->ask.events, settings.events, sizeof(settings.events));
}

void grant_want_log(struct grant *grant, const struct clocks *clocks)
{
	bool gives_slots =
		daemon_link.awaits_welcome ? daemon_link.defaults.has_bpf : daemon_link.slot_owner;

	if (grant->state != GRANT_IDLE || !daemon_link.connection || gives_slots ||
	    clocks->watch.log.page)
		return;
	want(grant, clocks->watch.tid, CLK_TICKS, ASK_SWITCH_LOG);
	grant->keeps_clock = true;
}

void grant_want_counter(struct grant *grant, struct clocks *clocks)
{
	if (grant->state != GRANT_IDLE || !clocks_need_counter(clocks))
		return;
	clocks_note_request(clocks);
	want(grant, clocks->watch.tid, clocks->clock, 0);
	grant->keeps_clock = true;
}

static bool is_sound(const struct message_grant *answer, const struct attachments *attachments)
{
	size_t promised = answer->has_switch_log;

	for (size_t i = 0; i <= EVENTS_MAX; i++) {
		const struct granted_counter *counter =
			i ? &answer->events[i - 1] : &answer->cycles;

		if (counter->fd_count > PMUS_MAX)
			return false;
		promised += counter->fd_count;
	}
	return answer->clock < CLK_COUNT && answer->has_switch_log <= 1 &&
	       promised == attachments->fd_count;
}

static const int *open_counter(struct counter *counter, struct granted_counter *granted,
			       const int *fds)
{
	enum cause cause = counter_open(counter, granted, fds);

	if (cause != CAUSE_NONE)
		granted->cause = (uint8_t)cause;
	return fds + granted->fd_count;
}

/* Locked memory may run out, so the clock's own page comes first. */
static void open_all(struct grant *grant, const int *fds)
{
	struct message_grant *answer = &grant->answer;
	const int *next =
		open_counter(&grant->cycles, &answer->cycles, fds + answer->has_switch_log);
	enum cause ignored; /* with no log, the thread polls */

	if (answer->has_switch_log) {
		grant->log.page = perf_map(fds[0], SWITCH_LOG_PAGES, &ignored);
		grant->log.page_size = (uint32_t)getpagesize();
		grant->log.mapped_at_ns = clock_ns(CLOCK_MONOTONIC);
	}
	for (size_t i = 0; i < EVENTS_MAX; i++)
		next = open_counter(&grant->events[i], &answer->events[i], next);
}

void grant_receive(struct grant *grant, const struct message_grant *answer,
		   struct attachments *attachments)
{
	/* The daemon gave up on a PROOF that an idle thread left unsent: it is still wanted. */
	if (answer->cycles.cause == CAUSE_TIMEOUT)
		return;
	if (is_sound(answer, attachments)) {
		grant->answer = *answer;
		open_all(grant, attachments->fds);
		attachments->fd_count = 0;
	} else {
		grant->answer = grant_refusal(attachments->fds_lost ? CAUSE_LIMIT : CAUSE_FAILED);
		grant->answer.clock = CLK_CPUTICKS;
	}
	STORE(grant->state, GRANT_ANSWERED);
}

/* A counter that does not count from the start is better replaced than dropped from. */
static void check_cycles(struct grant *grant)
{
	struct counter *cycles = &grant->cycles;

	if (!cycles->part_count || counter_read(cycles).is_counting)
		return;
	grant->answer.cycles.cause = (uint8_t)counter_obstacle(cycles);
	counter_close(cycles);
}

static enum cause cause_of(const struct granted_counter *counter)
{
	return counter->cause < CAUSE_COUNT ? (enum cause)counter->cause : CAUSE_FAILED;
}

/* With no clock asked for, only falling short of what the daemon would give needs explaining. */
static void note_clock(const struct message_grant *answer, enum clock_id clock)
{
	enum clock_id wanted = settings.clock, granted = (enum clock_id)answer->clock;
	enum cause cause = cause_of(&answer->cycles);

	if (wanted == CLK_NONE)
		wanted = cause && !clock_counts_cycles(granted) ? CLK_CPUTICKS : granted;
	if (wanted != clock)
		process_note_clock(wanted, cause ? cause : CAUSE_FAILED);
}

static void note_events(struct grant *grant, const struct message_grant *answer)
{
	for (size_t i = 0; i < settings.event_count; i++) {
		enum cause cause = cause_of(&answer->events[i]);

		if (grant->events[i].part_count && !counter_read(&grant->events[i]).is_counting)
			cause = CAUSE_TAKEN;
		if (cause)
			process_note_event(settings.events[i], cause);
	}
}

/* What the thread has for now, while the daemon has not answered. */
static struct message_grant stand_in_answer(void)
{
	struct message_grant answer = grant_refusal(
		daemon_link.connection || daemon_link.awaits_welcome ? CAUSE_TIMEOUT
								     : daemon_link.obstacle);

	if (daemon_link.has_daemon && settings.clock != CLK_TICKS)
		answer.clock = clock_counts_cycles(daemon_link.defaults.clock) && !settings.clock
				       ? daemon_link.defaults.clock
				       : CLK_CPUTICKS;
	return answer;
}

enum clock_id grant_choose_clock(struct grant *grant, enum clock_id unasked)
{
	if (!daemon_link.has_daemon && grant->state == GRANT_IDLE && !settings.clock)
		process_note_clock(CLK_CPUTICKS, daemon_link.obstacle);
	if (grant->state == GRANT_IDLE || grant->keeps_clock)
		return unasked;
	check_cycles(grant);

	struct message_grant answer =
		grant->state == GRANT_ANSWERED ? grant->answer : stand_in_answer();
	enum clock_id clock = (enum clock_id)answer.clock;

	if (clock_counts_cycles(clock) && !grant->cycles.part_count)
		clock = CLK_CPUTICKS;
	note_clock(&answer, clock);
	note_events(grant, &answer);
	return clock;
}

uint8_t grant_take(struct grant *grant, struct clocks *clocks, struct counter *events)
{
	uint8_t taken_events = 0;

	if (grant->state != GRANT_ANSWERED)
		return 0;
	if (!clocks->watch.log.page) {
		clocks->watch.log = grant->log;
		grant->log.page = NULL;
	}
	if (clock_counts_cycles(clocks->clock) && !clocks->cycles.part_count) {
		clocks->cycles = grant->cycles;
		grant->cycles.part_count = 0;
	} else if (clocks->is_lost && grant->answer.clock == clocks->clock) {
		counter_replace(&clocks->cycles, &grant->cycles);
	}
	for (size_t i = 0; i < EVENTS_MAX; i++) {
		if (grant->events[i].part_count && !events[i].part_count) {
			events[i] = grant->events[i];
			grant->events[i].part_count = 0;
			taken_events |= (uint8_t)(1U << i);
		}
	}
	grant_clear(grant);
	return taken_events;
}

static void close_all(struct switch_log *log, struct counter *cycles, struct counter *events)
{
	for (size_t i = 0; i < EVENTS_MAX; i++)
		counter_close(&events[i]);
	counter_close(cycles);
	perf_unmap(log->page, SWITCH_LOG_PAGES);
	log->page = NULL;
}

void grant_clear(struct grant *grant)
{
	close_all(&grant->log, &grant->cycles, grant->events);
	STORE(grant->state, GRANT_IDLE);
}

void grant_give_back(struct clocks *clocks, struct counter *events)
{
	close_all(&clocks->watch.log, &clocks->cycles, events);
}
