#include "libclient/thread.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/arena.h"
#include "libclient/grant.h"
#include "libclient/link.h"
#include "libclient/process.h"
#include "libclient/settings.h"

/* More than one, so that vanished threads are found faster than they come. */
#define CHECKS_PER_NEW_THREAD 2

static struct thread idle_thread;

THREAD_LOCAL struct thread *current_thread = &idle_thread;

/* Set-up that failed is not tried again, or each sample would cost system calls. */
static THREAD_LOCAL bool has_failed;

static uint32_t last_serial;
static pthread_key_t ending_key;
static bool has_ending_key;

uint32_t thread_next_serial(void)
{
	return last_serial + 1;
}

void thread_forget(void)
{
	current_thread = &idle_thread;
	has_failed = false;
}

enum drop_reason thread_obstacle(void)
{
	return has_failed ? DROP_LIMIT : DROP_REENTERED;
}

void thread_note_time(struct thread *thread)
{
	for (int timebase = 0; timebase < TIMEBASE_COUNT; timebase++) {
		struct scope_times *times = &thread->scope_times[timebase];

		if (!times->self_sum)
			continue;

		struct stamp now = clocks_stamp(&thread->clocks, (enum timebase_id)timebase);

		if (now.fault == NOT_DROPPED)
			STORE(*times->time, max_u64(*times->time, now.value - times->origin));
	}
}

static void retire(struct thread *thread)
{
	thread->serial = 0;
	grant_give_back(&thread->clocks, thread->events);
	thread->next_spare = process->spare_threads[thread->clocks.clock];
	process->spare_threads[thread->clocks.clock] = thread;
	process->live_threads--;
}

/* A thread that records after its last destructor, as in libc's last free(), never says goodbye. */
static void retire_vanished(void)
{
	for (int i = 0; i < CHECKS_PER_NEW_THREAD; i++) {
		struct thread *thread = process->to_check ? process->to_check : process->newest;

		if (!thread)
			return;
		process->to_check = thread->older;
		if (thread_is_live(thread) &&
		    syscall(SYS_tgkill, arena_header()->pid, thread->tid, 0) < 0 && errno == ESRCH)
			retire(thread);
	}
}

static void end_thread(void *unused)
{
	struct thread *thread = current_thread;
	struct critical_section section;

	(void)unused;
	if (!thread_is_live(thread))
		return;
	/* The program's own destructors may record, so wait for the next round of them. */
	if (!thread->is_ending) {
		thread->is_ending = true;
		pthread_setspecific(ending_key, thread);
		return;
	}
	span_switch_background(thread, NULL);
	thread_note_time(thread);
	if (critical_enter(&section)) {
		current_thread = &idle_thread;
		pthread_mutex_lock(&process->lock);
		retire(thread);
		process_unlock();
		critical_leave(&section);
	}
}

/* Setting one of the first 32 keys never allocates, so this takes one early. */
__attribute__((constructor(101))) static void create_ending_key(void)
{
	static bool was_tried;

	if (!__atomic_exchange_n(&was_tried, true, __ATOMIC_RELAXED))
		STORE(has_ending_key, !pthread_key_create(&ending_key, end_thread));
}

/* A plug-in that holds the static library may be unloaded before its threads end. */
__attribute__((destructor(101))) static void delete_ending_key(void)
{
	if (__atomic_exchange_n(&has_ending_key, false, __ATOMIC_RELAXED))
		pthread_key_delete(ending_key);
}

static struct thread *create_thread(enum clock_id clock)
{
	uint32_t offset = arena_new_record(sizeof(struct segment_thread), clock, 0);
	struct thread *thread = offset ? process_private_pages(sizeof(*thread)) : NULL;

	if (thread) {
		thread->record = arena_at(offset);
		arena_push(&arena_header()->threads, offset);
		thread->older = process->newest;
		process->newest = thread;
	}
	return thread;
}

static struct thread *spare_or_new_thread(enum clock_id clock)
{
	if (!process->spare_threads[clock])
		retire_vanished();

	struct thread *thread = process->spare_threads[clock];

	if (!thread)
		return create_thread(clock);
	process->spare_threads[clock] = thread->next_spare;
	memset(thread, 0, offsetof(struct thread, record));
	return thread;
}

static void start_scope_times(struct thread *thread)
{
	for (int timebase = 0; timebase < TIMEBASE_COUNT; timebase++) {
		struct scope_times *times = &thread->scope_times[timebase];

		times->time = &thread->record->time[timebase];
		times->origin = clocks_stamp(&thread->clocks, (enum timebase_id)timebase).value -
				*times->time;
		thread->times_on[timebase] =
			thread->clocks.clock == CLK_TICKS ? thread->scope_times : times;
	}
	thread->depth = 1;
}

static struct thread *adopt(struct grant *grant, uint32_t tid)
{
	struct clocks clocks = { 0 };
	struct counter events[EVENTS_MAX];

	grant_take_all(grant, &clocks, events);

	struct thread *thread = spare_or_new_thread(clocks.clock);

	if (!thread) {
		grant_give_back(&clocks, events);
		return NULL;
	}
	thread->tid = tid;
	thread->clocks = clocks;
	memcpy(thread->events, events, sizeof(events));
	for (uint32_t i = 0; i < EVENTS_MAX; i++)
		thread->open_events |= (uint8_t)(!!events[i].part_count << i);
	thread->clocks.needs_care = thread->open_events;
	thread->serial = ++last_serial ? last_serial : ++last_serial;
	clocks_start(&thread->clocks, thread->serial);
	start_scope_times(thread);
	process->live_threads++;
	return thread;
}

/* The lock is held, but not during the wait. The WELCOME, if one is due, is there by the end. */
static void ask(struct grant *grant, const struct message_ask *request, uint64_t deadline_ns)
{
	*grant = (struct grant){ .refusal = link_obstacle() };
	if (grant->refusal != CAUSE_NONE)
		return;
	process_unlock();
	grant_ask(grant, request, deadline_ns);
	pthread_mutex_lock(&process->lock);
	if (grant->refusal == CAUSE_TIMEOUT)
		link_time_out();
	else
		link_await(deadline_ns);
}

static struct message_ask first_request(void)
{
	struct message_ask request = {
		.header = MESSAGE_HEADER(MESSAGE_ASK),
		.tid = (uint32_t)syscall(SYS_gettid),
		.flags = ASK_SWITCH_LOG | ASK_SCHED_SLOT,
		.clock = (uint8_t)settings.clock,
		.event_count = settings.event_count,
	};

	if (!settings.timer_is_usable)
		request.flags |= ASK_NO_TIMER;
	memcpy(request.events, settings.events, sizeof(settings.events));
	return request;
}

static struct thread *set_up_uninterrupted(void)
{
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
	bool was_ready = process_is_ready();
	struct grant grant;

	if (!process_lock())
		return NULL;
	/* A clock is for life, so it is worth a look for the daemon out of turn. */
	if (was_ready && !link_is_up())
		link_offer();

	struct message_ask request = first_request();

	ask(&grant, &request, began_ns + settings.timeout_ns);

	struct thread *thread = adopt(&grant, request.tid);

	create_ending_key();
	process_unlock();
	if (thread && LOAD(has_ending_key))
		pthread_setspecific(ending_key, thread);
	return thread;
}

OUT_OF_LINE struct thread *thread_set_up(void)
{
	struct critical_section section;

	if (LOAD(settings.off) || has_failed || !critical_enter(&section))
		return NULL;

	/* A signal handler may have got here first. */
	struct thread *thread =
		thread_is_live(current_thread) ? current_thread : set_up_uninterrupted();

	if (thread)
		current_thread = thread;
	has_failed = !thread;
	critical_leave(&section);
	return thread;
}

static void watch_again(struct thread *thread)
{
	struct clocks *clocks = &thread->clocks;
	struct message_ask request = {
		.header = MESSAGE_HEADER(MESSAGE_ASK),
		.tid = thread->tid,
		.flags = clocks->log.page ? ASK_SCHED_SLOT : ASK_SCHED_SLOT | ASK_SWITCH_LOG,
		.clock = CLK_TICKS,
	};
	uint64_t deadline_ns = link_deadline();
	struct grant grant;

	if (!guard_acquire(&clocks->guard))
		return;
	pthread_mutex_lock(&process->lock);
	ask(&grant, &request, deadline_ns);
	grant_take_watch(&grant, clocks);
	process_unlock();
	guard_release(&clocks->guard);
}

void thread_check_in(struct thread *thread)
{
	struct critical_section section;

	link_check();
	if (thread->clocks.slot.link_generation != LOAD(daemon_link.generation) && link_is_up() &&
	    critical_enter(&section)) {
		watch_again(thread);
		critical_leave(&section);
	}
}
