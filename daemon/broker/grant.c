#include "daemon/broker/grant.h"

#include <assert.h>
#include <errno.h>
#include <unistd.h>

#include "common/abi/message.h"
#include "common/clock/assess.h"
#include "common/clock/selfcheck.h"
#include "common/clock/timer.h"

static void choose_default(struct message_features *features)
{
	features->default_clock =
		(uint8_t)choose_clock(features->clocks, features->set_clock, features->has_timer);
}

void catalogue_init(struct catalogue *catalogue, enum clock_id set_clock)
{
	struct message_features *features = &catalogue->features;

	assert(event_type_count <= EVENT_TYPES_MAX);
	for (size_t i = 0; i < event_type_count; i++)
		catalogue->recipes[i] = counter_recipe_for(PMU_DIRECTORY, &event_types[i]);
	catalogue->cycles_event = (size_t)event_find("cycles");

	*features = (struct message_features){
		.header = MESSAGE_HEADER(MESSAGE_FEATURES),
		.set_clock = (uint8_t)set_clock,
		.has_timer = timer_is_usable(),
	};
	self_check(&catalogue->recipes[catalogue->cycles_event], features->clocks);
	choose_default(features);
}

bool catalogue_check_again(struct catalogue *catalogue)
{
	struct message_features *features = &catalogue->features;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (now_ns < catalogue->check_at_ns ||
	    !self_check_again(&catalogue->recipes[catalogue->cycles_event], features->clocks))
		return false;
	catalogue->check_at_ns = now_ns + NS_PER_SECOND;
	features->event_count = 0;
	choose_default(features);
	return true;
}

void catalogue_set_bpf(struct catalogue *catalogue, int error)
{
	struct message_features *features = &catalogue->features;

	features->bpf = support_of_errno(error);
	if (!error)
		features->clocks[CLK_CPUTICKS] = features->clocks[CLK_TICKS];
	choose_default(features);
}

/* These happen only in the kernel, so leaving the kernel out would always count 0. */
static bool is_kernel_event(const struct event_type *event)
{
	return event->perf_config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
	       event->perf_config == PERF_COUNT_SW_CPU_MIGRATIONS;
}

static struct support open_event(const struct catalogue *catalogue, size_t number, pid_t tid,
				 int *fds)
{
	const struct event_type *event = &event_types[number];
	const struct counter_recipe *recipe = &catalogue->recipes[number];
	const struct support *pmu = &catalogue->features.clocks[CLK_CYCLES_USER].support;
	bool is_hardware = event->perf_type == PERF_TYPE_HARDWARE;

	if (is_hardware && pmu->cause == CAUSE_IMPLAUSIBLE)
		return (struct support){ .cause = CAUSE_IMPLAUSIBLE };

	int error = counter_open_all(recipe, tid, is_hardware, fds);

	if (error == -EACCES && !is_hardware && !is_kernel_event(event))
		error = counter_open_all(recipe, tid, true, fds);

	struct support support = support_of_errno(error);

	support.by_read = !is_hardware || pmu->by_read;
	return support;
}

static void try_events(struct catalogue *catalogue)
{
	for (size_t i = 0; i < event_type_count; i++) {
		int fds[PMUS_MAX];
		struct support support = open_event(catalogue, i, 0, fds);

		for (size_t j = 0; support.usable && j < catalogue->recipes[i].count; j++)
			close(fds[j]);
		catalogue->features.events[i] = support;
	}
	catalogue->features.event_count = (uint8_t)event_type_count;
}

static void withhold(struct support *support)
{
	if (support->usable)
		*support = (struct support){ .cause = CAUSE_RESTRICTED };
}

struct message_features catalogue_features(struct catalogue *catalogue, bool allowed)
{
	if (!catalogue->features.event_count)
		try_events(catalogue);

	struct message_features features = catalogue->features;

	if (allowed)
		return features;
	features.default_clock = CLK_TICKS;
	withhold(&features.bpf);
	for (size_t i = CLK_CYCLES; i < CLK_TICKS; i++)
		withhold(&features.clocks[i].support);
	for (size_t i = 0; i < features.event_count; i++)
		withhold(&features.events[i]);
	return features;
}

bool ask_is_valid(const struct message_ask *ask)
{
	return ask->clock < CLK_COUNT && ask->event_count <= EVENTS_MAX;
}

static struct granted_counter add_counter(struct offer *offer, struct support support, size_t count)
{
	if (!support.usable)
		return (struct granted_counter){ .cause = support.cause };
	offer->fd_count += count;
	return (struct granted_counter){ .fd_count = (uint8_t)count, .by_read = support.by_read };
}

/* Comes first, as its descriptor does. A thread that gets none polls its CPU time. */
static void add_switch_log(struct offer *offer, pid_t tid)
{
	int fd = switch_log_open(tid);

	if (fd >= 0)
		offer->fds[offer->fd_count++] = fd;
	offer->grant.has_switch_log = fd >= 0;
}

static void add_clock(struct offer *offer, const struct catalogue *catalogue,
		      const struct message_ask *ask, pid_t tid)
{
	const struct clock_info *clocks = catalogue->features.clocks;
	struct counter_recipe recipe = catalogue->recipes[catalogue->cycles_event];
	struct message_grant *grant = &offer->grant;
	enum clock_id wanted = ask->clock ? ask->clock : catalogue->features.set_clock;
	enum clock_id clock = choose_clock(clocks, wanted, !(ask->flags & ASK_NO_TIMER));
	enum cause cause = wanted && clock != wanted ? clocks[wanted].support.cause : CAUSE_NONE;
	if (ask->flags & ASK_SWITCH_LOG)
		add_switch_log(offer, tid);
	if (clock_counts_cycles(clock)) {
		/* Taking turns with `perf stat` would lose the long samples. */
		recipe.is_pinned = true;

		struct support opened = support_of_errno(counter_open_all(
			&recipe, tid, clock == CLK_CYCLES_USER, offer->fds + offer->fd_count));

		opened.by_read = clocks[clock].support.by_read;
		grant->cycles = add_counter(offer, opened, recipe.count);
		if (!opened.usable) {
			clock = CLK_CPUTICKS;
			cause = opened.cause;
		}
	}
	if (clock == CLK_CPUTICKS && !clocks[CLK_CPUTICKS].support.usable)
		clock = CLK_TICKS;
	/* `auto` is content with any clock that leaves out the time spent off the CPU. */
	if (!cause && clock == CLK_TICKS && wanted != CLK_TICKS)
		cause = clocks[CLK_CPUTICKS].support.cause;
	grant->clock = (uint8_t)clock;
	grant->cycles.cause = (uint8_t)cause;
}

void offer_open(struct offer *offer, const struct catalogue *catalogue,
		const struct message_ask *ask, pid_t tid)
{
	offer->grant = grant_refusal(CAUSE_NONE);
	add_clock(offer, catalogue, ask, tid);
	for (size_t i = 0; i < ask->event_count; i++) {
		size_t number = ask->events[i];

		if (number >= event_type_count) {
			offer->grant.events[i].cause = CAUSE_UNKNOWN_NAME;
			continue;
		}

		struct support opened =
			open_event(catalogue, number, tid, offer->fds + offer->fd_count);

		offer->grant.events[i] =
			add_counter(offer, opened, catalogue->recipes[number].count);
	}
}

void offer_close(struct offer *offer)
{
	while (offer->fd_count)
		close(offer->fds[--offer->fd_count]);
}
