/* The files that the loader has mapped, and which of their functions are patched. */
#include <link.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock/timer.h"
#include "patcher/patcher.h"

static struct object *objects; /* in the order of loading, so the executable is first */
static bool is_locked, is_unloading, has_stopped;

/* A hook never waits for it: its holder may be waiting for a lock that the hook's caller has. */
static bool try_lock(struct quiet *quiet)
{
	quiet_begin(quiet);
	if (!__atomic_exchange_n(&is_locked, true, __ATOMIC_ACQUIRE))
		return true;
	quiet_end(quiet);
	return false;
}

static void unlock(const struct quiet *quiet)
{
	__atomic_store_n(&is_locked, false, __ATOMIC_RELEASE);
	quiet_end(quiet);
}

bool objects_have_stopped(void)
{
	return PEEK(has_stopped);
}

void objects_reset_after_fork(void)
{
	is_locked = false;
}

static void switch_all(struct object *object, bool on)
{
	const struct patch_plan *plan = object->plan;

	for (uint32_t i = 0; i < plan->functions.count; i++) {
		struct function *function = &functions[plan->first_id + i];

		function->object = object;
		function->flags = plan_functions(plan)[i].flags;
		POKE(function->is_on, on && !PEEK(board->outcomes[plan->first_id + i].is_off));
	}
}

static void read_segments(const struct dl_phdr_info *info, struct object *object)
{
	object->bias = info->dlpi_addr;
	object->start = UINTPTR_MAX;
	object->text_start = object->text_end = 0;
	for (const ElfW(Phdr) *segment = info->dlpi_phdr;
	     segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
		uintptr_t start = info->dlpi_addr + segment->p_vaddr;

		if (segment->p_type != PT_LOAD)
			continue;
		if (start < object->start)
			object->start = start;
		object->end = start + segment->p_memsz;
		if (segment->p_flags == (PF_R | PF_X) &&
		    segment->p_filesz > object->text_end - object->text_start) {
			object->text_start = start;
			object->text_end = start + segment->p_filesz;
			object->text_offset = (off_t)segment->p_offset;
		}
	}
}

/* A library that is loaded again keeps its plan. */
static struct object *place_for(const char *path)
{
	struct object **link = &objects;
	struct stat status;

	if (strlen(path) >= sizeof((*link)->path) || stat(path, &status))
		return NULL;
	for (; *link; link = &(*link)->next)
		if (!(*link)->is_loaded && (*link)->device == status.st_dev &&
		    (*link)->inode == status.st_ino &&
		    !memcmp(&(*link)->changed, &status.st_ctim, sizeof(status.st_ctim)))
			return *link;

	struct object *object = reserve(sizeof(*object));

	if (object) {
		object->changed = status.st_ctim;
		__atomic_store_n(link, object, __ATOMIC_RELEASE);
	}
	return object;
}

static int visit(struct dl_phdr_info *info, size_t size, void *has_new)
{
	static char path[PATH_MAX];
	struct object *object;

	(void)size;
	for (object = objects; object; object = object->next) {
		if (object->is_loaded && object->headers == info->dlpi_phdr) {
			object->is_seen = true;
			return 0;
		}
	}
	/* The vDSO has a name but no file. */
	if ((*info->dlpi_name && !strchr(info->dlpi_name, '/')) ||
	    !realpath(*info->dlpi_name ? info->dlpi_name : "/proc/self/exe", path) ||
	    !(object = place_for(path)))
		return 0;
	stpcpy(object->path, path);
	object->headers = info->dlpi_phdr;
	read_segments(info, object);
	*(bool *)has_new = object->is_loaded = object->is_seen = object->is_new = true;
	return 0;
}

static void patch_new(void)
{
	uint64_t began = timer_read();

	tool_fetch_plans(objects);
	for (struct object *object = objects; object; object = object->next) {
		if (object->is_new && object->plan && code_prepare(object)) {
			switch_all(object, true);
			code_update_all(object);
		}
		object->is_new = false;
	}
	if (board)
		ADD(board->set_up, timer_read() - began);
}

static void compare_with_loader(void)
{
	bool has_new = false;

	for (struct object *object = objects; object; object = object->next)
		object->is_seen = false;
	dl_iterate_phdr(visit, &has_new);
	for (struct object *object = objects; object; object = object->next) {
		if (!object->is_seen && object->trampolines) {
			switch_all(object, false);
			code_forget(object);
		}
		object->is_loaded = object->is_seen;
	}
	if (has_new)
		patch_new();
}

/* The loader holds its own lock here, and a new library has yet to run any code. */
void objects_follow_loader(void)
{
	struct quiet quiet;

	while (!try_lock(&quiet))
		sched_yield();
	is_unloading = _r_debug.r_state == RT_DELETE;
	if (_r_debug.r_state == RT_CONSISTENT && !has_stopped)
		compare_with_loader();
	unlock(&quiet);
}

struct function *objects_find_entry(uintptr_t address)
{
	struct object *object = objects;

	while (object && (address - object->text_start >= object->text_end - object->text_start ||
			  !PEEK(object->trampolines)))
		object = __atomic_load_n(&object->next, __ATOMIC_ACQUIRE);
	if (!object)
		return NULL;

	const struct patch_function *all = plan_functions(object->plan);
	uint32_t low = 0, count = object->plan->functions.count;

	/* This is on the way of every tail call, where bsearch() would cost as much as the rest. */
	for (address -= object->bias; count > 1; count -= count / 2)
		if (all[low + count / 2].address <= address)
			low += count / 2;

	struct function *function = &functions[object->plan->first_id + low];

	return all[low].address == address && PEEK(function->is_on) ? function : NULL;
}

void objects_patch_out(struct function *function)
{
	struct quiet quiet;

	if (!try_lock(&quiet))
		return;
	if (function->is_on && !is_unloading) {
		POKE(function->is_on, false);
		POKE(board->outcomes[function - functions].is_off, true);
		code_update_function(function);
	}
	unlock(&quiet);
}

void objects_patch_out_all(void)
{
	struct quiet quiet;

	if (!try_lock(&quiet))
		return;
	for (struct object *object = objects; object && !has_stopped; object = object->next) {
		if (!object->trampolines)
			continue;
		switch_all(object, false);
		if (!is_unloading)
			code_update_all(object);
	}
	has_stopped = true;
	unlock(&quiet);
}
