/* The segment's memory: a memfd, of which more is mapped as it fills. Nothing here takes a lock. */
#pragma once

#include "libclient/base.h"

/* Level n maps the first MiB times 4^n. Smaller mappings stay, so pointers into them hold. */
#define ARENA_LEVELS 6

struct arena {
	char *mappings[ARENA_LEVELS];
	uint32_t level; /* the largest that is mapped */
	uint32_t capacity;
	struct kept_fd *file; /* NULL if the memory is this process's alone */
};

INTERNAL struct arena arena;

/* Maps a fresh segment, in which only the header's `used` is set. The process lock is held. */
bool arena_create(void);

/* Gives the offset of zeroed memory, or 0. */
uint32_t arena_allocate(size_t size);

/* The same for a record of a list, with `tail_size` more bytes after its fields. */
uint32_t arena_new_record(size_t size, unsigned type, size_t tail_size);

/* Puts a complete record at the head of a list. */
void arena_push(uint32_t *head, uint32_t offset);

/* Moves to a new memfd, if the old one is lost. What other threads record meanwhile is lost. */
void arena_rehome(void);

struct segment_view arena_view(void);

static inline size_t arena_level_size(uint32_t level)
{
	return (size_t)1 << (20 + 2 * level);
}

static inline void *arena_at(uint32_t offset)
{
	return LOAD(arena.mappings[ACQUIRE(arena.level)]) + offset;
}

static inline struct segment_header *arena_header(void)
{
	return arena_at(0);
}
