#include "ctl/check/witness.h"

#include <err.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/saturate.h"
#include "common/clock/perf_page.h"
#include "common/clock/spin.h"

#define ANSWER_TIMEOUT_MS 10000

union answer {
	struct message_header header;
	struct message_nonce challenge;
	struct message_grant grant;
};

static bool exchange(int fd, const void *request, size_t size, union answer *answer,
		     struct attachments *events)
{
	return !message_send(fd, request, size, NULL, 0) &&
	       poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, ANSWER_TIMEOUT_MS) > 0 &&
	       message_receive(fd, answer, sizeof(*answer), events) > 0;
}

/* Through the daemon, since most users may not open perf events. */
static struct message_grant ask_for_events(struct message_ask ask, struct attachments *events)
{
	int fd = message_connect(runtime_dir());
	union answer answer = { 0 };

	ask.header = (struct message_header)MESSAGE_HEADER(MESSAGE_ASK);
	ask.tid = (uint32_t)gettid();

	bool answered = fd >= 0 && exchange(fd, &ask, sizeof(ask), &answer, events);

	if (answered && message_is(&answer.header, MESSAGE_CHALLENGE)) {
		answer.header.type = MESSAGE_PROOF;
		answered = exchange(fd, &answer, sizeof(answer.challenge), &answer, events);
	}
	if (!answered || !message_is(&answer.header, MESSAGE_GRANT))
		errx(EXIT_FAILURE, "cyclestatd did not answer a request for perf events");
	close(fd);
	return answer.grant;
}

/* A switch log counts the thread's time on the CPU. */
void witness_open(struct witness *witness, enum clock_id clock)
{
	struct message_ask ask = { .clock = (uint8_t)clock };

	*witness = (struct witness){ .clock = clock };
	if (clock == CLK_CPUTICKS)
		ask = (struct message_ask){ .clock = CLK_TICKS, .flags = ASK_SWITCH_LOG };
	if (clock != CLK_TICKS && ask_for_events(ask, &witness->events).clock != ask.clock)
		witness_close(witness);
}

void witness_close(struct witness *witness)
{
	attachments_close(&witness->events);
}

struct testimony witness_read(const struct witness *witness)
{
	struct testimony now = { .has_count = witness->events.fd_count,
				 .cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID),
				 .elapsed_ns = clock_ns(CLOCK_MONOTONIC_RAW) };

	for (size_t i = 0; i < witness->events.fd_count; i++) {
		uint64_t count_and_times[3] = { 0 };

		if (read(witness->events.fds[i], count_and_times, sizeof(count_and_times)) <= 0)
			now.has_count = false; /* the PMU had no second counter for it */
		now.count += count_and_times[0];
	}
	return now;
}

static struct bounds between(uint64_t a, uint64_t b)
{
	return (struct bounds){ (double)min_u64(a, b), (double)max_u64(a, b) };
}

struct bounds witness_bounds(const struct witness *witness, const struct testimony *from,
			     const struct testimony *to, size_t rounds)
{
	uint64_t count = to->count - from->count, cpu_ns = to->cpu_ns - from->cpu_ns;
	uint64_t elapsed_ns = to->elapsed_ns - from->elapsed_ns;

	if (witness->clock == CLK_TICKS)
		return between(elapsed_ns, elapsed_ns);
	/* Of the kernel's two accounts, only perf's includes the time that a hypervisor took. */
	if (witness->clock == CLK_CPUTICKS)
		return between(cpu_ns, to->has_count ? count : elapsed_ns);
	if (to->has_count)
		return between(count, count);
	return between(rounds / ROUNDS_PER_CYCLE_MAX, elapsed_ns * CYCLES_PER_NS_MAX);
}

const char *witness_name(const struct witness *witness, const struct testimony *testimony)
{
	if (testimony->has_count)
		return "read(2)";
	return clock_counts_cycles(witness->clock) ? "known work" : "clock_gettime";
}

/* The last needs no PMU, so that there is a rival on every machine. */
void rival_open(struct attachments *events)
{
	struct message_ask ask = { .clock = CLK_TICKS, .event_count = EVENTS_MAX };

	memset(ask.events, event_find("instructions"), EVENTS_MAX);
	ask.events[EVENTS_MAX - 1] = (uint8_t)event_find("page-faults");
	ask_for_events(ask, events);
}
