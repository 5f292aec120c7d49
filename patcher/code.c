/*
 * Changing a program's code. It is never written in place: a second private mapping of the same
 * pages of the file is edited, and mremap() puts that over the first. So a running thread meets
 * either the old instructions or the new, no page is ever both writable and executable, and
 * /proc/PID/maps still names the file.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "patcher/arch.h"
#include "patcher/patcher.h"

#define PAGE ((uintptr_t)getpagesize())
/* Sites that are closer than this are replaced together. */
#define GAP_MAX (16 << 10)

static uintptr_t page_down(uintptr_t address)
{
	return address & ~(PAGE - 1);
}

static uintptr_t page_up(uintptr_t address)
{
	return page_down(address + PAGE - 1);
}

static const struct patch_site *sites_of(const struct object *object)
{
	return plan_at(object->plan, object->plan->sites.offset);
}

static uint8_t *place_of(const struct object *object, const struct patch_site *site)
{
	return (uint8_t *)(object->bias + site->address);
}

/* A call to libc costs a hundred nanoseconds here: see imports.c. */
static bool holds(const uint8_t *place, const uint8_t *bytes, size_t size)
{
	while (size && place[size - 1] == bytes[size - 1])
		size--;
	return !size;
}

/* What the site should hold, if it holds the opposite. Anything else is a debugger's doing. */
static const uint8_t *change_for(const struct object *object, const struct patch_site *site,
				 uint8_t jump[PATCH_SITE_SIZE_MAX])
{
	bool is_on = functions[object->plan->first_id + site->function].is_on;

	arch_encode_jump(site,
			 (uintptr_t)object->trampolines + site->trampoline -
				 (uintptr_t)place_of(object, site),
			 jump);
	if ((site->stays && !is_on) ||
	    !holds(place_of(object, site), is_on ? site->original : jump, site->size))
		return NULL;
	return is_on ? jump : site->original;
}

static bool make_executable(uint8_t *code, size_t size)
{
	__builtin___clear_cache((char *)code, (char *)code + size);
	return !mprotect(code, size, PROT_READ | PROT_EXEC);
}

static bool replace_pages(const struct object *object, int fd, const struct patch_site *first,
			  const struct patch_site *last)
{
	uint8_t *live = (uint8_t *)page_down((uintptr_t)place_of(object, first));
	size_t size = page_up((uintptr_t)place_of(object, last) + last->size) - (uintptr_t)live;
	uint8_t *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_POPULATE, fd,
			     object->text_offset + (off_t)((uintptr_t)live - object->text_start));
	uint8_t jump[PATCH_SITE_SIZE_MAX];

	if (copy == MAP_FAILED)
		return false;
	memcpy(copy, live, size);
	for (const struct patch_site *site = first; site <= last; site++) {
		const uint8_t *bytes = change_for(object, site, jump);

		if (bytes)
			memcpy(copy + (place_of(object, site) - live), bytes, site->size);
	}
	if (make_executable(copy, size) &&
	    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, live) != MAP_FAILED)
		return true;
	munmap(copy, size);
	return false;
}

static int reopen(const struct object *object)
{
	int fd = open(object->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct stat status;

	if (fd < 0 || (!fstat(fd, &status) && status.st_dev == object->device &&
		       status.st_ino == object->inode))
		return fd;
	close(fd);
	return -1;
}

/* With `only`, the other functions' sites are not even looked at. */
static bool update(const struct object *object, uint32_t first, uint32_t end, uint32_t only)
{
	const struct patch_site *sites = sites_of(object), *run = NULL, *last = NULL;
	uint8_t jump[PATCH_SITE_SIZE_MAX];
	int fd = reopen(object);
	bool is_done = fd >= 0;

	for (const struct patch_site *site = sites + first; is_done && site < sites + end; site++) {
		if ((only != UINT32_MAX && site->function != only) ||
		    !change_for(object, site, jump))
			continue;
		if (run && site->address - last->address > GAP_MAX) {
			is_done = replace_pages(object, fd, run, last);
			run = NULL;
		}
		run = run ?: site;
		last = site;
	}
	is_done = is_done && (!run || replace_pages(object, fd, run, last));
	if (fd >= 0)
		close(fd);
	if (!is_done)
		note_mishap(MISHAP_NO_CODE);
	return is_done;
}

void code_update_function(const struct function *function)
{
	const struct patch_function *planned = function_plan(function);

	update(function->object, planned->first_site, planned->end_site,
	       (uint32_t)(planned - plan_functions(function->object->plan)));
}

void code_update_all(const struct object *object)
{
	update(object, 0, object->plan->sites.count, UINT32_MAX);
}

static bool is_as_planned(const struct object *object)
{
	const struct patch_site *sites = sites_of(object);

	for (const struct patch_site *site = sites; site < sites + object->plan->sites.count;
	     site++) {
		uintptr_t place = (uintptr_t)place_of(object, site);

		if (place < object->text_start || place + site->size > object->text_end ||
		    !holds(place_of(object, site), site->original, site->size))
			return false;
	}
	return true;
}

static uint8_t *map_within_reach(const struct object *object, uintptr_t hint, size_t size)
{
	uint8_t *pages = mmap((void *)page_down(hint), size, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	uintptr_t start = (uintptr_t)pages;

	if (pages == MAP_FAILED)
		return NULL;
	if (start < object->start ? object->end - start < jump_reach
				  : start + size - object->start < jump_reach)
		return pages;
	munmap(pages, size);
	return NULL;
}

/* Just above an executable is its heap, which needs room to grow. */
static uint8_t *map_near(const struct object *object, size_t size)
{
	uint8_t *pages = NULL;

	for (uintptr_t below = size + PAGE; !pages && below < jump_reach && below < object->start;
	     below *= 2)
		pages = map_within_reach(object, object->start - below, size);
	return pages
		       ?: map_within_reach(object, object->start + jump_reach - 2 * page_up(size),
					   size);
}

static uint8_t *load_trampolines(const struct object *object)
{
	static void (*const hooks[HOOK_COUNT])(void) = { enter_hook, return_hook, jump_hook };
	const struct patch_plan *plan = object->plan;
	const uint32_t *fixups = plan_at(plan, plan->fixups.offset);
	uint8_t *code = map_near(object, plan->code.count);
	uint32_t word;

	if (!code)
		return NULL;
	memcpy(code, plan_at(plan, plan->code.offset), plan->code.count);
	memcpy(code, hooks, sizeof(hooks));
	for (uint32_t i = 0; i < plan->fixups.count; i++) {
		memcpy(&word, code + fixups[i], sizeof(word));
		word = arch_fix_up(word, object->bias - (uintptr_t)code);
		memcpy(code + fixups[i], &word, sizeof(word));
	}
	if (make_executable(code, plan->code.count))
		return code;
	munmap(code, plan->code.count);
	return NULL;
}

bool code_prepare(struct object *object)
{
	if (!is_as_planned(object)) {
		note_mishap(MISHAP_CHANGED);
		return false;
	}
	__atomic_store_n(&object->trampolines, load_trampolines(object), __ATOMIC_RELEASE);
	if (!object->trampolines)
		note_mishap(MISHAP_NO_CODE);
	return object->trampolines;
}

void code_forget(struct object *object)
{
	munmap(object->trampolines, object->plan->code.count);
	POKE(object->trampolines, NULL);
}
