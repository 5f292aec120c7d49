#include "libclient/process.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libclient/arena.h"
#include "libclient/link.h"
#include "libclient/reload.h"
#include "libclient/settings.h"
#include "libclient/thread.h"

struct process *process;
uint32_t last_generation;

static THREAD_LOCAL bool is_in_critical_section;

/* Drops wait here until there is a segment. */
static uint64_t early_drops[DROP_COUNT];

bool critical_enter(struct critical_section *section)
{
	/* The kernel kills a program that blocks one of these and then causes it. */
	static const int faults[] = { SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP };
	sigset_t blocked;

	if (is_in_critical_section)
		return false;
	section->saved_errno = errno;
	sigfillset(&blocked);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_BLOCK, &blocked, &section->signals);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &section->cancel_state);
	is_in_critical_section = true;
	return true;
}

void critical_leave(const struct critical_section *section)
{
	is_in_critical_section = false;
	pthread_setcancelstate(section->cancel_state, NULL);
	pthread_sigmask(SIG_SETMASK, &section->signals, NULL);
	errno = section->saved_errno;
}

void *process_private_pages(size_t size)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | (size <= SMALLEST_PAGE ? MAP_POPULATE : 0);
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);

	if (pages == MAP_FAILED)
		return NULL;
	madvise(pages, size, MADV_WIPEONFORK);
	return pages;
}

static void move_early_drops(void)
{
	for (int reason = 0; reason < DROP_COUNT; reason++)
		__atomic_fetch_add(&arena_header()->dropped[reason],
				   __atomic_exchange_n(&early_drops[reason], 0, __ATOMIC_SEQ_CST),
				   __ATOMIC_RELAXED);
}

void process_drop(enum drop_reason reason)
{
	__atomic_fetch_add(&early_drops[reason], 1, __ATOMIC_SEQ_CST);
	if (process_is_ready())
		move_early_drops();
}

static bool is_noted(const char *text)
{
	for (uint32_t offset = arena_header()->notes; offset;) {
		const struct segment_note *note = arena_at(offset);

		if (!strcmp(note->text, text))
			return true;
		offset = note->record.next;
	}
	return false;
}

static void add_note(enum note_type type, uint32_t subject, const char *name, enum cause cause)
{
	const char *what = type == NOTE_NO_CLOCK ? "clock" : "event";
	const char *const parts[] = { what, " ", name, " is not available: ", cause_texts[cause] };
	char text[SEGMENT_NOTE_SIZE] = "";

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		text_append(text, sizeof(text), parts[i]);

	uint32_t offset =
		is_noted(text) ? 0 : arena_new_record(sizeof(struct segment_note), type, 0);

	if (offset) {
		struct segment_note *note = arena_at(offset);

		note->subject = subject;
		note->cause = cause;
		memcpy(note->text, text, sizeof(text));
		arena_push(&arena_header()->notes, offset);
	}
}

void process_note_clock(enum clock_id clock, enum cause cause)
{
	add_note(NOTE_NO_CLOCK, clock, clock_names[clock], cause);
}

void process_note_event(uint32_t event, enum cause cause)
{
	add_note(NOTE_NO_EVENT, event, event_types[event].name, cause);
}

static void note_bad_settings(void)
{
	if (*settings.bad_clock)
		add_note(NOTE_NO_CLOCK, CLK_NONE, settings.bad_clock, CAUSE_UNKNOWN_NAME);
	if (*settings.bad_events)
		add_note(NOTE_NO_EVENT, UINT32_MAX, settings.bad_events, CAUSE_UNKNOWN_NAME);
	if (*settings.excess_events)
		add_note(NOTE_NO_EVENT, UINT32_MAX, settings.excess_events, CAUSE_LIMIT);
}

/* It need only differ from every other. The kernel's random bytes are libc's secrets. */
static uint64_t unique_id(const struct segment_header *header)
{
	const uint64_t odd = 0x9e3779b97f4a7c15;
	const uint64_t parts[] = { header->start_ns, header->pid, process->start.ticks };
	uint64_t id = 0;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		id = (id ^ parts[i]) * odd;
		id ^= id >> 32;
	}
	return id;
}

static void write_header(struct segment_header *header)
{
	header->version = SEGMENT_VERSION;
	process->pid = getpid();
	header->pid = (uint32_t)process->pid;
	header->start_ns = clock_ns(CLOCK_REALTIME);
	header->id = unique_id(header);
	header->run_tag = settings.run_tag;
	header->timer_hz = settings.timer_is_usable ? 0 : NS_PER_SECOND;
	header->size = sizeof(*header);
	memcpy(header->name, settings.name, sizeof(header->name));
	PUBLISH(header->magic, SEGMENT_MAGIC); /* last, since a daemon that is starting may look */
}

static bool set_up(void)
{
	settings_load();
	if (settings.off)
		return false;
	link_forget(); /* a parent's, if no fork handler ran */
	if (!arena_create())
		return false;
	process->start = ticks_pair_now();
	process->first_serial = last_serial + 1;
	write_header(arena_header());
	note_bad_settings();
	link_start();
	PUBLISH(process->generation, ++last_generation);
	move_early_drops();
	return true;
}

static bool create_process(void)
{
	struct process *fresh = process_private_pages(sizeof(*fresh));
	struct process *none = NULL;

	if (fresh && !__atomic_compare_exchange_n(&process, &none, fresh, false, __ATOMIC_ACQ_REL,
						  __ATOMIC_ACQUIRE))
		munmap(fresh, sizeof(*fresh));
	return fresh;
}

/* Early, so that a child of vfork() can tell even if it is the first to record. */
__attribute__((constructor(101))) static void start_process(void)
{
	int saved_errno = errno;

	if (reload_restore && !ACQUIRE(process))
		reload_restore();
	if (ACQUIRE(process) || create_process())
		process->pid = getpid();
	errno = saved_errno;
}

bool process_is_borrowed(void)
{
	pid_t pid = getpid();

	return process && process->pid > 0 && pid > 0 && pid != process->pid;
}

bool process_lock(void)
{
	if (!ACQUIRE(process) && !create_process())
		return false;
	pthread_mutex_lock(&process->lock);
	if (process->generation || (!process_is_borrowed() && set_up()))
		return true;
	process_unlock();
	return false;
}

void process_unlock(void)
{
	pthread_mutex_unlock(&process->lock);
}

bool process_prepare(void)
{
	struct critical_section section;

	if (!process_is_ready() && !LOAD(settings.off) && critical_enter(&section)) {
		if (process_lock())
			process_unlock();
		critical_leave(&section);
	}
	return process_is_ready();
}

void process_forget(void)
{
	if (process)
		*process = (struct process){ .pid = getpid() };
	memset(early_drops, 0, sizeof(early_drops));
	link_forget();
}
