/*
 * MADV_WIPEONFORK tells a child that it is one even if no handler runs. These handlers cover
 * filters that refuse madvise(), and a fork from a signal handler that interrupted the library.
 */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libclient/arena.h"
#include "libclient/process.h"
#include "libclient/thread.h"

/* The child may return from a signal handler into a call that is still using this. */
static THREAD_LOCAL struct thread *interrupted;

/* A handler runs with its own signal blocked. A wrong guess only costs a few mappings. */
static bool may_be_in_handler(void)
{
	sigset_t blocked = { 0 };

	return !pthread_sigmask(SIG_BLOCK, NULL, &blocked) && !sigisemptyset(&blocked);
}

static void advise_interrupted(int advice)
{
	int saved_errno = errno;

	if (interrupted)
		madvise(interrupted, sizeof(*interrupted), advice);
	errno = saved_errno;
}

static void before_fork(void)
{
	interrupted = thread_is_live(current_thread) && may_be_in_handler() ? current_thread : NULL;
	advise_interrupted(MADV_KEEPONFORK);
}

static void in_parent(void)
{
	advise_interrupted(MADV_WIPEONFORK);
}

static void stand_in_for(const volatile void *address, size_t size)
{
	uintptr_t page = (uintptr_t)address & ~((uintptr_t)getpagesize() - 1);

	if (page)
		(void)!mmap((void *)page, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1,
			    0);
}

static void stand_in_for_counter(const struct counter *counter)
{
	for (uint32_t i = 0; !counter->by_read && i < counter->part_count; i++)
		stand_in_for(counter->parts[i].page, 1);
}

/* The interrupted call finishes on zeroes that nobody reads. */
static void stand_in_for_mappings(const struct thread *thread)
{
	for (uint32_t level = 0; level < ARENA_LEVELS; level++)
		stand_in_for(arena.mappings[level], arena_level_size(level));
	stand_in_for(thread->clocks.watch.log.page,
		     (size_t)SWITCH_LOG_PAGES * thread->clocks.watch.log.page_size);
	stand_in_for_counter(&thread->clocks.cycles);
	for (size_t i = 0; i < EVENTS_MAX; i++)
		stand_in_for_counter(&thread->events[i]);
}

static void in_child(void)
{
	int saved_errno = errno;

	if (interrupted)
		stand_in_for_mappings(interrupted);
	thread_forget();
	process_forget();
	errno = saved_errno;
}

/* Registering may allocate, so it cannot wait for a first use that may be in a signal handler. */
__attribute__((constructor(101))) static void watch_forks(void)
{
	pthread_atfork(before_fork, in_parent, in_child);
}
