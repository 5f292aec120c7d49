/*
 * A destructor cannot tell dlclose() from exit(), where other threads still record, so it can give
 * nothing back. Pinning the plug-in would keep its host from loading a changed one. So the state
 * stays, as the shared library's does, and the next copy to be loaded takes it over.
 */
#include "libclient/reload.h"

#include <libintl.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libclient/arena.h"
#include "libclient/kept_fd.h"
#include "libclient/link.h"
#include "libclient/process.h"
#include "libclient/registry.h"
#include "libclient/settings.h"
#include "libclient/thread.h"

/*
 * The list's address is kept as the "directory" of this message domain. That is libc's one table of
 * named strings that is safe with threads and ends at an exec. Other releases have other layouts.
 */
#define LIST_DOMAIN "cyclestat-" PACKAGE_VERSION

struct lasting_state {
	struct lasting_state *next;
	const void *owner; /* where the plug-in that had it last was loaded */

	/* These are copied. */
	struct process *process;
	uint32_t last_generation, last_serial;
	struct arena arena;
	struct link link;
	struct environment settings;

	/* These are used in place, since the rest points into them. */
	struct kept_fds kept_fds;
	struct registry registry;
};

/* The linker defines these: this object's start, and its dynamic section if it has one. */
extern const ElfW(Ehdr) __ehdr_start __attribute__((weak, visibility("hidden"))); /* NOLINT */
extern ElfW(Dyn) _DYNAMIC[] __attribute__((weak, visibility("hidden")));	  /* NOLINT */

static struct lasting_state *own_state; /* NULL outside a plug-in */

/* Only an executable has DT_DEBUG. */
static bool is_in_plugin(void)
{
	for (const ElfW(Dyn) *each = _DYNAMIC; each && each->d_tag != DT_NULL; each++)
		if (each->d_tag == DT_DEBUG ||
		    (each->d_tag == DT_FLAGS_1 && each->d_un.d_val & DF_1_NODELETE))
			return false;
	return _DYNAMIC && &__ehdr_start;
}

static int is_loaded_at(struct dl_phdr_info *object, size_t size, void *start)
{
	(void)size;
	return (uintptr_t)object->dlpi_phdr - (uintptr_t)start < SMALLEST_PAGE;
}

static bool is_abandoned(const struct lasting_state *state)
{
	return state->process && (state->owner == &__ehdr_start ||
				  !dl_iterate_phdr(is_loaded_at, (void *)state->owner));
}

/* It marks them all, since a later load may find another plug-in in their owner's place. */
static struct lasting_state *find_abandoned(struct lasting_state *first)
{
	struct lasting_state *found = NULL;

	for (struct lasting_state *state = first; state; state = state->next) {
		if (is_abandoned(state)) {
			state->owner = NULL;
			found = state;
		}
	}
	return found;
}

static void take_over(struct lasting_state *state)
{
	process = state->process;
	state->process = NULL;
	last_generation = state->last_generation;
	last_serial = state->last_serial;
	arena = state->arena;
	daemon_link = state->link;
	settings = state->settings;
	if (process->pid != getpid())
		process_forget(); /* it has forked meanwhile, with no handler of ours */
	if (process_is_ready()) {
		thread_retire_all();
		process->first_serial = last_serial + 1;
		STORE(arena_header()->wall_ns, 0);
	}
}

static struct lasting_state *add_state(struct lasting_state *first)
{
	struct lasting_state *state = mmap(NULL, sizeof(*state), PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char address[32];

	if (state == MAP_FAILED)
		return NULL;
	state->next = first;
	(void)snprintf(address, sizeof(address), "%p", (void *)state);
	bindtextdomain(LIST_DOMAIN, address);
	return state;
}

/* The loader runs one constructor at a time. */
void reload_restore(void)
{
	void *first = NULL;

	if (!is_in_plugin())
		return;
	(void)sscanf(bindtextdomain(LIST_DOMAIN, NULL) ?: "", "%p", &first);

	struct lasting_state *state = find_abandoned(first) ?: add_state(first);

	/* The plug-in may be the allocator, and have recorded by now. */
	if (!state || process)
		return;
	own_state = state;
	state->owner = &__ehdr_start;
	kept_fds = &state->kept_fds;
	registry = &state->registry;
	if (state->process)
		take_over(state);
}

void reload_save(void)
{
	if (!own_state)
		return;
	own_state->process = process;
	own_state->last_generation = last_generation;
	own_state->last_serial = last_serial;
	own_state->arena = arena;
	own_state->link = daemon_link;
	own_state->settings = settings;
}
