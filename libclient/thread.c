#include "libclient/thread.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/arena.h"
#include "libclient/checkers.h"
#include "libclient/link.h"
#include "libclient/process.h"
#include "libclient/settings.h"

/* More than one, so that vanished threads are found faster than they come. */
#define CHECKS_PER_NEW_THREAD 2

/* Past this many ended threads of other names, a new one shares a record named PATH_OTHER. */
#define SPARE_NAMES_MAX 64

struct thread_name {
	char text[SEGMENT_THREAD_NAME_SIZE];
};

static struct thread idle_thread;

THREAD_LOCAL struct thread *current_thread = &idle_thread;
THREAD_LOCAL struct thread *now_thread = &idle_thread;

/* Set-up that failed is not tried again, or each sample would cost system calls. */
static THREAD_LOCAL bool has_failed;

uint32_t last_serial;

static pthread_key_t ending_key;
static bool has_ending_key;

void thread_forget(void)
{
	current_thread = now_thread = &idle_thread;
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

static struct thread_name own_name(void)
{
	struct thread_name name = { "" };
	int saved_errno = errno;

	prctl(PR_GET_NAME, name.text);
	errno = saved_errno;
	return name;
}

static void set_name(struct thread *thread, struct thread_name name)
{
	memcpy(thread->record->name, name.text, sizeof(name.text));
}

static bool has_name(const struct thread *thread, const char *name)
{
	return !strcmp(thread->record->name, name);
}

void thread_wind_up(struct thread *thread)
{
	if (guard_acquire(&thread->lap_guard)) {
		span_end_lap(thread);
		span_switch_background(thread, NULL);
		guard_release(&thread->lap_guard);
	}
	thread_note_time(thread);
	if (!thread->is_heir)
		set_name(thread, own_name());
}

static void retire(struct thread *thread)
{
	for (; thread_is_live(thread); thread = thread->sibling) {
		/* Each 2^32 scopes use up a serial's ids, and its heir's must be above them all. */
		last_serial = (uint32_t)max_u64(last_serial, thread->scopes.last_id >> 32);
		thread->serial = 0;
		scopes_clear(&thread->scopes);
		STORE(thread->record->tid, 0);
		link_move_ask(&thread->grant, NULL);
		grant_clear(&thread->grant);
		grant_give_back(&thread->clocks, thread->events);
		thread->next_spare = process->spare_threads[thread->clocks.clock];
		process->spare_threads[thread->clocks.clock] = thread;
	}
}

void thread_retire_all(void)
{
	for (struct thread *each = process->newest; each; each = each->older)
		retire(each);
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
	thread_wind_up(thread);
	if (critical_enter(&section)) {
		current_thread = now_thread = &idle_thread;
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

static struct thread *create_thread(enum clock_id clock, struct thread_name name)
{
	uint32_t offset = arena_new_record(sizeof(struct segment_thread), clock, 0);
	struct thread *thread = offset ? process_private_pages(sizeof(*thread)) : NULL;

	if (thread) {
		checker_ignore_races(thread, sizeof(*thread));
		thread->record = arena_at(offset);
		thread->record_offset = offset;
		set_name(thread, name);
		arena_push(&arena_header()->threads, offset);
		thread->older = process->newest;
		process->newest = thread;
	}
	return thread;
}

/* The link to the spare that a thread of that name takes over; NULL if it needs its own. */
static struct thread **find_spare(enum clock_id clock, const char *name)
{
	struct thread **link = &process->spare_threads[clock], **other = NULL;

	for (int seen = 1; *link; link = &(*link)->next_spare, seen++) {
		if (has_name(*link, name))
			return link;
		if (has_name(*link, PATH_OTHER) || (!other && seen == SPARE_NAMES_MAX))
			other = link;
	}
	if (other)
		set_name(*other, (struct thread_name){ PATH_OTHER });
	return other;
}

static struct thread *spare_or_new_thread(enum clock_id clock)
{
	struct thread_name name = own_name();
	struct thread **link = find_spare(clock, name.text);

	if (!link) {
		retire_vanished();
		link = find_spare(clock, name.text);
	}
	if (!link)
		return create_thread(clock, name);

	struct thread *thread = *link;

	*link = thread->next_spare;
	memset(thread, 0, offsetof(struct thread, record));
	thread->is_heir = true;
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
}

/* With what the grant holds, if it is answered. */
static struct thread *start_thread(enum clock_id clock, uint32_t tid, struct grant *grant)
{
	struct thread *thread = spare_or_new_thread(clock);

	if (!thread)
		return NULL;
	thread->tid = tid;
	thread->serial = ++last_serial ? last_serial : ++last_serial;
	thread->sibling = thread;
	STORE(thread->record->tid, tid);
	scopes_start(thread);
	thread->link_generation = daemon_link.generation;
	thread->clocks.clock = clock;
	thread->open_events = grant_take(grant, &thread->clocks, thread->events);
	thread->clocks.needs_care = thread->open_events;
	clocks_start(&thread->clocks, thread->serial, tid);
	start_scope_times(thread);
	return thread;
}

struct thread *thread_with_serial(struct thread *thread, uint32_t serial)
{
	struct thread *other = thread->sibling;

	while (other != thread && other->serial != serial)
		other = other->sibling;
	return other;
}

static struct thread *sibling_on(struct thread *thread, enum clock_id clock)
{
	struct thread *other = thread->sibling;

	while (other != thread && other->clocks.clock != clock)
		other = other->sibling;
	if (other != thread) {
		other->link_generation = thread->link_generation;
		start_scope_times(other);
		return other;
	}
	other = start_thread(clock, thread->tid, &thread->grant);
	if (other) {
		other->is_ending = thread->is_ending;
		other->sibling = thread->sibling;
		thread->sibling = other;
	}
	return other;
}

struct thread *thread_change_clock(struct thread *thread, enum clock_id clock)
{
	struct thread *other = thread->clocks.clock == clock ? NULL : sibling_on(thread, clock);

	if (!other)
		return thread;
	other->grant = thread->grant;
	link_move_ask(&thread->grant, &other->grant);
	thread->grant = (struct grant){ 0 };
	other->lap = thread->lap;
	thread->lap = (struct span){ 0 };
	span_switch_background(other, span_switch_background(thread, NULL));
	thread_note_time(thread);
	if (!now_thread->latest)
		now_thread = other;
	current_thread = other;
	return other;
}

static struct thread *start_first(void)
{
	uint32_t tid = (uint32_t)syscall(SYS_gettid);
	enum clock_id clock = grant_clock_unasked();
	struct grant grant = { 0 };

	if (clock == CLK_NONE) {
		grant_want_all(&grant, tid);
		link_wait(&grant);
	}
	clock = grant_choose_clock(&grant, clock);

	struct thread *thread = start_thread(clock, tid, &grant);

	link_move_ask(&grant, thread ? &thread->grant : NULL);
	if (thread)
		thread->grant = grant;
	else
		grant_clear(&grant);
	return thread;
}

static struct thread *set_up_uninterrupted(void)
{
	bool was_ready = process_is_ready();

	if (!process_lock())
		return NULL;
	if (was_ready && link_is_due())
		link_poll();

	struct thread *thread = start_first();

	if (thread) {
		grant_want_log(&thread->grant, &thread->clocks);
		link_ask(&thread->grant);
	}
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
	if (!thread_is_live(current_thread) && !process_is_borrowed()) {
		struct thread *thread = set_up_uninterrupted();

		if (thread)
			current_thread = now_thread = thread;
		has_failed = !thread;
	}
	critical_leave(&section);
	return thread_is_live(current_thread) ? current_thread : NULL;
}
