#include "libclient/watch.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/saturate.h"
#include "libclient/link.h"
#include "libclient/schedstat.h"
#include "libclient/settings.h"

/* Leaving a CPU and coming back takes longer than this. */
#define SHORTEST_ABSENCE_NS 1000
#define TSC_TICKS_PER_US 2048 /* near enough */

/* The broker's BPF programs outlast its liveness word by more than this. */
#define SLOT_PATIENCE_US 100

#define POLLING_GRACE_NS (5 * NS_PER_SECOND)
#define RESTART_ATTEMPTS 8
#define SCHEDSTAT_ATTEMPTS 3

/* The word of a source that never tells anything. */
static const uint32_t unchanging;

static struct timer_pair pair_now(void)
{
	if (settings.timer_is_usable)
		return timer_pair_on(CLOCK_MONOTONIC);

	uint64_t ns = clock_ns(CLOCK_MONOTONIC);

	return (struct timer_pair){ ns, ns };
}

/* In integers, since floating point would set the program's exception flags. */
static uint64_t scale(uint64_t ns, uint64_t interval_ticks, uint64_t interval_ns)
{
	while ((interval_ticks | interval_ns) >> 32) {
		interval_ticks >>= 1;
		interval_ns >>= 1;
	}
	return interval_ns ? ns / interval_ns * interval_ticks +
				     ns % interval_ns * interval_ticks / interval_ns
			   : 0;
}

/* The rate over the very interval that held the absence needs no calibration, and cannot drift. */
static uint64_t ticks_of(uint64_t off_ns, struct timer_pair from, struct timer_pair to)
{
	uint64_t interval_ns = saturating_sub(to.ns, from.ns);
	uint64_t interval_ticks = saturating_sub(to.ticks, from.ticks);
	uint64_t on_ns = saturating_sub(interval_ns, off_ns);

	/* Scaling the smaller part loses least. */
	if (off_ns <= on_ns)
		return scale(off_ns, interval_ticks, interval_ns);
	return interval_ticks - scale(on_ns, interval_ticks, interval_ns);
}

static enum watch_source best_source(const struct watch *watch)
{
	if (link_has_slots() && watch->tid <= INT32_MAX)
		return WATCH_SLOT;
	if (watch->log.page)
		return WATCH_LOG;
	return watch->needs_time_off ? WATCH_POLL : WATCH_NONE;
}

static bool has_same_daemon(const struct watch_position *position)
{
	return position->link_generation == ACQUIRE(daemon_link.generation);
}

bool watch_sees_all(const struct watch *watch, const struct watch_position *position)
{
	return position->source != WATCH_POLL && position->source == best_source(watch) &&
	       (position->source != WATCH_SLOT || has_same_daemon(position));
}

uint64_t ticks_per_us(void)
{
	uint64_t hz = settings.timer_is_usable ? timer_stated_hz() : NS_PER_SECOND;

	return hz ? max_u64(hz / 1000000, 1) : TSC_TICKS_PER_US;
}

uint64_t watch_patience_ticks(const struct watch_position *position)
{
	return ticks_per_us() *
	       (position->source == WATCH_POLL ? SHORTEST_ABSENCE_NS / 1000 : SLOT_PATIENCE_US);
}

bool watch_is_too_costly(const struct watch_position *position)
{
	uint64_t polled_ns = position->pair.ns - position->poll.since_ns;

	return position->source == WATCH_POLL && has_same_daemon(position) &&
	       polled_ns > POLLING_GRACE_NS && position->poll.cost_ns > polled_ns / 100;
}

/* False if the slot may have missed an absence. */
static bool read_slot(const struct watch *watch, struct watch_position *position,
		      struct off_cpu *off_cpu)
{
	struct slot_position next = position->slot;
	uint32_t seen_before = position->seen;

	position->word = slot_read(&next, watch->tid, &position->seen);
	if (!has_same_daemon(position))
		return false; /* that was another's map */
	*off_cpu = slot_difference(&next.copy, &position->slot.copy);
	position->cpu_at_ns += off_cpu->off_ns;

	bool has_missed = next.copy.misses != position->slot.copy.misses;

	/* CPU time leaves out what a hypervisor takes, so the later this pair is, the better. */
	if (next.copy.cpu_ns && off_cpu->switches && !has_missed) {
		position->cpu_ns = next.copy.cpu_ns;
		position->cpu_at_ns = next.copy.since_ns;
	}

	bool is_whole = next.slot ? next.copy.state == SCHED_STATE_RUNNING && !has_missed
				  : position->seen == seen_before;

	position->slot = next;
	return is_whole;
}

/* False if the source may have missed an absence. */
static bool read_source(const struct watch *watch, struct watch_position *position,
			struct absence *absence)
{
	if (position->source == WATCH_SLOT)
		return read_slot(watch, position, &absence->off_cpu);
	if (position->source != WATCH_LOG)
		return position->source == WATCH_NONE;
	if (!switch_log_read(&watch->log, &position->log, &absence->off_cpu))
		absence->fault = DROP_FORKED;
	position->seen = position->log.head;
	return true;
}

/* Begins to follow the best source from this moment. cpu_ns has just been read. */
static void restart(const struct watch *watch, struct watch_position *position)
{
	struct poll_position poll =
		position->source == WATCH_POLL ? position->poll : (struct poll_position){ 0 };

	if (!has_same_daemon(position) || !poll.since_ns) {
		poll.since_ns = position->pair.ns;
		poll.cost_ns = 0;
	}
	position->link_generation = ACQUIRE(daemon_link.generation);
	position->source = best_source(watch);
	for (int attempt = 0; attempt < RESTART_ATTEMPTS; attempt++) {
		position->word = &unchanging;
		position->seen = unchanging;
		if (position->source == WATCH_SLOT) {
			position->slot = (struct slot_position){ 0 };
			position->word = slot_read(&position->slot, watch->tid, &position->seen);
		} else if (position->source == WATCH_LOG) {
			position->log = switch_log_start(&watch->log);
			position->word = switch_log_word(&watch->log);
			position->seen = position->log.head;
		} else {
			position->poll = poll;
		}
		position->pair = pair_now();
		if (*position->word == position->seen)
			break;
	}
	position->cpu_at_ns = position->pair.ns;
	if (position->source == WATCH_SLOT)
		slot_come_back(&position->slot.copy, position->pair.ns, position->cpu_ns);
}

/*
 * Reads schedstat, and then the CPU time. It reads again if the thread left the CPU meanwhile, so
 * that both are of one moment. Gives how long it was away.
 */
static uint64_t read_schedstat(struct watch_position *position)
{
	struct poll_position *poll = &position->poll;
	uint64_t away_ns = 0, lately_ns = UINT64_MAX;

	for (int attempt = 0; attempt < SCHEDSTAT_ATTEMPTS && lately_ns > 10 * SHORTEST_ABSENCE_NS;
	     attempt++) {
		uint64_t began_ns = clock_ns(CLOCK_MONOTONIC), earlier_cpu_ns = position->cpu_ns;

		poll->has_schedstat = schedstat_read(&poll->wait_ns, &poll->switches);
		position->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		lately_ns = saturating_sub(clock_ns(CLOCK_MONOTONIC) - began_ns,
					   position->cpu_ns - earlier_cpu_ns);
		away_ns += lately_ns;
	}
	return away_ns;
}

void watch_start(const struct watch *watch, struct watch_position *position)
{
	enum watch_source source = best_source(watch);

	*position =
		(struct watch_position){ .source = source, .pair.ns = clock_ns(CLOCK_MONOTONIC) };
	if (source != WATCH_NONE)
		position->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (source == WATCH_POLL)
		read_schedstat(position);
	restart(watch, position);
}

/* The rest of an absence is sleep, unless it is no more than the two clocks may differ by. */
static void split_absence(uint64_t wait_ns, struct off_cpu *off_cpu)
{
	uint64_t noise_ns = off_cpu->off_ns / 128 + off_cpu->switches * SHORTEST_ABSENCE_NS;

	off_cpu->wait_ns = min_u64(wait_ns, off_cpu->off_ns);
	if (!off_cpu->wait_ns || off_cpu->off_ns - off_cpu->wait_ns > noise_ns)
		off_cpu->sleep_ns = off_cpu->off_ns - off_cpu->wait_ns;
}

/* Describes `off_ns` that the thread did not run. False if it never left the CPU after all. */
static bool ask_schedstat(struct watch_position *position, uint64_t off_ns, struct absence *absence)
{
	struct poll_position *poll = &position->poll;
	struct poll_position earlier = *poll;

	if (off_ns < SHORTEST_ABSENCE_NS)
		return false;
	off_ns += read_schedstat(position);
	absence->is_incomplete = !poll->has_schedstat;
	if (!poll->has_schedstat || poll->switches == earlier.switches)
		return !poll->has_schedstat;
	absence->off_cpu = (struct off_cpu){ poll->switches - earlier.switches, off_ns, 0, 0 };
	/* Without BPF no later absence will be split, and a part would pass for the whole. */
	if (LOAD(daemon_link.defaults.has_bpf))
		split_absence(poll->wait_ns - earlier.wait_ns, &absence->off_cpu);
	return true;
}

/* Gives the time off the CPU up to `now_ns` that the source has not told of. */
static uint64_t poll_cpu_time(struct watch_position *position, uint64_t now_ns,
			      struct absence *absence)
{
	uint64_t earlier_cpu_ns = position->cpu_ns;

	position->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (!position->cpu_ns)
		absence->fault = DROP_NOT_COUNTING;

	uint64_t ran_until_ns = position->cpu_at_ns + (position->cpu_ns - earlier_cpu_ns);
	uint64_t off_ns = saturating_sub(now_ns, ran_until_ns);
	const struct sched_slot *copy = &position->slot.copy;

	if (position->source == WATCH_POLL && position->poll.has_schedstat) {
		uint64_t with_this_call_ns =
			saturating_sub(clock_ns(CLOCK_MONOTONIC), ran_until_ns);

		return ask_schedstat(position, with_this_call_ns, absence) ? off_ns : 0;
	}
	if (position->source == WATCH_SLOT && copy->cpu_ns && copy->state != SCHED_STATE_RUNNING &&
	    link_has_slots() && has_same_daemon(position)) {
		absence->off_cpu.off_ns += off_ns;
		absence->off_cpu.wait_ns += copy->state == SCHED_STATE_BLOCKED ? 0 : off_ns;
	} else {
		absence->is_incomplete = off_ns;
	}
	return off_ns;
}

/* The time spent here is added to the absence, so a switch in the middle does no harm. */
static void poll_and_restart(const struct watch *watch, struct watch_position *position,
			     bool is_whole, uint64_t sound_until, struct absence *absence)
{
	struct timer_pair earlier = position->pair, now = pair_now();
	bool has_lost_slot = position->source == WATCH_SLOT && !watch_sees_all(watch, position);
	bool counted_switches = watch_counts_switches(position);
	uint64_t unseen_ticks = 0;

	if (syscall(SYS_gettid) != (pid_t)watch->tid) {
		absence->fault = DROP_FORKED;
		return;
	}
	absence->ticks = ticks_of(absence->off_cpu.off_ns, earlier, now);
	if (is_whole && !has_lost_slot)
		position->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	else
		unseen_ticks = ticks_of(poll_cpu_time(position, now.ns, absence), earlier, now);
	if (is_whole)
		unseen_ticks = min_u64(unseen_ticks, saturating_sub(now.ticks, sound_until));
	absence->ticks = min_u64(absence->ticks + unseen_ticks, now.ticks - earlier.ticks);
	position->pair = now;
	restart(watch, position);
	absence->ticks += position->pair.ticks - now.ticks;
	absence->is_incomplete |= counted_switches != watch_counts_switches(position);
	if (position->source == WATCH_POLL)
		position->poll.cost_ns +=
			min_u64(position->pair.ns - now.ns, 10 * SHORTEST_ABSENCE_NS);
}

struct absence watch_catch_up(const struct watch *watch, struct watch_position *position,
			      uint64_t sound_until)
{
	struct absence absence = { .fault = NOT_DROPPED };
	bool is_whole = read_source(watch, position, &absence);

	if (is_whole && watch_sees_all(watch, position)) {
		struct timer_pair now = pair_now();

		if (watch->needs_time_off)
			absence.ticks = ticks_of(absence.off_cpu.off_ns, position->pair, now);
		position->pair = now;
	} else if (absence.fault == NOT_DROPPED) {
		int saved_errno = errno;

		poll_and_restart(watch, position, is_whole, sound_until, &absence);
		errno = saved_errno;
	}
	return absence;
}
