/* What a running thread does about a daemon that answers late, starts late, or stays away. */
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/link.h"
#include "libclient/process.h"
#include "libclient/thread.h"

static bool has_counters(const struct thread *thread)
{
	return thread->clocks.cycles.part_count || thread->open_events;
}

static bool polls_too_much(const struct thread *thread)
{
	return watch_is_too_costly(&thread->clocks.state->position) && !has_counters(thread);
}

static bool has_business(const struct thread *thread)
{
	enum grant_state state = LOAD(thread->grant.state);

	return link_is_due() || thread->link_generation != LOAD(daemon_link.generation) ||
	       state == GRANT_ANSWERED || (state == GRANT_WANTED && LOAD(daemon_link.can_ask)) ||
	       (state == GRANT_IDLE && clocks_need_counter(&thread->clocks)) ||
	       polls_too_much(thread);
}

static struct thread *take_answer(struct thread *thread)
{
	thread = thread_change_clock(thread,
				     grant_choose_clock(&thread->grant, thread->clocks.clock));
	thread->open_events |= grant_take(&thread->grant, &thread->clocks, thread->events);
	clocks_set_care(&thread->clocks, thread->clocks.needs_care || thread->open_events);
	return thread;
}

/* Counters outlive the daemon that granted them, so a thread that has some keeps its clock. */
static struct thread *consider_offer(struct thread *thread)
{
	enum clock_id clock = grant_clock_unasked();

	thread->link_generation = daemon_link.generation;
	if (!has_counters(thread) && clock != CLK_NONE)
		thread = thread_change_clock(thread, clock);
	else if (!has_counters(thread) && daemon_link.asker != &thread->grant)
		grant_want_all(&thread->grant, thread->tid);
	grant_want_log(&thread->grant, &thread->clocks);
	return thread;
}

static void do_business(struct thread *thread)
{
	if (link_is_due())
		link_poll();
	if (thread->grant.state == GRANT_ANSWERED)
		thread = take_answer(thread);
	if (thread->link_generation != daemon_link.generation) {
		thread = consider_offer(thread);
	} else if (polls_too_much(thread)) {
		process_note_clock(CLK_CPUTICKS, CAUSE_NO_DAEMON);
		thread = thread_change_clock(thread, CLK_TICKS);
	}
	grant_want_counter(&thread->grant, &thread->clocks);
	link_ask(&thread->grant);
	if (!thread->clocks.cycles.part_count)
		clocks_refresh(&thread->clocks);
}

/*
 * It never reads the cycles: that would hide a gap at the caller's stamp from cyclestat_record().
 */
void thread_check_in(void)
{
	struct thread *thread = current_thread;
	struct critical_section section;

	/* A signal handler must not move the lap or the phase from under the call that it
	 * interrupted. */
	if (!thread_is_live(thread) || !has_business(thread) || LOAD(thread->lap_guard))
		return;

	struct stamp before = thread->clocks.clock == CLK_CPUTICKS
				      ? clocks_stamp(&thread->clocks, TIMEBASE_THREAD)
				      : (struct stamp){ 0 };

	if (!critical_enter(&section))
		return;
	if (thread == current_thread && syscall(SYS_gettid) == (pid_t)thread->tid &&
	    !pthread_mutex_trylock(&process->lock)) {
		do_business(thread);
		process_unlock();
	}
	clocks_discount(&thread->clocks, &before);
	critical_leave(&section);
}
