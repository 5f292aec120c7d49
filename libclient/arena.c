#include "libclient/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "libclient/checkers.h"
#include "libclient/kept_fd.h"
#include "libclient/settings.h"

#define SMALLEST_FILE (64U << 10)

/* Memory with no file behind it cannot be mapped twice, so it starts as large as it will be. */
#define PRIVATE_LEVEL 2

struct arena arena;

_Static_assert(SEGMENT_SIZE_MAX == 1U << (20 + 2 * (ARENA_LEVELS - 1)), "the last level maps all");

static uint32_t aligned(size_t size)
{
	return (uint32_t)(size + SEGMENT_ALIGNMENT - 1) & ~(uint32_t)(SEGMENT_ALIGNMENT - 1);
}

/* The file is sparse, and has its full size from the start: the descriptor may be lost later. */
static struct kept_fd *create_file(uint32_t *capacity)
{
	char name[sizeof(SEGMENT_FILE_PREFIX) + sizeof(settings.directory)] = SEGMENT_FILE_PREFIX;
	struct rlimit limit = { 0 };

	/* Growing a file past this limit would kill the program. */
	getrlimit(RLIMIT_FSIZE, &limit);
	*capacity = (uint32_t)min_u64(limit.rlim_cur, SEGMENT_SIZE_MAX) & ~(SMALLEST_FILE - 1);
	if (!*capacity)
		return NULL;

	text_append(name, sizeof(name), settings.directory);

	int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return NULL;
	if (ftruncate(fd, *capacity) < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) < 0) {
		close(fd);
		return NULL;
	}
	return kept_fd_new(fd, false);
}

/* A child must not write here, and a core dump must not fill the holes. */
static char *keep_to_ourselves(void *mapping, size_t size)
{
	if (mapping == MAP_FAILED)
		return NULL;
	madvise(mapping, size, MADV_DONTFORK);
	madvise(mapping, size, MADV_DONTDUMP);
	checker_ignore_races(mapping, size);
	return mapping;
}

static char *map(void *place, uint32_t level, int flags, int fd)
{
	size_t size = arena_level_size(level);

	return keep_to_ourselves(mmap(place, size, PROT_READ | PROT_WRITE, flags, fd, 0), size);
}

static bool create_private(void)
{
	for (int level = PRIVATE_LEVEL; level >= 0; level--) {
		char *mapping = map(NULL, (uint32_t)level, MAP_PRIVATE | MAP_ANONYMOUS, -1);

		if (mapping) {
			arena.level = (uint32_t)level;
			arena.mappings[level] = mapping;
			arena.capacity = (uint32_t)arena_level_size(arena.level);
			return true;
		}
	}
	return false;
}

bool arena_create(void)
{
	arena = (struct arena){ 0 };
	arena.file = create_file(&arena.capacity);
	if (arena.file)
		arena.mappings[0] = map(NULL, 0, MAP_SHARED, kept_fd_get(arena.file));
	if (!arena.mappings[0]) {
		kept_fd_close(arena.file);
		arena.file = NULL;
		if (!create_private())
			return false;
	}
	arena_header()->used = aligned(sizeof(struct segment_header));
	return true;
}

/* mremap() maps a file again with no descriptor, but Valgrind does not know that use of it. */
static char *map_again(uint32_t level)
{
	int fd = kept_fd_get(arena.file);
	size_t size = arena_level_size(level);

	if (fd >= 0)
		return map(NULL, level, MAP_SHARED, fd);
	return keep_to_ourselves(mremap(arena_header(), 0, size, MREMAP_MAYMOVE), size);
}

/* Threads may race to this; the losers use the winner's mapping. */
static bool grow_past(uint32_t level)
{
	int saved_errno = errno;
	char *mapping = map_again(level + 1);
	char *none = NULL;

	if (mapping && !__atomic_compare_exchange_n(&arena.mappings[level + 1], &none, mapping,
						    false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		munmap(mapping, arena_level_size(level + 1));
	errno = saved_errno;
	if (!mapping) {
		STORE(arena.capacity, (uint32_t)arena_level_size(level));
		return false;
	}
	__atomic_compare_exchange_n(&arena.level, &level, level + 1, false, __ATOMIC_RELEASE,
				    __ATOMIC_RELAXED);
	return true;
}

static bool reach(uint32_t end)
{
	if (end > LOAD(arena.capacity))
		return false;
	for (uint32_t level; level = ACQUIRE(arena.level), end > arena_level_size(level);)
		if (!grow_past(level))
			return false;
	return true;
}

/*
 * The daemon refuses a segment with holes in the part in use, since reading would fill them. A page
 * that was only read may be dropped again, so this writes. Another thread may own the word, but 0
 * only ever replaces 0.
 */
static RACES_HARMLESSLY void touch(uint32_t start, uint32_t end)
{
	uint32_t page = (start + SMALLEST_PAGE - 1) & ~(SMALLEST_PAGE - 1);

	for (; page < end; page += SMALLEST_PAGE)
		__atomic_compare_exchange_n((volatile uint32_t *)arena_at(page), &(uint32_t){ 0 },
					    0, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

uint32_t arena_allocate(size_t size)
{
	uint32_t *used = &arena_header()->used;
	uint32_t start = ACQUIRE(*used);
	uint32_t end;

	do {
		end = start + aligned(size);
		if (!reach(end))
			return 0;
		touch(start, end);
	} while (!__atomic_compare_exchange_n(used, &start, end, true, __ATOMIC_ACQ_REL,
					      __ATOMIC_ACQUIRE));
	return start;
}

uint32_t arena_new_record(size_t size, unsigned type, size_t tail_size)
{
	uint32_t offset = arena_allocate(size + tail_size);

	if (offset)
		*(struct segment_record *)arena_at(offset) =
			(struct segment_record){ .size = (uint16_t)size, .type = (uint16_t)type };
	return offset;
}

void arena_push(uint32_t *head, uint32_t offset) /* NOLINT: it is written */
{
	struct segment_record *record = arena_at(offset);
	uint32_t first = ACQUIRE(*head);

	do
		STORE(record->next, first);
	while (!__atomic_compare_exchange_n(head, &first, offset, true, __ATOMIC_ACQ_REL,
					    __ATOMIC_ACQUIRE));
}

void arena_rehome(void)
{
	uint32_t used = arena_header()->used;
	uint32_t capacity;

	if (kept_fd_get(arena.file) >= 0)
		return;

	struct kept_fd *file = create_file(&capacity);
	int fd = kept_fd_get(file);

	if (fd < 0 || used > capacity || write(fd, arena_header(), used) != (ssize_t)used) {
		kept_fd_close(file);
		return;
	}
	for (uint32_t level = 0; level < ARENA_LEVELS; level++)
		if (arena.mappings[level])
			map(arena.mappings[level], level, MAP_SHARED | MAP_FIXED, fd);
	kept_fd_close(arena.file);
	arena.file = file;
	arena.capacity = capacity;
}

struct segment_view arena_view(void)
{
	uint32_t level = ACQUIRE(arena.level);

	return (struct segment_view){ LOAD(arena.mappings[level]), arena_level_size(level) };
}
